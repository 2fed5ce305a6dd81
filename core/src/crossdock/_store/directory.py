"""Where a store keeps its files, and which directories may serve as one."""

from __future__ import annotations

import errno
import hashlib
import math
import numbers
import os
import re
import stat
from dataclasses import dataclass
from typing import Any

from crossdock._errors import ArgumentValueError, StoreError
from crossdock._kernel.once import once
from crossdock._node import ID_PATTERN, ObjectID
from crossdock._store import system

_FOLDERS = ("objects", "retired", "names", "kids", "staging")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_UNITS |= {"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40}
DIGEST_PATTERN = re.compile("[0-9a-f]{64}")
SHARED_MEMORY = "/dev/shm"
NOTE = "note."  # starts the name of the link from an object to a note of it


def digest(text: str) -> str:
    """A file name for any text."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def ids_in(folder: str) -> list[ObjectID]:
    """The entries of `folder` that are named like objects. Other files are never touched."""
    return [ObjectID(entry) for entry in entries(folder) if ID_PATTERN.fullmatch(entry)]


def entries(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


@dataclass(frozen=True)
class Place:
    """A folder in which new files are written."""

    folder: str
    in_memory: bool
    spilled: bool


class _Inside:
    """A path in a store. The default one lies where anyone can make it anew once it is removed, as at a
    logout. So each use checks whose it is, and takes it again if it is gone.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, directory: Directory, owner: object = None) -> str:
        if directory._is_default:
            claim_default(directory.path)
        return f"{directory.path}/{self._name}"


@dataclass(eq=False)
class Directory:
    """The paths and settings of one store. Making one changes no file."""

    path: str
    limit: int | None
    spill: str | None
    spill_is_default: bool
    pool: int = 0

    objects, retired, names, kids, staging = map(_Inside, _FOLDERS)
    ledger, notes = _Inside("ledger"), _Inside("notes")
    aside = _Inside("staging/aside.link")  # a link on its way into place, under the mutex

    def __post_init__(self) -> None:
        self._is_default = self.path.endswith(f"/crossdock-{os.geteuid()}") and self.path == default_path()

    def __reduce__(self) -> tuple[Any, ...]:
        return Directory, (self.path, self.limit, self.spill, self.spill_is_default, self.pool)

    @once
    def home(self) -> Place:
        return Place(self.staging, _is_in_memory(self.path), spilled=False)

    def create(self) -> None:
        """Make the folders that are missing. A store that can only be read is left as it is."""
        try:
            _make_private(self.path)
            durable = not self.home.in_memory
            missing = [f"{self.path}/{f}" for f in _FOLDERS if not os.path.isdir(f"{self.path}/{f}")]
            for folder in missing:
                _make_private(folder)
            if missing and durable:
                system.sync_directory(self.path)
                system.sync_directory(os.path.dirname(self.path))
        except StoreError:
            raise
        except OSError as error:
            if error.errno not in system.NO_WRITE or not os.access(self.objects, os.R_OK | os.X_OK):
                raise StoreError(
                    error.errno, f"{self.path!r} cannot be used as a store: {error.strerror}."
                ) from error

    def is_wiped(self) -> bool:
        return not all(os.path.isdir(f"{self.path}/{folder}") for folder in _FOLDERS)

    def renew(self) -> None:
        """Make a store again that was removed under an open connection, with the checks of a new one."""
        if self._is_default:
            claim_default(self.path)
        vars(self).pop("home", None)
        self.create()

    def spill_place(self) -> Place:
        assert self.spill is not None
        folder = self.spill_folder()
        _make_private(self.spill)
        if self.spill_is_default:
            check_private(self.spill)
        in_memory = _is_in_memory(self.spill)
        if not os.path.isdir(folder):
            self.remove_spills_of_earlier_boots()
            _make_private(folder)
            system.sync_directory(self.spill)
        return Place(folder, in_memory, spilled=True)

    def spill_folder(self) -> str:
        """Stores may share a spill directory, even across machines, so each has a folder in it."""
        folder = f"{self.spill}/{self._spill_prefix}"
        if not self.home.in_memory:
            return folder
        # Jobs and containers of one host may each have a /dev/shm of their own, with a store of this path.
        own, parent = os.stat(self.path), os.stat(os.path.dirname(self.path))
        return f"{folder}{system.boot_id()}/{own.st_dev}-{parent.st_dev}-{parent.st_ino}"

    @property
    def _spill_prefix(self) -> str:
        return digest(f"{os.uname().nodename}:{self.path}")[:12] + "-"

    def remove_spills_of_earlier_boots(self) -> None:
        """A store in memory ends with the machine, and nothing else would remove what it spilled."""
        if self.spill is not None and self.home.in_memory and system.boot_id():
            for entry in entries(self.spill):
                boot = entry.removeprefix(self._spill_prefix)
                if boot not in (entry, "", system.boot_id()):
                    import shutil

                    shutil.rmtree(f"{self.spill}/{entry}", ignore_errors=True)

    def sync(self, folder: str) -> None:
        if not self.home.in_memory:
            system.sync_directory(folder)

    def name_path(self, name: str) -> str:
        return f"{self.names}/{digest(name)}"

    def path_of(self, object_id: str) -> str | None:
        """Where an object is, live or retired. Reliable only under the mutex."""
        paths = (f"{self.objects}/{object_id}", f"{self.retired}/{object_id}")
        return next(filter(os.path.lexists, paths), None)


def parse_size(size: Any, argument: str = "limit") -> int | None:
    if size is None:
        return None
    if isinstance(size, numbers.Real) and not isinstance(size, bool) and 0 <= float(size) < math.inf:
        return int(float(size))
    match = (
        re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmgt]i?|)b?\s*", size.lower()) if type(size) is str else None
    )
    if match is None:
        raise ArgumentValueError(f"{argument}= takes a number of bytes or text such as '8GiB', not {size!r}.")
    return int(float(match[1]) * _UNITS[match[2]])


def default_path() -> str:
    parent = SHARED_MEMORY
    if not (system.LINUX and os.path.isdir(parent)):
        import tempfile

        parent = tempfile.gettempdir()
    return f"{os.path.realpath(parent)}/crossdock-{os.geteuid()}"


def default_spill() -> str:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.abspath(f"{cache}/crossdock")


def claim_default(path: str) -> None:
    """Make the default directory, which lies where anyone could have made it first."""
    try:
        check_private(path)
        return
    except FileNotFoundError:
        pass
    try:
        os.mkdir(path, 0o700)
    except FileExistsError:
        check_private(path)
    except OSError as error:
        raise StoreError(
            error.errno, f"cannot make the store {path!r}: {error.strerror}. Set CROSSDOCK_STORE to another."
        ) from error


def check_private(path: str) -> None:
    status = os.lstat(path)
    if not stat.S_ISDIR(status.st_mode):
        problem = "is a symbolic link" if stat.S_ISLNK(status.st_mode) else "is not a directory"
    elif status.st_uid != os.geteuid():
        problem = f"belongs to another user (uid {status.st_uid})"
    elif status.st_mode & 0o022:
        problem = "can be written by other users"
    else:
        return
    raise StoreError(
        errno.EPERM,
        f"refusing to use {path!r}: it {problem}. Remove it, or set CROSSDOCK_STORE to a directory of yours.",
    )


def _make_private(path: str) -> None:
    """os.makedirs would give the parents the default mode."""
    if not os.path.isdir(path):
        _make_private(os.path.dirname(path))
        try:
            os.mkdir(path, 0o700)
        except FileExistsError:
            if not os.path.isdir(path):
                raise NotADirectoryError(errno.ENOTDIR, f"{path!r} is not a directory") from None


def _is_in_memory(path: str) -> bool:
    kind = system.file_system(path)
    if kind in system.NETWORK:
        raise StoreError(
            errno.ENOTSUP,
            f"{path!r} is on a network file system ({kind}), whose locks and link counts crossdock cannot "
            "rely on. Use a directory on a local disk or in /dev/shm.",
        )
    return kind == "tmpfs"
