"""Lazy buffers of many arrays, of records, and of rows that are computed as they are written."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from crossdock._kernel.buffers import STEP, Array, Buffer, Joined, LazyBuffer, array_buffer, byte_view
from crossdock._types.numpy.dtypes import DType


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


def with_clear_padding(data: Buffer, dtype: DType) -> Buffer:
    """The gaps in records hold stray memory or, in `records[["a", "c"]]`, the fields that were left out."""
    if dtype.names is None or not data.nbytes or (used := _used_bytes(dtype)).all():
        return data

    def cleared(first: int, stop: int) -> Array:
        records = b"".join(Joined([data]).parts(first * len(used), stop * len(used)))
        return np.frombuffer(records, np.uint8).reshape(-1, len(used)) * used

    return rows_buffer(data.nbytes // len(used), len(used), cleared)


def _used_bytes(dtype: DType) -> Array:
    if dtype.subdtype is not None:
        return np.resize(_used_bytes(dtype.base), dtype.itemsize)
    used = np.full(dtype.itemsize, dtype.fields is None)
    for field, offset, *_ in (dtype.fields or {}).values():
        used[offset : offset + field.itemsize] |= _used_bytes(field)
    return used
