"""Nulls among the rows of an array, in a type that keeps the other values exact."""

from __future__ import annotations

from typing import Any

import numpy as np

from crossdock_tables._frames.basics import Array, object_array
from crossdock_tables._frames.columns.arrays import is_arrow, select


class OrNull:
    """An array for `select` with one more row, which is null."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array) + 1

    def __getitem__(self, rows: slice | Array) -> Any:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        is_found = rows < len(self.array)
        if getattr(self.array, "num_chunks", 0) == 1:  # which needs no step between
            return with_nulls(self.array, np.where(is_found, rows.astype(np.intp), -1))
        return with_nulls(select(self.array, rows[is_found]), places_of(is_found))


def places_of(is_found: Array) -> Array:
    """The number of each row among those that are found, and -1 for the others."""
    return np.where(is_found, is_found.cumsum() - 1, -1)


def with_nulls(array: Any, places: Array) -> Any:
    """The rows of what `select` gave at these places, and a null for -1. Its type decides the result's."""
    if is_arrow(array):
        return _of_arrow(array, places)
    import pandas as pd

    if isinstance(array, pd.arrays.SparseArray) and array.dtype.kind in "biu":
        array = np.asarray(array, array.dtype.subtype)  # or its integers would become floats
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return array.dtype.__from_arrow__(_of_arrow(array.__arrow_array__(), places))
    if isinstance(array, np.ndarray):
        array = object_array(list(array)) if array.ndim > 1 else array
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        if array.dtype.kind not in "biu":
            null = np.array(["NaT" if array.dtype.kind in "mM" else np.nan], array.dtype)
            return np.concatenate([array, null]).take(places)
        array = pd.array(array)
    return array.take(places, allow_fill=True)


def _of_arrow(array: Any, places: Array) -> Any:
    import pyarrow as pa

    try:
        return array.take(pa.array(places, mask=places < 0))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # views, or dictionaries too large to be joined
        longer = pa.chunked_array([*array.chunks, pa.nulls(1, array.type)])
        return select(longer, np.where(places < 0, len(array), places))
