"""The one lock under which a store changes."""

from __future__ import annotations

import errno
import fcntl
import os
import threading
from collections.abc import Callable
from typing import TypeVar

from crossdock._errors import ObjectNotFound, StoreError, StoreFull
from crossdock._store import lifetime, system
from crossdock._store.directory import Directory
from crossdock._store.ledger import Ledger
from crossdock._store.repair import repair

T = TypeVar("T")

_SHORT_WAIT = 0.5  # seconds for which a reader waits; a release then leaves its object to the next sweep


class _Thread(threading.local):
    """The collector or a signal handler can run code on a thread that is inside the mutex."""

    def __init__(self) -> None:
        self.inside = False
        self.released: list[tuple[Directory, str]] = []


_thread = _Thread()


def change(directory: Directory, work: Callable[[Ledger], T], *, wait: float | None = None) -> T:
    """Run `work` with the store to itself. Whatever cuts it short, the next holder repairs."""
    if _thread.inside:
        raise StoreError(
            errno.EDEADLK,
            "a signal handler or finalizer cannot change a store while its thread is in the middle of a "
            "change. Set a flag there, and put from the main program.",
        )
    # Opened afresh each time: threads and forks that shared a descriptor would share its lock.
    descriptor = system.open_descriptor(directory.ledger, os.O_RDWR | os.O_CREAT)
    try:
        _thread.inside = True
        if wait is None:
            system.lock(descriptor, fcntl.LOCK_EX, directory.ledger)
        elif not system.lock_within(descriptor, fcntl.LOCK_EX, wait):
            raise TimeoutError
        ledger = Ledger(descriptor, directory.path)
        ledger.save(dirty=True)
        if ledger.needs_repair:
            repair(directory, ledger)
        try:
            result = work(ledger)
        except (ObjectNotFound, StoreFull):  # raised only where the store is in order
            ledger.save(dirty=False)
            raise
        ledger.save(dirty=False)
        return result
    finally:
        # No Python call comes before these two lines, so Ctrl-C cannot skip them.
        _thread.inside = False
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        _leave(descriptor)


def while_unchanged(directory: Directory, look: Callable[[], T]) -> T:
    """Run `look` while no change is under way, or anyway if a writer seems suspended. Needs no writing."""
    if _thread.inside:
        return look()
    try:
        descriptor = system.open_descriptor(directory.ledger, os.O_RDONLY)
    except FileNotFoundError:
        return look()
    try:
        _thread.inside = True
        system.lock_within(descriptor, fcntl.LOCK_SH, _SHORT_WAIT)
        return look()
    finally:
        _thread.inside = False
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        _leave(descriptor)


def _leave(descriptor: int) -> None:
    system.close_descriptor(descriptor)
    while _thread.released:
        release(*_thread.released.pop())


def repair_if_needed(directory: Directory) -> None:
    """For a new connection. A store that is busy, full or read-only is left to its next writer."""
    try:
        change(directory, lambda _: None, wait=0)
    except StoreError:
        raise
    except OSError as error:
        if not isinstance(error, TimeoutError) and error.errno not in system.NO_WRITE + system.NO_SPACE:
            raise


def release(directory: Directory, object_id: str) -> None:
    """A holder has let go: free the object if it is retired and that holder was the last."""
    try:
        path = f"{directory.path}/retired/{object_id}"  # every get comes here, and `change` checks the store
        if not os.access(path, os.F_OK) or os.lstat(path).st_nlink > 1:  # most are live, and raising is slow
            return
        if _thread.inside:
            _thread.released.append((directory, object_id))
        else:
            change(directory, lambda ledger: lifetime.reap(directory, ledger, object_id), wait=_SHORT_WAIT)
    except Exception:  # it is gone, or we cannot do it now (read-only, interpreter exit): a sweep will
        return
