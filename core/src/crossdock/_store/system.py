"""What differs between operating systems, and descriptors that survive a fork unharmed."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import functools
import os
import resource
import sys
import threading
import time
import warnings

from crossdock._errors import StoreError

# When false, no Linux-only call is made.
LINUX = sys.platform == "linux"

NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
NO_WRITE = (errno.EROFS, errno.EACCES, errno.EPERM)

PATIENCE = 10.0  # seconds of waiting for a lock before a warning

NETWORK = {
    *("9p", "afs", "beegfs", "ceph", "cifs", "glusterfs", "gpfs", "lustre", "nfs", "nfs4", "panfs", "smb3"),
    *("smbfs", "wekafs", "fuse.blobfuse2", "fuse.ceph-fuse", "fuse.gcsfuse", "fuse.glusterfs"),
    *("fuse.juicefs", "fuse.rclone", "fuse.s3fs", "fuse.sshfs"),
}
MOUNT_TABLE = "/proc/self/mountinfo"

# tmpfs, ramfs, ext2 to ext4, XFS, Btrfs, F2FS and ZFS, as statfs numbers them.
_MAP_THEIR_OWN_FILES = {0x01021994, 0x858458F6, 0xEF53, 0x58465342, 0x9123683E, 0xF2F52010, 0x2FC12FC1}
_StatFS = ctypes.c_ulong * 32  # room for a struct statfs, which starts with that number
_SYNC_FILE_RANGE_WRITE = 2

libc = ctypes.CDLL(None, use_errno=True)


def file_system(path: str) -> str:
    """The type of the file system that holds `path`, or "" where it cannot be known."""
    if not LINUX:
        return ""
    device = os.stat(path).st_dev
    wanted = f"{os.major(device)}:{os.minor(device)}"
    try:
        with open(MOUNT_TABLE, errors="replace") as table:
            for line in table:
                mount, _, source = line.partition(" - ")
                if mount.split()[2] == wanted:
                    return source.split()[0]
    except OSError:
        pass
    return ""


def mapping_keeps_lock(descriptor: int) -> bool:
    """Whether a mapping of this file keeps its `flock` once the descriptor is closed.

    A stacked file system, such as overlayfs, locks its own file but maps the one beneath.
    """
    status = _StatFS()
    return LINUX and libc.fstatfs(descriptor, status) == 0 and status[0] in _MAP_THEIR_OWN_FILES


@functools.cache
def boot_id() -> str:
    """Text that changes whenever the machine starts, or "" where there is none."""
    if not LINUX:
        return ""
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read().strip().replace("-", "")[:12]
    except OSError:
        return ""


# A forked child inherits the descriptors of threads that do not exist in it, and with them their locks
# and unnamed files. So each is recorded with its thread, and the child closes those of the others.
_threads_by_descriptor: dict[int, int | None] = {}
_no_fork = threading.RLock()


def open_descriptor(path: str, flags: int, *, inherit: bool = True, mode: int = 0o600) -> int:
    """Without `inherit`, not even a child that this very thread forks keeps the file open."""
    with _no_fork:
        try:
            descriptor = os.open(path, flags, mode)
        except OSError as error:
            raise explain_descriptors(error) from None
        _threads_by_descriptor[descriptor] = threading.get_ident() if inherit else None
    return descriptor


def keep_descriptor(descriptor: int) -> int:
    """A copy that stays open for long. The soft limit grows with these, so the program keeps its share."""
    try:
        copy = os.dup(descriptor)
    except OSError as error:
        raise explain_descriptors(error) from None
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < 2 * copy and soft != hard:  # it has the lowest free number, so it counts the open ones
        for wanted in (2 * soft, soft + 16):
            with contextlib.suppress(ValueError):  # macOS has a ceiling that is lower than its hard limit
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
                break
    return copy


def explain_descriptors(error: OSError) -> OSError:
    """`error`, explained if it means that the process can open no more files."""
    if error.errno != errno.EMFILE:
        return error
    return StoreError(
        errno.EMFILE,
        "this process has too many open files. On overlayfs, and on systems other than Linux, each object "
        "that it holds keeps one open. Let go of some values, raise ulimit -n, or keep the store and its "
        "spill directory on a volume.",
    )


def close_descriptor(descriptor: int) -> None:
    with _no_fork:
        _threads_by_descriptor.pop(descriptor, None)
        os.close(descriptor)


def _close_those_of_other_threads() -> None:
    for descriptor, thread in list(_threads_by_descriptor.items()):
        if thread is None:  # the child may yet return to the code that closes this number
            blank = os.open(os.devnull, os.O_RDONLY)
            os.dup2(blank, descriptor, inheritable=False)
            os.close(blank)
        elif thread != threading.get_ident():
            close_descriptor(descriptor)
    _no_fork.release()


os.register_at_fork(
    before=_no_fork.acquire, after_in_parent=_no_fork.release, after_in_child=_close_those_of_other_threads
)


def try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def lock_within(descriptor: int, mode: int, seconds: float) -> bool:
    deadline, pause = time.monotonic() + seconds, 20e-6
    while not (locked := try_lock(descriptor, mode)) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 2e-3)
    return locked


def lock(descriptor: int, mode: int, path: str) -> None:
    """Wait for a lock that is normally held for a moment, and say so if it is not."""
    if not lock_within(descriptor, mode, PATIENCE):
        warnings.warn(
            f"crossdock is still waiting for the lock on {path!r}. A process that holds it may be "
            "suspended (Ctrl-Z, a debugger): resume or end that process.",
            RuntimeWarning,
            stacklevel=2,
        )
        fcntl.flock(descriptor, mode)


def start_writeback(descriptor: int, start: int, nbytes: int) -> None:
    """Have the disk work while the rest of a file is written. The `fsync` that follows reports errors."""
    if LINUX:
        libc.sync_file_range(
            descriptor, ctypes.c_int64(start), ctypes.c_int64(nbytes), _SYNC_FILE_RANGE_WRITE
        )


def sync(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache, which may also write it out of order."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):  # not every file system has it
                raise
    os.fsync(descriptor)


def sync_directory(path: str) -> None:
    descriptor = open_descriptor(path, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        close_descriptor(descriptor)


def remove(path: str) -> None:
    try:  # noqa: SIM105 (contextlib may be gone when a mapping is released at exit)
        os.unlink(path)
    except FileNotFoundError:
        pass
