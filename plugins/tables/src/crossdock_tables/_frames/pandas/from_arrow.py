"""An Arrow table as a DataFrame that can be edited, with every integer exact."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock_tables._frames.pandas.frames import frame_of_columns

_MOST_IN_PLACE = 90  # columns. Each is a block of its own, and pandas warns of a frame that has over 100


def frame_of_arrow(table: Any, *, in_place: bool) -> Any:
    """With `in_place`, columns of plain numbers view the table's memory, which a write then changes."""
    noted = table.schema.pandas_metadata or {}
    in_index = [name for name in noted.get("index_columns", ()) if isinstance(name, str)]
    positions = [at for at, name in enumerate(table.schema.names) if name not in in_index]
    odd = {at for at in positions if not _suits_pandas(table.column(at))}
    empty = pa.schema([f.with_type(pa.null()) if at in odd else f for at, f in enumerate(table.schema)])
    like = _converted(empty.with_metadata(table.schema.metadata or {}).empty_table())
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


def _converted(table: Any) -> Any:
    """Arrow would make floats of the integers beside a null, also inside lists and structs."""
    return table.to_pandas(integer_object_nulls=True)


def _suits_pandas(column: Any) -> bool:
    """Whether pandas has a type of its own for it."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = [chunk.dictionary for chunk in column.chunks]
        return not kind.value_type.num_fields and all(
            not each.null_count and len(each.unique()) == len(each) for each in values
        )
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind) or pa.types.is_primitive(kind):
        return kind != pa.time64("ns")
    try:
        column.slice(0, 0).to_pandas()
    except pa.ArrowException:
        return False
    return True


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
