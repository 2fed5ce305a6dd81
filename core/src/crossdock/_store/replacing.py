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

    >>> with cd.replacing("scores.npy") as draft, open(draft, "wb") as file:
    ...     np.save(file, np.arange(3))
    >>> np.load("scores.npy")
    array([0, 1, 2])
    """
    with draft_of(os.fspath(path), unnamed=False) as (draft, _):
        yield draft


@contextlib.contextmanager
def naming(path: str) -> Iterator[None]:
    """Errors get `path` in place of the name of the unfinished file."""
    try:
        yield
    except OSError as error:
        if isinstance(error, CrossdockError):
            raise
        raise OSError(error.errno, error.strerror, path) from None


@contextlib.contextmanager
def draft_of(path: str, *, unnamed: bool) -> Iterator[tuple[str, int]]:
    """The path and descriptor of a new file beside `path`, or beside what that links to.

    With `unnamed` it has only the descriptor, where the system allows that, so a kill leaves nothing.
    """
    with contextlib.ExitStack() as cleanup:
        with naming(path):
            exists, target = _is_replaceable(path), os.path.realpath(path)
            folder, mode = os.path.dirname(target), 0o600 if exists else 0o666
            draft = os.path.join(folder, f".crossdock-{os.urandom(8).hex()}.part")
            cleanup.callback(_discard, draft)
            descriptor = staging.open_unnamed(folder, mode) if unnamed else None
            has_name = descriptor is None
            if descriptor is None:
                descriptor = system.open_descriptor(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode=mode)
            cleanup.callback(system.close_descriptor, descriptor)
            access = _access_of(target if exists else descriptor)
            _grant(descriptor, access)  # now, so that no long write is in vain
        yield draft, descriptor
        with naming(path):
            if not unnamed:  # a library may have put a file of its own at that path
                descriptor = system.open_descriptor(draft, os.O_RDONLY)
                cleanup.callback(system.close_descriptor, descriptor)
            _grant(descriptor, access)
            if exists and hasattr(system.libc, "fcopyfile"):
                _copy_access_list_of_macos(target, descriptor)
            system.sync(descriptor)
            if not has_name:
                staging.link_unnamed(descriptor, draft)
            os.replace(draft, target)
    with contextlib.suppress(OSError):  # the file is in place, and not every folder can be synced
        system.sync_directory(folder)


def _discard(draft: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(draft)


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
