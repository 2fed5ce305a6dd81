"""Memory mappings that last, with their file's lock, as long as any view of them."""

from __future__ import annotations

import _thread
import ctypes
import errno
import mmap
import os
import platform
from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock._errors import StoreError
from crossdock._store import system

PAGE = mmap.PAGESIZE
HUGE_PAGE = 2 << 20

_PROT_NONE = 0
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
_MAP_FIXED = 0x10
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x40 if platform.machine().startswith("ppc") else 0x4000)
_MADV_DONTFORK = 10
_MADV_POPULATE_WRITE = 23
_MADV_COLLAPSE = 25
_MAP_FAILED = ctypes.c_void_p(-1).value

_vacated = [(0, 0)]  # the address and length of the last large mapping that went

# mmap.mmap keeps a descriptor open before Python 3.13, and cannot choose the address.
_libc = system.libc
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = (
    ctypes.c_void_p,
    ctypes.c_size_t,
    ctypes.c_int,
    ctypes.c_int,
    ctypes.c_int,
    ctypes.c_long,
)
_libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)
_libc.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def whole_pages(nbytes: int) -> int:
    return -(-nbytes // PAGE) * PAGE


def will_need(address: int, nbytes: int) -> None:
    """Have the kernel start to read this range of a mapped file, if it is not in memory."""
    _libc.madvise(address - address % PAGE, nbytes + address % PAGE, mmap.MADV_WILLNEED)


def _map(address: int | None, size: int, protection: int, flags: int, descriptor: int) -> int:
    if system.LINUX:
        flags |= _MAP_NORESERVE  # or a private mapping larger than memory is refused
    result = _libc.mmap(address, size, protection, flags, descriptor, 0)
    if result == _MAP_FAILED:
        code = ctypes.get_errno()
        advice = " Let go of some values, or raise vm.max_map_count or ulimit -v." * (code == errno.ENOMEM)
        raise StoreError(code, f"cannot map {size:,} bytes: {os.strerror(code)}.{advice}")
    return int(result)


def _map_aligned(size: int, protection: int, flags: int, descriptor: int) -> int:
    """Map at a multiple of 2 MiB: only then can the kernel use the file's huge pages as such."""
    (address, vacant), _vacated[0] = _vacated[0], (0, 0)
    if size <= vacant:  # the kernel takes it as a hint, and then one call does for four
        if not (address := _map(address, size, protection, flags, descriptor)) % HUGE_PAGE:
            return address
        _libc.munmap(address, size)
    room = size + HUGE_PAGE
    start = _map(None, room, _PROT_NONE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1)
    address = start + -start % HUGE_PAGE
    try:
        _map(address, size, protection, flags | _MAP_FIXED, descriptor)
    except BaseException:
        _libc.munmap(start, room)
        raise
    if address > start:
        _libc.munmap(start, address - start)
    _libc.munmap(address + size, start + room - address - size)
    return address


class Mapping:
    """A mapped file. If `locked`, it also keeps the `flock` that its descriptor holds.

    Views reach it through an ndarray, which the cycle collector does not track. So it is unmapped only when
    the last reference is really gone, never while a finalizer might still read it.
    """

    _address = 0
    _descriptor: int | None = None
    _vacated = _vacated
    _munmap = _libc.munmap  # module globals may be gone when the last view dies at exit
    _close = staticmethod(os.close)
    on_release: Callable[[], None] | None = None
    hold: object = None  # whatever has to live as long as the mapping

    def __init__(self, descriptor: int, size: int, *, shared: bool, writable: bool, locked: bool) -> None:
        self._size = size
        self._length = whole_pages(size)
        self._writable = writable
        protection = _READ_WRITE if writable else mmap.PROT_READ
        flags = mmap.MAP_SHARED if shared else mmap.MAP_PRIVATE
        self._is_aligned = size >= HUGE_PAGE
        if self._is_aligned:
            self._address = _map_aligned(self._length, protection, flags, descriptor)
        else:
            self._address = _map(None, self._length, protection, flags, descriptor)
        if locked:
            self._keep_lock(descriptor)

    def _keep_lock(self, descriptor: int) -> None:
        if not system.mapping_keeps_lock(descriptor):
            earlier, self._descriptor = self._descriptor, system.keep_descriptor(descriptor)
            if earlier is not None:
                os.close(earlier)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        data = (self._address, not self._writable)
        return {"version": 3, "typestr": "|u1", "shape": (self._size,), "data": data}

    def view(self) -> memoryview:
        return np.asarray(self).data

    def make_private(self, descriptor: int) -> None:
        """Map `descriptor` copy-on-write in the same place, so that existing views write to no file."""
        _map(self._address, self._length, _READ_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED, descriptor)
        self._keep_lock(descriptor)

    def hide_from_forks(self) -> None:
        self._munmap = _unless_forked(self._munmap)  # type: ignore[assignment]
        _libc.madvise(self._address, self._length, _MADV_DONTFORK)

    def collapse(self, offset: int) -> bool:
        """Back the 2 MiB at `offset` with one huge page. False if the kernel will not, or has no room."""
        return bool(_libc.madvise(self._address + offset, HUGE_PAGE, _MADV_COLLAPSE) == 0)

    def populate(self, start: int, stop: int) -> bool:
        """Map the pages of a range for writing, so that no write can fault. False if the kernel will not."""
        return bool(_libc.madvise(self._address + start, stop - start, _MADV_POPULATE_WRITE) == 0)

    def __del__(self) -> None:
        try:
            self._release()
        except KeyboardInterrupt:
            self._release()
            # Python drops what a finalizer raises, so another thread delivers it again once this has ended.
            _thread.start_new_thread(_thread.interrupt_main, ())

    def _release(self) -> None:
        address, self._address = self._address, 0
        if address:
            self._munmap(address, self._length)
            if self._is_aligned:
                self._vacated[0] = address, self._length
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            self._close(descriptor)
        if self.on_release is not None:
            self.on_release()


def _unless_forked(unmap: Callable[[int, int], object]) -> Callable[[int, int], object]:
    """In a forked child the range is free, and may hold something else by the time it would be unmapped."""
    owner = os.getpid()
    return lambda address, length: os.getpid() == owner and unmap(address, length)
