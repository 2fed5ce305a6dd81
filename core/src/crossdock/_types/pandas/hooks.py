from __future__ import annotations

import pandas as pd

from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._types.pandas import columns, frames, indexes, plans, scalars
from crossdock._types.plans import PLANNERS
from crossdock._types.python.scalars import build_scalar


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    builders.register(pd.DataFrame, frames.build_frame)
    builders.register(pd.Series, frames.build_series)
    for cls in indexes.CLASSES:
        builders.register(cls, indexes.build_index)
    for cls, builder in columns.BUILDERS.items():
        builders.register(cls, builder)
    for cls in (type(pd.NA), type(pd.NaT), pd.Timestamp, pd.Timedelta, pd.Period, pd.Interval):
        builders.register(cls, build_scalar)
    for cls in scalars.OFFSETS.values():
        builders.register(cls, build_scalar)


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(frames.DATA_FRAME, frames.resolve_frame)
    resolvers.register(frames.SERIES, frames.resolve_series)
    resolvers.register(indexes.INDEX, indexes.resolve_index)
    resolvers.register(columns.COLUMN, columns.resolve_column)
    PLANNERS[frames.DATA_FRAME] = plans.plan_frame
    PLANNERS[indexes.INDEX] = plans.plan_index
    PLANNERS[columns.COLUMN] = plans.plan_column
