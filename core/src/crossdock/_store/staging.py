"""A file that is being written. Nobody can see it, and it vanishes with its writer."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os

from crossdock._store import mutex, pool, system
from crossdock._store.directory import Directory, Place

_NO_UNNAMED_FILES = (errno.EOPNOTSUPP, errno.EISDIR, errno.EINVAL)
_HAS_PROC = os.path.isdir("/proc/self/fd")


def open_unnamed(folder: str, mode: int = 0o600) -> int | None:
    """A new file that has no name yet, or None where there are no such files."""
    if system.LINUX and _HAS_PROC:
        try:
            return system.open_descriptor(folder, os.O_TMPFILE | os.O_RDWR, mode=mode)
        except OSError as error:
            if error.errno not in _NO_UNNAMED_FILES:
                raise
    return None


def link_unnamed(descriptor: int, path: str) -> None:
    # Only with a directory descriptor, here unused, does Python ask the kernel to follow the link.
    os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor, follow_symlinks=True)


class Staged:
    def __init__(self, directory: Directory, place: Place, taken: tuple[int, str] | None = None) -> None:
        """`taken` is the locked descriptor and the path of a file to write over."""
        self.place = place
        self._path: str | None
        self.descriptor, self._path = taken or (-1, None)
        if taken:
            return
        if (unnamed := open_unnamed(place.folder)) is not None:
            self.descriptor = unnamed
            return
        # A sweep removes such files unless they are locked, so none may run before this one is.
        path = self._path = _new_path(place)

        def create(_: object) -> None:
            self.descriptor = system.open_descriptor(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
            fcntl.flock(self.descriptor, fcntl.LOCK_SH)

        mutex.change(directory, create)

    def reopen(self) -> int:
        """A read-only descriptor that shares no lock with the first."""
        return system.open_descriptor(self._path or f"/proc/self/fd/{self.descriptor}", os.O_RDONLY)

    def replace_descriptor(self, descriptor: int) -> None:
        earlier, self.descriptor = self.descriptor, descriptor
        system.close_descriptor(earlier)

    def sync(self) -> None:
        if not self.place.in_memory:
            system.sync(self.descriptor)

    def move_to(self, path: str) -> None:
        if self._path is not None:
            os.rename(self._path, path)
        else:
            link_unnamed(self.descriptor, path)

    def close(self) -> None:
        if self._path is not None:
            system.remove(self._path)
        if self.descriptor >= 0:
            descriptor, self.descriptor = self.descriptor, -1
            system.close_descriptor(descriptor)


def _new_path(place: Place) -> str:
    return f"{place.folder}/o{os.urandom(16).hex()}.part"


def spare_for(directory: Directory, size: int) -> Staged | None:
    """A file from the pool, if it has one that suits an object of `size` bytes."""
    if not pool.is_for(directory, size):
        return None
    path = _new_path(directory.home)
    with contextlib.suppress(OSError):  # the usual way says what is wrong
        descriptor = mutex.change(directory, lambda ledger: pool.take(directory, ledger, size, path))
        return None if descriptor is None else Staged(directory, directory.home, (descriptor, path))
    return None
