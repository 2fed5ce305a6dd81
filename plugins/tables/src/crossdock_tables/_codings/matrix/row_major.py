"""Columns side by side in one row-major matrix, computed block by block as it is written."""

from __future__ import annotations

import copy
import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from crossdock import Node
from crossdock.extend import Joined, LazyBuffer, rows_buffer, tensor_node
from crossdock_tables._frames.basics import Array, DType
from crossdock_tables._frames.columns.column import Column, Neighbours
from crossdock_tables._frames.columns.table import Table

Parts = Sequence[tuple[Column, Any]]
"""For each feature in a block, its column and its numbers: an array, or a OneHot."""

_TILE = 256 << 10  # bytes of output that stay in the cache while every column is written into them


class OneHot:
    """A 0 or 1 for each code, made a few rows at a time. A code that is NaN makes them all NaN."""

    def __init__(self, codes: Array, count: int) -> None:
        self._codes, self._all, self.shape = codes, np.arange(count), (len(codes), count)

    def take(self, rows: Array, axis: int) -> OneHot:
        return OneHot(self._codes.take(rows, axis), len(self._all))

    def __getitem__(self, rows: slice) -> Array:
        codes = self._codes[rows, None]
        flags: Array = codes == self._all
        return np.where(codes != codes, np.nan, flags) if (codes != codes).any() else flags


def row_major(
    table: Table,
    parts_of: Callable[[Table], Parts],
    dtype: DType,
    shape: tuple[int, ...],
    *,
    in_slices: bool = False,
) -> Node:
    """A tensor with a row of this `shape` for each row of `table`, even a small one `in_slices`."""
    width = math.prod(shape)

    def side_by_side(block: Table) -> memoryview | LazyBuffer:
        return _side_by_side(block.run(parts_of), block.rows, width, dtype)

    blocks = [block for block in (table.slices() if in_slices else table.blocks()) if block.rows]
    if table.is_small and not in_slices:
        buffers = list(map(side_by_side, blocks))
    else:  # of a copy, so that what a block has read goes once it is written
        recent = functools.lru_cache(2)(lambda at: side_by_side(copy.copy(blocks[at])))
        lock = threading.Lock()
        sizes = [block.rows * width * dtype.itemsize for block in blocks]
        buffers = [_Later(size, functools.partial(recent, at), lock) for at, size in enumerate(sizes)]
    return tensor_node(dtype, (table.rows, *shape), buffers[0] if len(buffers) == 1 else Joined(buffers))


class _Later(LazyBuffer):
    def __init__(
        self, nbytes: int, make: Callable[[], memoryview | LazyBuffer], lock: threading.Lock
    ) -> None:
        self.nbytes, self._make, self._lock = nbytes, make, lock

    def parts(self, start: int, stop: int) -> Iterator[memoryview]:
        with self._lock:
            made = self._make()
        return Joined([made]).parts(start, stop)


def _side_by_side(parts: Parts, rows: int, width: int, dtype: DType) -> memoryview | LazyBuffer:
    strips = list(_strips(parts))
    step = max(_TILE // max(width * dtype.itemsize, 1), 256)

    def make(first: int, stop: int) -> Array:
        matrix = np.empty((stop - first, width), dtype)
        for start in range(first, stop, step):
            end, left = min(start + step, stop), 0
            for strip in strips:
                matrix[start - first : end - first, left : (left := left + strip.shape[1])] = strip[start:end]
        return matrix

    return rows_buffer(rows, width * dtype.itemsize, make)


def _strips(parts: Parts) -> Iterator[Any]:
    """The parts as matrices, with neighbours joined: that saves a call for each column."""
    run: tuple[Neighbours, int, int] | None = None
    for column, values in parts:
        block, row = column.neighbours if column.neighbours and values is column.values else (None, 0)
        if run is not None and (run[0], run[2]) == (block, row):
            run = run[0], run[1], row + 1
            continue
        if run is not None:
            yield run[0].rows[run[1] : run[2]].T
        run = None if block is None else (block, row, row + 1)
        if isinstance(values, OneHot):
            yield values
        elif block is None:
            yield values.reshape(len(values), math.prod(values.shape[1:]))
    if run is not None:
        yield run[0].rows[run[1] : run[2]].T
