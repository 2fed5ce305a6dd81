"""One input file, wherever it lies and however it is compressed."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterator
from typing import IO, TYPE_CHECKING, Any

import crossdock as cd
from crossdock_files import _compression, _limits
from crossdock_files._errors import place, reason

if TYPE_CHECKING:
    from crossdock_files._delta_entry import Entry

_OF_THE_SYSTEM = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.EIO)
_CHANGED = "it changed while it was being read. Read it again once it is complete."


class File:
    """Readers need to seek, or to read twice. So a remote file or a pipe is first copied to a local one."""

    def __init__(self, name: str, size: int, fetch: Callable[[str], None] | None = None) -> None:
        self.name = name
        self.size = size
        self.keys: dict[str, str | None] = {}  # from folders named key=value
        self.entry: Entry | None = None  # what the log of a Delta table says of it
        self.on_progress: Callable[[int], object] = lambda nbytes: None
        self._fetch = fetch
        self._reported = 0
        self._stamp: tuple[int, int, int] | None = None
        self._cleanups: list[Callable[[], Any]] = []

    def error(self, problem: str, line: int | None = None) -> cd.ConversionError:
        return cd.ConversionError(f"{place(self.name, line)}: {problem}")

    def lacks(self, what: str, name: str, known: Collection[str]) -> cd.ConversionError:
        return self.error(
            f"there is no {what} {name!r}.{cd.did_you_mean(name, known)} Its {what}s: {cd.shortlist(known)}."
        )

    def too_large(self, error: Exception) -> cd.ConversionError:
        return _limits.TooLarge(
            f"{place(self.name)}: what it holds, or claims to, is too large for memory ({reason(error)}). "
            "If it is sound, read a part of it, or pass stream=True."
        )

    @contextlib.contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """Name this file in whatever a library raises about its content."""
        try:
            yield
        except cd.CrossdockError:
            raise
        except MemoryError as error:
            raise self.too_large(error) from error
        except Exception as error:
            if isinstance(error, OSError) and (error.filename is not None or error.errno in _OF_THE_SYSTEM):
                raise
            raise self.error(f"cannot be read as {what}: {reason(error)}.") from error

    def reached(self, fraction: float) -> None:
        """Report how much of the file has been read. A second pass does not count again."""
        if (done := int(self.size * fraction)) > self._reported:
            step, self._reported = done - self._reported, done
            self.on_progress(step)

    def require_unchanged(self) -> None:
        """An open file can be replaced or deleted. What is written into it would mix with its old rows."""
        with contextlib.suppress(FileNotFoundError):
            stamp = _stamp(os.stat(self._local))
            if self._stamp is not None and stamp[0] == self._stamp[0] and stamp != self._stamp:
                raise self.error(_CHANGED)

    def chunks(self, size: int) -> Iterator[bytes]:
        """The decompressed content, up to `size` bytes at a time."""
        with self._open() as (raw, stream):
            total = max(1, os.fstat(raw.fileno()).st_size)
            while chunk := stream.read(_to_a_line_end(raw, size) if stream is raw else size):
                self.reached(raw.tell() / total)
                yield chunk

    def as_it_is(self) -> bytes:
        """The whole file, not decompressed. This is its last use."""
        with contextlib.closing(self), open(self._local, "rb") as raw:
            content = raw.read()
        self.reached(1)
        return content

    def head(self, size: int) -> bytes:
        with self._open() as (_, stream):
            return stream.read(size)

    def refuse_start(self, problem_of: Callable[[bytes], str | None]) -> None:
        if problem := problem_of(self.head(1 << 14)):
            raise self.error(f"{problem}.")

    @functools.cached_property
    def path(self) -> str:
        """A local file with the decompressed content."""
        if self._codec is None:
            return self._local
        path = self._temporary()
        with open(path, "wb") as copy:
            copy.writelines(self.chunks(1 << 20))
        return path

    def close(self) -> None:
        for cleanup in self._cleanups:
            cleanup()

    @functools.cached_property
    def _local(self) -> str:
        if self._fetch is None:
            return self.name
        path = self._temporary()
        self._fetch(path)
        self.size = self.size or os.path.getsize(path)
        return path

    @functools.cached_property
    def _codec(self) -> str | None:
        path = self._local
        with self.reading("a zip archive"):
            return _compression.codec_of(path)

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with open(self._local, "rb") as raw:
            stamp = _stamp(os.fstat(raw.fileno()))
            self._stamp = self._stamp or stamp
            if stamp != self._stamp:
                raise self.error(_CHANGED)
            with self.reading(self._codec or "a file"), _compression.decompressed(raw, self._codec) as stream:
                yield raw, stream

    def _temporary(self) -> str:
        folder = tempfile.mkdtemp(prefix="crossdock-")
        self._cleanups.append(weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True))
        return os.path.join(folder, "copy")


def _to_a_line_end(raw: IO[bytes], size: int) -> int:
    """A little less than `size`, if a line ends there. Whole lines need not be copied to make a block."""
    near = size // 256
    end = os.pread(raw.fileno(), near, raw.tell() + size - near).rfind(b"\n")
    return size if end < 0 else size - near + end + 1


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns
