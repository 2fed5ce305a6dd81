"""The windows of a table as columns of lists, which are made only as their rows are read."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from crossdock.extend import count, require
from crossdock_tables._frames.basics import Array, object_array
from crossdock_tables._frames.columns.arrays import Selected, as_objects, is_arrow, select
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.rows import Rows, positions
from crossdock_tables._views.view import View


def spread(starts: Rows, size: int) -> Array:
    """The rows of each window, end to end."""
    rows: Array = (positions(starts)[:, None] + np.arange(size)).ravel()
    return rows


def lengths_of(windows: View) -> tuple[int, int]:
    """How many rows are the input of each, and how many follow as its horizon."""
    assert windows.window is not None
    size, _, series = windows.window
    horizon = count((series or {})["horizon"])
    require(horizon < size, "its windows have no input")
    return size - horizon, horizon


def last_inputs(windows: View) -> ViewDraft:
    """The last input row of each."""
    last = positions(windows.rows) + (lengths_of(windows)[0] - 1)
    return dataclasses.replace(ViewDraft.same_as(windows.node, {}), rows=last, window=None, stored_rows=None)


class _Lists:
    """Row `n` is a list of the rows of `array` from `n` on."""

    def __init__(self, array: Any, size: int) -> None:
        self._array, self._size = array, size

    def __getitem__(self, rows: slice | Array) -> Any:
        starts = range(rows.start, rows.stop) if isinstance(rows, slice) else rows
        return _in_lists(select(self._array, spread(starts, self._size)), self._size)


def _in_lists(values: Any, size: int) -> Any:
    if is_arrow(values):
        import pyarrow as pa

        return pa.chunked_array([pa.FixedSizeListArray.from_arrays(values.combine_chunks(), size)])
    is_numbers = isinstance(values, np.ndarray) and values.dtype.kind in "biufc" and values.ndim == 1
    return object_array((values if is_numbers else as_objects(values)).reshape(-1, size).tolist())


def windows_of(array: Any, size: int, starts: Rows) -> Selected:
    return Selected(_Lists(array, size), starts)


def frame_of_windows(frame: Any, size: int, horizon: int = 0) -> Any:
    """`frame` has their rows end to end. Each window gets the index label of its last input row."""
    from crossdock_tables._frames.pandas.frames import frame_of_columns

    arrays = (np.asarray(c) if isinstance(c.dtype, np.dtype) else c.array for _, c in frame.items())
    lists = [_in_lists(array, size) for array in arrays]
    return frame_of_columns(lists, frame.index[size - horizon - 1 :: size], frame.columns)
