"""A DataFrame or Series as an Arrow table, without the changes that Arrow would make to it unasked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from crossdock_tables._frames.arrow.exact import exact_column


def from_pandas(value: Any) -> Any:
    if value.ndim == 1:
        columns = [("" if value.name is None else value.name, value)]
    else:
        columns = [*_index_columns(value), *value.items()]
    if not columns:
        return pa.table([pa.nulls(len(value))], ["rows"]).select([])
    arrays = [exact_column(values, name) for name, values in columns]
    return pa.table(arrays, [str(name) for name, _ in columns])


def _index_columns(frame: Any) -> Iterator[tuple[Any, Any]]:
    """Unnamed integers only number the rows."""
    for at, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(at)
        if name is None:
            if len(frame.index.names) > 1:
                yield f"level_{at}", level
            elif level.dtype.kind not in "iu":
                yield "index", level
        elif not any(label == name and level.equals(pd.Index(column)) for label, column in frame.items()):
            yield name, level
