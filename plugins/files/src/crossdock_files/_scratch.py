"""Arrays in unnamed temporary files. They take no private memory, and nothing is left if the process dies."""

from __future__ import annotations

import contextlib
import errno
import math
import mmap
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

_ALIGNMENT = 64
_STEP = 1 << 20


def allocate(layouts: Sequence[tuple[tuple[int, ...], np.dtype[Any]]]) -> list[NDArray[Any]]:
    """A writable array for each shape and dtype, all in one file."""
    offsets, size = [], _ALIGNMENT
    for shape, dtype in layouts:
        offsets.append(size)
        size += -(-math.prod(shape) * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT
    if size > (free := shutil.disk_usage(tempfile.gettempdir()).free):  # or the disk would be filled first
        problem = f"{size:,} bytes are needed in $TMPDIR, and {free:,} are free"
        raise OSError(errno.ENOSPC, problem, tempfile.gettempdir())
    with tempfile.TemporaryFile() as file:
        # A full disk must be an error here, and not a signal when the mapping is written.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        else:
            file.writelines(bytes(min(_STEP, size - start)) for start in range(0, size, _STEP))
            file.flush()
        memory = mmap.mmap(file.fileno(), size)
    return [
        np.empty(shape, dtype) if dtype.hasobject else np.ndarray(shape, dtype, memory, offset)
        for (shape, dtype), offset in zip(layouts, offsets, strict=True)
    ]


@contextlib.contextmanager
def growing(*dtypes: Any, spilled: bool) -> Iterator[list[Growing]]:
    """A vector of each dtype. They are in files if `spilled`."""
    with contextlib.ExitStack() as files:
        yield [
            Growing(dtype, files.enter_context(tempfile.TemporaryFile()) if spilled else None)
            for dtype in dtypes
        ]


class Growing:
    """A vector whose length is not known beforehand."""

    def __init__(self, dtype: Any, file: IO[bytes] | None) -> None:
        self._dtype, self._file = np.dtype(dtype), file
        self._parts = [np.empty(0, dtype)]
        self.size = 0

    def append(self, values: NDArray[Any]) -> None:
        values = np.ascontiguousarray(values, self._dtype)
        self.size += len(values)
        if self._file is None:
            self._parts.append(values)
        else:
            self._file.write(values.data)

    def array(self, dtype: Any = None) -> NDArray[Any]:
        """All the values, as `dtype` if one is given."""
        if self._file is None or not self.size:
            return np.concatenate(self._parts).astype(dtype or self._dtype, copy=False)
        self._file.flush()
        values = np.frombuffer(mmap.mmap(self._file.fileno(), 0), self._dtype)
        if dtype is None or dtype == self._dtype:
            return values
        (converted,) = allocate([(values.shape, np.dtype(dtype))])
        np.copyto(converted, values, casting="unsafe")
        return converted
