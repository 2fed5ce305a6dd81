"""Lazy buffers of many arrays, and of rows that are computed as they are written."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from crossdock._kernel.buffers import STEP, Array, Buffer, Joined, LazyBuffer, array_buffer, byte_view


class EndToEnd(LazyBuffer):
    """The bytes of many arrays of one native dtype, each in C order."""

    def __init__(self, arrays: list[Array]) -> None:
        self._arrays = arrays
        self._starts = [0, *itertools.accumulate(array.nbytes for array in arrays)]
        self.nbytes = self._starts[-1]

    def parts(self, start: int, stop: int) -> Iterator[memoryview]:
        first = bisect.bisect_right(self._starts, start) - 1
        arrays = self._arrays[first : bisect.bisect_left(self._starts, stop)]
        if len(arrays) > 3:  # only those at the ends reach beyond the range
            arrays[1:-1] = [np.concatenate(arrays[1:-1], axis=None)]
        base = self._starts[first]
        yield from Joined(list(map(array_buffer, arrays))).parts(start - base, stop - base)


class _Rows(LazyBuffer):
    def __init__(self, count: int, row_bytes: int, make: Callable[[int, int], Array]) -> None:
        self._row_bytes = row_bytes
        self._make = make
        self.nbytes = count * row_bytes

    def parts(self, start: int, stop: int) -> Iterator[memoryview]:
        first, skip = divmod(start, self._row_bytes)
        yield byte_view(self._make(first, -(-stop // self._row_bytes)))[skip : skip + stop - start]


def rows_buffer(count: int, row_bytes: int, make: Callable[[int, int], Array]) -> Buffer:
    """`count` equal rows, of which `make(first, stop)` computes a range."""
    if not count or not row_bytes:
        return memoryview(bytearray())
    if row_bytes > STEP:  # each row would be computed again for every piece that it spans
        return byte_view(make(0, count))
    return _Rows(count, row_bytes, make)
