"""Files of deleted objects, kept so that a put need not wait for new pages. All of it runs under the mutex.

They stay retired objects, linked as if derived from an owner that does not exist. So they count against the
limit, their last reader leaves them be, and any repair or search for room frees them, in every release.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal

from crossdock._errors import ArgumentValueError
from crossdock._store import header, lifetime, system
from crossdock._store.directory import Directory, digest, ids_in, parse_size
from crossdock._store.ledger import Ledger
from crossdock._store.mapping import HUGE_PAGE

OWNER = "o" + "0" * 32
_MOST_FILES = 64  # every put and delete looks at each


def checked_size(pool: object) -> int:
    """The bytes that `pool=` stands for."""
    size = 0 if pool is False else parse_size(pool, "pool") or 0
    if 0 < size < HUGE_PAGE:
        raise ArgumentValueError(
            f"pool={pool!r} could keep nothing, since only files of 2 MiB or more are reused. "
            "Give a size such as '1GiB'."
        )
    return size


def is_for(directory: Directory, size: int) -> bool:
    return HUGE_PAGE <= size <= directory.pool and system.LINUX and directory.home.in_memory


def keep(directory: Directory, ledger: Ledger, object_id: str) -> None:
    """Add a retired object, unless it has a parent or would keep other objects."""
    if not directory.pool or os.path.exists(f"{directory.kids}/{object_id}"):
        return
    path, folder = f"{directory.retired}/{object_id}", f"{directory.kids}/{OWNER}"
    with contextlib.suppress(OSError):  # links take inodes, and a delete must work without any
        status = os.lstat(path)
        if is_for(directory, total := lifetime.charge(status)) and status.st_nlink == 1:
            for count, (earlier, kept) in enumerate(_newest_first(directory), 2):
                total += lifetime.charge(kept)
                if count > _MOST_FILES or total > directory.pool:
                    _unlink(directory, earlier)
                    lifetime.reap(directory, ledger, earlier)
            os.makedirs(folder, 0o700, exist_ok=True)
            os.symlink(object_id, f"{folder}/{digest(object_id)}")
            os.link(path, f"{folder}/{object_id}")


def take(directory: Directory, ledger: Ledger, size: int, path: str) -> int | None:
    """Move the free file nearest in size to `path`. Returns its descriptor, with a shared lock."""
    for object_id, status in sorted(_newest_first(directory), key=lambda file: abs(file[1].st_size - size)):
        retired = f"{directory.retired}/{object_id}"
        if status.st_nlink != 2 or not size / 2 <= status.st_size <= size * 2:
            continue
        descriptor = system.open_descriptor(retired, os.O_RDWR)
        try:
            if system.try_lock(descriptor, fcntl.LOCK_EX):
                _unlink(directory, object_id)
                os.rename(retired, path)
                ledger.used -= lifetime.charge(status)
                for derived in lifetime.unlink_children(directory, object_id):
                    lifetime.reap(directory, ledger, derived)
                if _is_only_opener(descriptor):
                    os.pwrite(descriptor, bytes(header.SIZE), 0)  # for a reader whose open is under way
                    fcntl.flock(descriptor, fcntl.LOCK_SH)
                    return descriptor
                os.unlink(path)
        except BaseException:
            system.close_descriptor(descriptor)
            raise
        system.close_descriptor(descriptor)
    return None


def empty(directory: Directory, ledger: Ledger) -> None:
    """Those that are still held go with their last holder."""
    for object_id in lifetime.unlink_children(directory, OWNER):
        lifetime.reap(directory, ledger, object_id)


def _is_only_opener(descriptor: int) -> bool:
    """A lease is granted only if nobody else has the file open or mapped, with a lock or without."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease sends SIGIO, which is fatal
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    except OSError:
        return False
    fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return True


def _newest_first(directory: Directory) -> list[tuple[str, os.stat_result]]:
    folder = f"{directory.kids}/{OWNER}"
    files = [(str(object_id), os.lstat(f"{folder}/{object_id}")) for object_id in ids_in(folder)]
    return sorted(files, key=lambda file: -file[1].st_ctime_ns)


def _unlink(directory: Directory, object_id: str) -> None:
    for link in (digest(object_id), object_id):
        system.remove(f"{directory.kids}/{OWNER}/{link}")
