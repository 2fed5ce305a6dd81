"""Columns side by side in one row-major matrix, computed as it is written."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from crossdock._kernel.buffers import Array, rows_buffer
from crossdock._node import Node
from crossdock._types.columns.column import Block, Column
from crossdock._types.numpy.dtypes import DType
from crossdock._types.numpy.tensors import tensor_node

_TILE = 256 << 10  # bytes of output that stay in the cache while every column is written into them


def row_major(
    parts: Sequence[tuple[Column, Array]], dtype: DType, shape: tuple[int, ...] | None = None
) -> Node:
    """Each part is a column and its numbers. `shape` is that of a row, by default all values in one line."""
    rows = len(parts[0][1])
    strips = list(_strips(parts))
    width = sum(strip.shape[1] for strip in strips)
    step = max(_TILE // max(width * dtype.itemsize, 1), 256)

    def make(first: int, stop: int) -> Array:
        matrix = np.empty((stop - first, width), dtype)
        for start in range(first, stop, step):
            end, left = min(start + step, stop), 0
            for strip in strips:
                matrix[start - first : end - first, left : (left := left + strip.shape[1])] = strip[start:end]
        return matrix

    data = rows_buffer(rows, width * dtype.itemsize, make)
    return tensor_node(dtype, (rows, *((width,) if shape is None else shape)), data)


def _strips(parts: Sequence[tuple[Column, Array]]) -> Iterator[Array]:
    """The parts as matrices, with neighbours in one block joined: that saves a call for each column."""
    run: tuple[Block, int, int] | None = None
    for column, values in parts:
        block, row = column.block if column.block is not None and values is column.values else (None, 0)
        if run is not None and (run[0], run[2]) == (block, row):
            run = run[0], run[1], row + 1
            continue
        if run is not None:
            yield run[0].rows[run[1] : run[2]].T
        run = None if block is None else (block, row, row + 1)
        if block is None:
            yield values.reshape(len(values), math.prod(values.shape[1:]))
    if run is not None:
        yield run[0].rows[run[1] : run[2]].T
