"""The CRC-32 of much data, at about the speed of memory. Every load checks all of a file, and zlib alone
takes over twice as long as copying it.

x^91639 + x^41678 + 1 is a multiple of the polynomial of CRC-32, and so is each power of it that repeated
squaring gives. So the checksum stays the same if a byte is cleared, and XORed into two bytes at fixed
distances after it. numpy does that to whole blocks, and zlib gets the little that is left.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable

import numpy as np

from crossdock._kernel import progress
from crossdock._store.parallel import for_each_piece

Read = Callable[[int, int], bytes | memoryview]

_ONE = 1 << 31  # CRC-32 keeps the lowest power of x in the highest bit
_POLYNOMIAL = 0xEDB88320
_SHARE = 16 << 20  # up to this size a second thread is not worth its start
_SCALE = 8  # a power of two. Three blocks should about fit the processor's cache
_BLOCK = (91639 - 41678) * _SCALE  # the nearer distance
_SHIFT = 41678 * _SCALE  # the farther is a block and this


def crc32(size: int, read: Read) -> int:
    """What `zlib.crc32` gives for `size` bytes, of which `read(start, stop)` returns a range."""
    if size <= _SHARE:
        return _folded(read, 0, size)
    half = -(-size // 2)
    halves, advance = {}, progress.counter("checking", size)

    def counted(start: int, stop: int) -> bytes | memoryview:
        advance(stop - start)
        return read(start, stop)

    def check(start: int) -> None:
        halves[start] = _folded(counted, start, min(start + half, size))

    # Each step in numpy is so short that further threads would mostly wait for the interpreter.
    for_each_piece(size, check, step=half)
    return _moved(halves[0], size - half) ^ halves[half]


def _moved(checksum: int, nbytes: int) -> int:
    """What a checksum adds to that of `nbytes` which follow it: itself times x^(8 nbytes)."""
    power = _ONE >> 8
    while nbytes:
        if nbytes & 1:
            checksum = _product(checksum, power)
        power, nbytes = _product(power, power), nbytes >> 1
    return checksum


def _product(first: int, second: int) -> int:
    product = 0
    for degree in range(32):
        if first & _ONE >> degree:
            product ^= second
        second = second >> 1 ^ (_POLYNOMIAL if second & 1 else 0)
    return product


def _folded(read: Read, first: int, stop: int) -> int:
    cleared = first + (stop - first - _BLOCK - _SHIFT) // _BLOCK * _BLOCK
    if cleared <= first:
        return zlib.crc32(read(first, stop))
    block, last, before = (np.zeros(_BLOCK, np.uint8) for _ in range(3))
    before[-_SHIFT : 4 - _SHIFT] = 0xFF  # CRC-32 inverts the first four bytes
    for start in range(first, cleared, _BLOCK):
        np.bitwise_xor(np.frombuffer(read(start, start + _BLOCK), np.uint8), last, out=block)
        block[:_SHIFT] ^= before[-_SHIFT:]
        block[_SHIFT:] ^= last[:-_SHIFT]
        block, last, before = before, block, last
    rest = np.frombuffer(read(cleared, stop), np.uint8).copy()
    rest[:_BLOCK] ^= last
    rest[:_SHIFT] ^= before[-_SHIFT:]
    rest[_SHIFT : _SHIFT + _BLOCK] ^= last
    return zlib.crc32(rest.data, 0xFFFFFFFF)  # this start value keeps zlib from inverting again


def file_checksum(descriptor: int, start: int, stop: int) -> int:
    def read(low: int, high: int) -> bytes:
        return os.pread(descriptor, high - low, start + low).ljust(high - low, b"\0")

    return crc32(stop - start, read)
