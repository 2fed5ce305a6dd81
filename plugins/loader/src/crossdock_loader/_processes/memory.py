"""Shared memory that has no name, so that nobody's death can leave it behind."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import tempfile
import weakref

_MFD_CLOEXEC = 1


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
    libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
    return libc


def anonymous_file() -> int:
    """A descriptor. On Linux it is not in /dev/shm, which is small in many containers."""
    if not hasattr(_libc(), "memfd_create"):
        with tempfile.TemporaryFile() as file:
            return os.dup(file.fileno())
    # conda's Python is built for an old libc, and so has no `os.memfd_create`.
    descriptor: int = _libc().memfd_create(b"crossdock-loader", _MFD_CLOEXEC)
    if descriptor == -1:
        code = ctypes.get_errno()
        raise OSError(code, f"cannot make shared memory for a batch: {os.strerror(code)}")
    return descriptor


class SharedBlock:
    """A mapping of a whole file. Python's own would hold a descriptor for each batch that is kept."""

    def __init__(self, descriptor: int, *, copy_on_write: bool = False) -> None:
        self.size = os.fstat(descriptor).st_size
        flags = mmap.MAP_PRIVATE if copy_on_write else mmap.MAP_SHARED
        self.address: int = _libc().mmap(
            None, self.size, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, 0
        )
        if self.address == -1:
            code = ctypes.get_errno()
            raise OSError(code, f"cannot map {self.size:,} bytes for a batch: {os.strerror(code)}")
        weakref.finalize(self, _libc().munmap, self.address, self.size).atexit = False
