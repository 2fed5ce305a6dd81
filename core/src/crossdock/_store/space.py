"""Finding room for a new file: sweeping, evicting, spilling, or saying how much is missing."""

from __future__ import annotations

import errno
import itertools
import os
import warnings
from collections.abc import Callable, Iterator
from typing import TypeVar

from crossdock._errors import StoreError, StoreFull
from crossdock._store import lifetime, mutex, pool, system
from crossdock._store.directory import Directory, Place
from crossdock._store.header import SMALL
from crossdock._store.ledger import Ledger
from crossdock._store.mapping import whole_pages

T = TypeVar("T")

_warned_of_spill: set[str] = set()

# A search for room looks at every unlisted object, such as each chunk of a stream. Where a put can spill
# instead, the puts since the last search have to pay for it first, or many would take quadratic time.
_unpaid: dict[str, int] = {}  # by store: the entries that this process has looked at
_ENTRIES_PER_PUT = 32
_BYTES_PER_ENTRY = 16 << 10


def with_room(
    directory: Directory,
    size: int,
    attempt: Callable[[Place], T],
    *,
    optional: bool = False,
    ask_first: bool = True,
) -> T:
    """Run `attempt(place)`, which writes `size` bytes, in the first place that has room for them.

    An `optional` file displaces no others. Without `ask_first`, the first attempt has its room at home.
    """
    if directory.path in _unpaid:
        _unpaid[directory.path] -= _ENTRIES_PER_PUT + size // _BYTES_PER_ENTRY
    return renewing(directory, lambda: _anywhere(directory, size, attempt, optional, ask_first))


def _anywhere(
    directory: Directory, size: int, attempt: Callable[[Place], T], optional: bool, ask_first: bool
) -> T:
    postponed = _unpaid.get(directory.path, 0) > 0
    try:
        return _at_home(directory, size, attempt, optional, ask_first)
    except StoreFull as full:
        if directory.spill is None:
            raise
        try:
            return _in_spill(directory, size, attempt, full)
        except StoreFull:
            _unpaid[directory.path] = 0  # no put is refused without a search
            if not postponed:
                raise
    return _anywhere(directory, size, attempt, optional, True)


def renewing(directory: Directory, change: Callable[[], T]) -> T:
    """Run `change`, in a new directory if the store's has been removed. Its errors are explained."""
    try:
        try:
            return change()
        except FileNotFoundError:
            if not directory.is_wiped():
                raise
        directory.renew()
        return change()
    except OSError as error:
        raise unwritable(directory, error) from error.__cause__


def unwritable(directory: Directory, error: OSError) -> OSError:
    """`error`, explained if it means that the store cannot be written."""
    if isinstance(error, StoreError):
        return error
    if error.errno in system.NO_WRITE:
        return StoreError(error.errno, f"the store {directory.path!r} is read-only here: {error.strerror}.")
    if error.errno == errno.ENOENT and directory.is_wiped():
        return StoreError(error.errno, f"the store {directory.path!r} was removed while it was written to.")
    return system.explain_descriptors(error)


def _at_home(
    directory: Directory, size: int, attempt: Callable[[Place], T], optional: bool, ask_first: bool
) -> T:
    def make_room(ledger: Ledger) -> None:
        check_room(directory, ledger, size, optional=optional, on_device=True)

    def free_all(ledger: Ledger) -> None:
        for _ in _search(directory, ledger, optional):
            pass
        make_room(ledger)

    # Asking first saves writing a large file in vain. Trying again covers what others wrote meanwhile.
    for prepare in (make_room if ask_first and size > SMALL else None, free_all):
        try:
            if prepare is not None:
                mutex.change(directory, prepare)
            return attempt(directory.home)
        except StoreFull:
            raise
        except OSError as error:
            if error.errno not in system.NO_SPACE:
                raise
    raise _full(directory, size, free_bytes(directory.path), by_limit=False)


def _in_spill(directory: Directory, size: int, attempt: Callable[[Place], T], full: StoreFull) -> T:
    try:
        place = directory.spill_place()
        free = free_bytes(place.folder)
        if size > free:
            raise OSError(errno.ENOSPC, f"only {free:,} bytes are free there")
        result = attempt(place)
    except OSError as error:
        reason = str(error.strerror).rstrip(".")
        raise StoreFull(errno.ENOSPC, f"{full} Spilling to {directory.spill!r} failed: {reason}.") from error
    if directory.spill_is_default and directory.path not in _warned_of_spill:
        _warned_of_spill.add(directory.path)
        warnings.warn(
            f"the store {directory.path!r} is full, so objects go to {directory.spill!r}, which is slower. "
            "In a container, enlarge /dev/shm (docker run --shm-size).",
            RuntimeWarning,
            stacklevel=6,
        )
    return result


def check_room(
    directory: Directory, ledger: Ledger, size: int, *, optional: bool, on_device: bool = False
) -> None:
    """Under the mutex: free what can be freed until `size` bytes fit, or raise StoreFull.

    A file that is already written has its space on the device, and only the limit is left to check.
    """
    needed = whole_pages(size)
    for _ in itertools.chain([None], _search(directory, ledger, optional)):
        under_limit = needed if directory.limit is None else max(directory.limit - ledger.used, 0)
        free = min(under_limit, free_bytes(directory.path)) if on_device else under_limit
        if needed <= free:
            return
    raise _full(directory, size, free, by_limit=free == under_limit)


def _search(directory: Directory, ledger: Ledger, optional: bool) -> Iterator[None]:
    """Free more and more, and pause after each step."""
    pool.empty(directory, ledger)
    yield
    if optional or directory.spill is None or _unpaid.get(directory.path, 0) <= 0:
        _unpaid[directory.path] = seen = lifetime.sweep(directory, ledger)
        yield
        if not optional:
            _unpaid[directory.path] = seen + lifetime.evict_derived(directory, ledger)
            yield


def free_bytes(path: str) -> int:
    status = os.statvfs(path)
    if not status.f_blocks:  # a tmpfs without a size
        return 1 << 62
    return (status.f_bfree if os.geteuid() == 0 else status.f_bavail) * status.f_frsize


def _full(directory: Directory, size: int, free: int, *, by_limit: bool) -> StoreFull:
    status = os.statvfs(directory.path)
    if by_limit:
        bound, remedy = f"under its limit of {directory.limit:,}", "raise limit="
    elif status.f_files and status.f_favail < 4:
        bound, remedy = "on its file system, which has run out of inodes", "give the file system more inodes"
    else:
        bound, remedy = "on its file system", "enlarge the file system (docker run --shm-size for /dev/shm)"
    return StoreFull(
        errno.ENOSPC,
        f"the store {directory.path!r} is full: {whole_pages(size):,} bytes are needed and {free:,} are free "
        f"{bound}. Delete objects, {remedy}, or connect with spill=. A version that is being replaced, or "
        "is still in use, keeps its space.",
    )
