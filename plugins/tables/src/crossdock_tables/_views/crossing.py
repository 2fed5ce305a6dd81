"""A linked column in the library of the table that it is added to.

Its type follows from the whole column and not from the rows that are taken, so all runs of rows agree.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock_tables._frames.arrow.exact import exact_column
from crossdock_tables._frames.basics import Array, object_array
from crossdock_tables._frames.columns.arrays import EVERY_ROW, Pieces, Selected, is_arrow, select
from crossdock_tables._frames.columns.arrow import from_arrow, is_text
from crossdock_tables._frames.columns.nulls import OrNull
from crossdock_tables._frames.pandas.columns import exact_dtype

_types = pa.types


def chunked(column: Any) -> Any:
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def as_arrow(chosen: Any, name: Any) -> Any:
    """What `select` gave, as a ChunkedArray. NaN is null, as in pandas, but not in a vector."""
    if is_arrow(chosen):
        return chosen
    if chosen.ndim == 1:
        return chunked(exact_column(pd.Series(chosen, dtype=exact_dtype(chosen), copy=False), name))
    nested = exact_column(np.asanyarray(getattr(chosen, "A", chosen)).ravel(), name)
    for size in chosen.shape[:0:-1]:
        nested = pa.FixedSizeListArray.from_arrays(nested, size)
    return chunked(nested)


def to_arrow(array: Any, name: Any, rows: slice | Array = EVERY_ROW) -> Any:
    """These rows of any array for `select`."""
    if not is_arrow(none := select(array, slice(0, 0))) and none.dtype.kind == "O":
        array = _all_as_arrow(array, name)  # objects have only their values to tell their type by
    return as_arrow(select(array, rows), name)


def _all_as_arrow(array: Any, name: Any) -> Any:
    if isinstance(array, Selected):
        return Selected(_all_as_arrow(array.array, name), array.rows)
    if isinstance(array, OrNull):
        return OrNull(_all_as_arrow(array.array, name))
    return as_arrow(select(array), name)


def to_pandas(array: Any, rows: slice | Array = EVERY_ROW) -> Any:
    """These rows of an Arrow column or a tensor. They can be edited, and get an ArrowDtype only if
    pandas has no other.
    """
    chosen = select(array, rows)
    if not is_arrow(chosen):
        return object_array(list(chosen)) if chosen.ndim > 1 else chosen
    kind = chosen.type
    if _types.is_dictionary(kind):
        declared = [chunk[:0] for each in _stored(array) for chunk in each.chunks]
        column = from_arrow(pa.chunked_array([*declared, *chosen.chunks], kind))
        if column.kind == "category":
            return pd.Categorical.from_codes(column.values, column.categories, kind.ordered)
    elif _types.is_integer(kind) or _types.is_boolean(kind):
        if any(each.null_count for each in _stored(array)):
            return pd.array(np.empty(0, kind.to_pandas_dtype())).dtype.__from_arrow__(chosen).copy()
        return np.require(chosen.to_numpy(), requirements="W")
    elif _types.is_floating(kind) or _types.is_timestamp(kind) or _types.is_duration(kind) or is_text(kind):
        is_view = kind == pa.string_view()
        series = (chosen.cast(pa.large_string()) if is_view else chosen).to_pandas()
        return np.array(series) if isinstance(series.dtype, np.dtype) else series.array.copy()
    return pd.arrays.ArrowExtensionArray(chosen)


def _stored(array: Any) -> Iterator[Any]:
    """The ChunkedArrays that the rows of `array` are chosen from."""
    if isinstance(array, Pieces):
        for piece in array.arrays:
            yield from _stored(piece)
    elif isinstance(array, Selected | OrNull):
        yield from _stored(array.array)
        if isinstance(array, OrNull):
            yield select(array, slice(len(array) - 1, len(array)))
    else:
        yield array if is_arrow(array) else select(array, slice(0, 0))
