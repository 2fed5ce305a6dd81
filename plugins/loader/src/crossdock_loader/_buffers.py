"""Memory for batches: aligned, and used again only once nothing refers to it."""

from __future__ import annotations

import ctypes
import functools
import math
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

Array = np.ndarray[Any, Any]
Spec = tuple[tuple[int, ...], np.dtype[Any]]
Allocate = Callable[[Sequence[Spec]], list[Array]]

ALIGNMENT = 64  # TensorFlow copies whatever is less aligned
LARGE = 1 << 16


class Block(Protocol):
    address: int
    size: int


class _Lease:
    """What every view of a block refers to in the end, in any framework. Its death frees the block."""

    def __init__(self, block: Block, ended: Callable[[], object] | None) -> None:
        self._block, self._ended = block, ended
        self.__array_interface__ = {
            "version": 3,
            "data": (block.address, False),
            "shape": (block.size,),
            "typestr": "|u1",
        }

    def __del__(self) -> None:
        if self._ended is not None:
            self._ended()


def lease(block: Block, ended: Callable[[], object] | None = None) -> Array:
    """The bytes of `block`. `ended()` is called, in any thread, when their last view has gone."""
    return np.asarray(_Lease(block, ended))


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def size_class(nbytes: int) -> int:
    """Few sizes make blocks fit later batches. The pages that no batch touches cost nothing."""
    return max(4096, 1 << (nbytes - 1).bit_length())


def carve(specs: Sequence[Spec], take: Callable[[int], Array]) -> list[Array]:
    """An empty array for each spec, in the aligned bytes that `take(nbytes)` gives.

    Small arrays share a block. A large one has its own, so that kept labels do not keep their images.
    """
    sizes = [0 if dtype.hasobject else math.prod(shape) * dtype.itemsize for shape, dtype in specs]
    sizes = [-(-size // ALIGNMENT) * ALIGNMENT for size in sizes]
    small = sum(size for size in sizes if size < LARGE)
    common, offset = take(small) if small else None, 0
    arrays: list[Array] = []
    for (shape, dtype), size in zip(specs, sizes, strict=True):
        if size >= LARGE:
            arrays.append(np.ndarray(shape, dtype, take(size)))
        elif size:
            arrays.append(np.ndarray(shape, dtype, common, offset))
            offset += size
        else:
            arrays.append(np.empty(shape, dtype))
    return arrays


def _aligned(nbytes: int) -> Array:
    padded = np.empty(nbytes + ALIGNMENT, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(padded.data)) % ALIGNMENT  # quicker than .ctypes
    return padded[start : start + nbytes]


def allocate_new(specs: Sequence[Spec]) -> list[Array]:
    return carve(specs, _aligned)


class _PrivateBlock:
    def __init__(self, size: int) -> None:
        self._memory = _aligned(size)
        self.address, self.size = self._memory.ctypes.data, size


def _give_back(free: weakref.ref[deque[_PrivateBlock]], block: _PrivateBlock) -> None:
    if (blocks := free()) is not None:
        blocks.append(block)


class PrivateBlocks:
    """Recycles large blocks, since new pages cost more than the copy into them.

    It has no lock, which a finalizer could not take: each operation on a deque is atomic.
    """

    def __init__(self, spare: int) -> None:
        self._free: dict[int, deque[_PrivateBlock]] = defaultdict(functools.partial(deque, maxlen=spare))

    def allocate(self, specs: Sequence[Spec]) -> list[Array]:
        return carve(specs, self._take)

    def _take(self, nbytes: int) -> Array:
        if nbytes < LARGE:
            return _aligned(nbytes)
        size = size_class(nbytes)
        free = self._free[size]
        try:
            block = free.pop()
        except IndexError:
            block = _PrivateBlock(size)
        # Weakly, so that a batch that is kept does not keep the spare blocks.
        return lease(block, functools.partial(_give_back, weakref.ref(free), block))

    def clear(self) -> None:
        self._free.clear()
