"""Byte buffers, including ones that are produced piece by piece as they are written.

A lazy buffer lets scattered or strided data reach the store without first being copied whole.
"""

from __future__ import annotations

import abc
import bisect
import ctypes
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, Any]"

ALIGNMENT = 64
STEP = 2 << 20


def byte_view(data: Any) -> memoryview:
    """The bytes of `data` in C order, copied only if they are not contiguous."""
    if isinstance(data, np.ndarray):
        if data.dtype.hasobject:
            raise TypeError("an array of Python objects has no bytes of its own")
        if not data.nbytes:
            return memoryview(bytearray())
        # The buffer protocol refuses datetime and third-party dtypes, so view those as bytes first.
        return np.ascontiguousarray(data).reshape(-1).view(np.uint8).data
    view = memoryview(data)
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())


def address_of(view: memoryview) -> int:
    if view.readonly:
        return int(np.frombuffer(view, np.uint8).ctypes.data)
    return ctypes.addressof(ctypes.c_char.from_buffer(view))  # which is quicker


def aligned_empty(nbytes: int) -> memoryview:
    padded = np.empty(nbytes + ALIGNMENT, np.uint8).data
    start = -address_of(padded) % ALIGNMENT
    return padded[start : start + nbytes]


class LazyBuffer(abc.ABC):
    """Bytes that can be produced for any range, from several threads at once."""

    nbytes: int

    @abc.abstractmethod
    def parts(self, start: int, stop: int) -> Iterator[memoryview]:
        """Consecutive views that together are bytes `start` to `stop`."""

    def copy_into(self, target: memoryview, start: int) -> None:
        # numpy releases the GIL while it copies; assigning to a memoryview does not.
        rest = np.frombuffer(target, np.uint8)
        for part in self.parts(start, start + len(target)):
            rest[: len(part)] = np.frombuffer(part, np.uint8)
            rest = rest[len(part) :]

    def materialize(self) -> memoryview:
        whole = aligned_empty(self.nbytes)
        for start in range(0, self.nbytes, STEP):
            self.copy_into(whole[start : start + STEP], start)
        return whole


Buffer: TypeAlias = "memoryview | LazyBuffer"


class Joined(LazyBuffer):
    """Several buffers, end to end."""

    def __init__(self, sources: Sequence[Buffer]) -> None:
        self._sources = sources
        self._starts = [0, *itertools.accumulate(source.nbytes for source in sources)]
        self.nbytes = self._starts[-1]

    def parts(self, start: int, stop: int) -> Iterator[memoryview]:
        for index in range(bisect.bisect_right(self._starts, start) - 1, len(self._sources)):
            source, base = self._sources[index], self._starts[index]
            if base >= stop:
                return
            low, high = max(start - base, 0), min(stop - base, source.nbytes)
            if low == high:
                continue
            if isinstance(source, memoryview):
                yield source[low:high]
            else:
                yield from source.parts(low, high)

    def tobytes(self) -> bytes:
        return b"".join([each if type(each) is memoryview else _bytes(each) for each in self._sources])


def _bytes(lazy: Any) -> bytes:
    return b"".join(lazy.parts(0, lazy.nbytes)) if lazy.nbytes else b""


class _Strided(LazyBuffer):
    def __init__(self, array: Array) -> None:
        self._array = array
        self.nbytes = array.nbytes

    def parts(self, start: int, stop: int) -> Iterator[memoryview]:
        row_bytes = self.nbytes // len(self._array)
        first, skip = divmod(start, row_bytes)
        rows = self._array[first : -(-stop // row_bytes)]
        if row_bytes <= STEP or rows.ndim == 1:
            yield byte_view(rows)[skip : skip + stop - start]
        else:
            yield from Joined(list(map(array_buffer, rows))).parts(skip, skip + stop - start)


def array_buffer(array: Array) -> Buffer:
    """The bytes of `array` in C order. One with gaps or repeats is copied only as it is written."""
    return byte_view(array) if array.flags.c_contiguous else _Strided(array)
