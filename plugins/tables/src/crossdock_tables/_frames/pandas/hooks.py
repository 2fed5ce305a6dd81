from __future__ import annotations

import pandas as pd

from crossdock import BuilderContext, Node, hookimpl
from crossdock.extend import inline
from crossdock_tables._frames.pandas import columns, frames, indexes, scalars


def _build_scalar(value: object, builders: object) -> Node:
    return Node("crossdock::Scalar", {"value": inline.encode(value)})


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    builders.register(pd.DataFrame, frames.build_frame)
    builders.register(pd.Series, frames.build_series)
    for cls in indexes.CLASSES:
        builders.register(cls, indexes.build_index)
    for cls, builder in columns.BUILDERS.items():
        builders.register(cls, builder)
    for cls in (type(pd.NA), type(pd.NaT), pd.Timestamp, pd.Timedelta, pd.Period, pd.Interval):
        builders.register(cls, _build_scalar)
    for cls in scalars.OFFSETS.values():
        builders.register(cls, _build_scalar)
