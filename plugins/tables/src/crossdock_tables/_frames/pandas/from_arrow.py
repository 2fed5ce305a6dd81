"""An Arrow table as a DataFrame that can be edited, with every integer exact."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock_tables._frames.pandas.frames import frame_of_columns

_FAILURES = (pa.ArrowException, OverflowError, TypeError, ValueError)
_MOST_IN_PLACE = 90  # columns. Each is a block of its own, and pandas warns of a frame that has over 100


def frame_of_arrow(table: Any, *, in_place: bool) -> Any:
    """With `in_place`, columns of plain numbers view the table's memory, which a write then changes."""
    # Inside a struct, Arrow would make integers of such times.
    odd = {at for at, kind in enumerate(table.schema.types) if re.search(r"struct<.*\[ns", str(kind))}
    try:
        return _frame(table, odd, in_place)
    except _FAILURES:
        return _frame(table, odd | {at for at, each in enumerate(table.columns) if _fails(each)}, in_place)


def _frame(table: Any, odd: set[int], in_place: bool) -> Any:
    """The `odd` columns stay in Arrow."""
    noted, empty = table.schema.pandas_metadata or {}, table.slice(0, 0)
    for at in odd:
        empty = empty.set_column(at, table.field(at).name, pa.nulls(0))
    like = _converted(empty)
    positions = [
        at for at, name in enumerate(table.schema.names) if name not in noted.get("index_columns", ())
    ]
    viewed: set[int] | None = set() if in_place and len(positions) <= _MOST_IN_PLACE else None
    own = {
        at: pd.arrays.ArrowExtensionArray(table.column(at))
        if at in odd
        else _own(table.column(at), dtype, viewed)
        for at, dtype in zip(positions, like.dtypes, strict=True)
    }
    rest = _converted(table.select([at for at in range(table.num_columns) if own.get(at) is None]))
    if len(rest.columns) == len(positions) and not any(dtype == "category" for dtype in rest.dtypes):
        return rest
    others = (_writable(column) for _, column in rest.items())
    columns = [next(others) if values is None else values for values in own.values()]
    return frame_of_columns(columns, rest.index, like.columns)


def _converted(data: Any) -> Any:
    """Arrow would make floats of the integers beside a null, also inside lists and structs."""
    return data.to_pandas(integer_object_nulls=True)


def _fails(column: Any) -> bool:
    """Such as for a date beyond the year 9999, or a null among categories."""
    try:
        _converted(column)
    except _FAILURES:
        return True
    return False


def _own(column: Any, dtype: Any, viewed: set[int] | None) -> Any:
    """The values of a column that Arrow would copy, or give as objects. None for any other."""
    is_whole = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    if not isinstance(dtype, np.dtype) or not (is_whole or pa.types.is_floating(column.type)):
        return None
    dtype = np.dtype(column.type.to_pandas_dtype())
    if column.null_count:
        return pd.array(np.empty(0, dtype)).dtype.__from_arrow__(column).copy() if is_whole else None
    if viewed is None or column.num_chunks != 1 or not len(column) or dtype.kind == "b":
        return None
    data = column.chunk(0).buffers()[1]
    if not data.is_mutable or data.address in viewed:  # or a write to one column would change another
        return None
    viewed.add(data.address)
    return np.frombuffer(data, dtype, len(column), column.chunk(0).offset * dtype.itemsize)


def _writable(column: Any) -> Any:
    """The codes of categories view Arrow's memory, and are read-only."""
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column.array)
    return column.array.copy() if column.dtype == "category" else column.array
