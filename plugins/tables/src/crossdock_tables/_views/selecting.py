"""Rows and windows of an array, which stay where they are until they are asked for."""

from __future__ import annotations

from typing import Any

import numpy as np

from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import Pieces, Selected, select
from crossdock_tables._views.rows import Rows, indexer


def select_later(array: Any, rows: Rows) -> Any:
    """`array[rows]` where that copies nothing, and else a `Selected`, which reads only when it is asked."""
    if isinstance(rows, range) and not isinstance(array, Pieces | Selected | Windows):
        if isinstance(array, np.ndarray) and rows.step > 0:
            return array[rows.start : rows.stop : rows.step]
        if rows.step == 1:
            return select(array, indexer(rows))
    return Selected(array, rows)


class Windows:
    """Row `n` is the rows of `array` from `n` on."""

    def __init__(self, array: Any, size: int) -> None:
        self.array, self.size = array, size

    def __getitem__(self, rows: slice | Array) -> Any:
        starts = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        found = select(self.array, (starts[:, None] + np.arange(self.size)).ravel())
        found = np.asarray(found) if isinstance(found, np.matrix) else found
        return found.reshape(len(starts), self.size, *found.shape[1:])


def windows_over(array: Any, size: int, starts: Rows) -> Any:
    if type(array) is not np.ndarray or array.dtype.hasobject or len(array) < size:
        return Selected(Windows(array, size), starts)
    # Where windows overlap, a write to one would change the others.
    overlap = isinstance(starts, range) and len(starts) > 1 and abs(starts.step) < size
    every = np.lib.stride_tricks.sliding_window_view(array, size, 0, writeable=not overlap)
    return select_later(np.moveaxis(every, -1, 1), starts)
