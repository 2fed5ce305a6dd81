"""A new file that takes the place of an old one in one step. Nobody gains or loses access by it."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from crossdock._errors import ArgumentValueError, CrossdockError, name_subject
from crossdock._store import staging, system

_ACCESS_LISTS = ("system.posix_acl_access", "system.nfs4_acl")
_COPYFILE_ACL = 1


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[str]:
    """Give the path of a hidden, empty file. If the block ends well, that file is synced and becomes `path`.

    It has the owner, group, mode and access list of the file that it replaces, or an OSError leaves that one.
    """
    with contextlib.ExitStack() as cleanup:
        with _naming(path):
            draft = cleanup.enter_context(Draft(os.fspath(path), unnamed=False))
        yield draft.path
        with _naming(path):
            draft.reopen()
            draft.commit()


@contextlib.contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise named(error, os.fspath(path)) from None


def named(error: OSError, path: str) -> OSError:
    """`error`, with `path` in place of the name of the unfinished file."""
    return error if isinstance(error, CrossdockError) else OSError(error.errno, error.strerror, path)


class Draft:
    """A new file beside `path`, or beside what that links to. It vanishes unless it is committed."""

    def __init__(self, path: str, *, unnamed: bool) -> None:
        """With `unnamed` it has only a descriptor, where the system allows that, so a kill leaves nothing."""
        self._exists = _is_replaceable(path)
        self._target = os.path.realpath(path)
        self.folder = os.path.dirname(self._target)
        self.path = os.path.join(self.folder, f".crossdock-{os.urandom(8).hex()}.part")
        self.descriptor = -1
        self._is_unnamed = unnamed

    def __enter__(self) -> Draft:
        mode = 0o600 if self._exists else 0o666
        try:
            descriptor = staging.open_unnamed(self.folder, mode) if self._is_unnamed else None
            self._is_unnamed = descriptor is not None
            if descriptor is None:
                descriptor = system.open_descriptor(self.path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode=mode)
            self.descriptor = descriptor
            self._access = _access_of(self._target if self._exists else descriptor)
            _grant(descriptor, self._access)  # now, so that no long write is in vain
        except BaseException:
            self.__exit__()
            raise
        return self

    def reopen(self) -> None:
        """A library may have put a file of its own at the draft's path."""
        earlier, self.descriptor = self.descriptor, system.open_descriptor(self.path, os.O_RDONLY)
        system.close_descriptor(earlier)

    def commit(self) -> None:
        _grant(self.descriptor, self._access)
        if self._exists and hasattr(system.libc, "fcopyfile"):
            _copy_access_list_of_macos(self._target, self.descriptor)
        system.sync(self.descriptor)
        if self._is_unnamed:
            staging.link_unnamed(self.descriptor, self.path)
        os.replace(self.path, self._target)
        with contextlib.suppress(OSError):  # the file is in place, and not every folder can be synced
            system.sync_directory(self.folder)

    def __exit__(self, *_: object) -> None:
        try:
            if self.descriptor >= 0:
                system.close_descriptor(self.descriptor)
        finally:
            with contextlib.suppress(OSError):
                os.unlink(self.path)


def _is_replaceable(path: str) -> bool:
    """False if there is no file. A rename would replace what writing refuses or leaves, such as /dev/null."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        if not os.path.basename(path):
            raise
        return False
    require_regular(status, path)
    if not os.access(path, os.W_OK):
        code = errno.EROFS if os.statvfs(path).f_flag & os.ST_RDONLY else errno.EACCES
        raise OSError(code, os.strerror(code), path)
    return True


def require_regular(status: os.stat_result, path: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not stat.S_ISREG(status.st_mode):
        error = ArgumentValueError("it is a pipe, socket or device, and not a regular file.")
        name_subject(error, repr(path))
        raise error


class _Access(NamedTuple):
    owners: tuple[int, int]
    mode: int
    lists: dict[str, bytes]


def _access_of(file: str | int) -> _Access:
    status, lists = os.stat(file), {}
    for name in _ACCESS_LISTS if hasattr(os, "getxattr") else ():
        try:
            lists[name] = os.getxattr(file, name)
        except OSError as error:
            if error.errno not in (errno.ENODATA, errno.ENOTSUP):
                raise
    return _Access((status.st_uid, status.st_gid), stat.S_IMODE(status.st_mode), lists)


def _grant(descriptor: int, wanted: _Access) -> None:
    """Only what differs is set, since some file systems give all files the same, and refuse any change."""
    has = _access_of(descriptor)
    try:
        if has.owners != wanted.owners:
            os.fchown(descriptor, *wanted.owners)
        for name in has.lists.keys() - wanted.lists.keys():  # inherited from the folder
            os.removexattr(descriptor, name)
        for name, entries in wanted.lists.items() - has.lists.items():
            os.setxattr(descriptor, name, entries)
        if stat.S_IMODE(os.stat(descriptor).st_mode) != wanted.mode:
            os.fchmod(descriptor, wanted.mode)
    except OSError as error:
        if error.errno in system.NO_SPACE:
            raise
        user, group = wanted.owners
        raise PermissionError(
            errno.EPERM,
            f"A new file cannot be given the owner ({user}), group ({group}) and permissions of the old one, "
            f"which stays ({error.strerror}). Remove it first, or choose another name",
        ) from None


def _copy_access_list_of_macos(source: str, descriptor: int) -> None:
    with contextlib.suppress(FileNotFoundError), open(source, "rb") as old:
        failed = system.libc.fcopyfile(old.fileno(), descriptor, None, _COPYFILE_ACL)
        if failed and (code := ctypes.get_errno()) != errno.ENOTSUP:
            raise OSError(code, os.strerror(code))
