"""Sharing the pieces of a large file among threads."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable

from crossdock._store import system
from crossdock._store.mapping import HUGE_PAGE

_MOST_THREADS = 8  # more than this do not add memory bandwidth
_PIECES_PER_THREAD = 4  # with fewer, a second thread costs what it saves


def threads_for(size: int) -> int:
    cores = len(os.sched_getaffinity(0)) if system.LINUX else 1
    return max(1, min(cores, _MOST_THREADS, -(-size // HUGE_PAGE) // _PIECES_PER_THREAD))


def for_each_piece(size: int, work: Callable[[int], None], *, step: int = HUGE_PAGE) -> None:
    """Run `work(offset)` for every `step` bytes, on this thread and others. None outlives the call."""
    starts = range(0, size, step)
    count = min(threads_for(size), len(starts))
    pending = iter(starts)
    failures: list[BaseException] = []
    # Each helper holds its lock while it works. Unlike Thread.join, waiting for a lock can be
    # interrupted and taken up again, and the descriptor must not be closed under a helper.
    busy = [threading.RLock() for _ in range(count - 1)]

    def run() -> None:
        for start in pending:
            if failures:
                return
            work(start)

    def assist(lock: threading.RLock) -> None:
        with lock:
            try:
                run()
            except BaseException as error:
                failures.append(error)

    try:
        for lock in busy:
            try:
                threading.Thread(target=assist, args=(lock,), name="crossdock-put").start()
            except RuntimeError:  # no more threads, as at interpreter exit: this one does the rest
                break
        run()
    except BaseException as error:
        failures.append(error)
    while busy:
        try:
            with busy[-1]:
                pass
            busy.pop()
        except BaseException as error:
            failures.insert(0, error)
    if failures:
        try:
            raise failures[0]
        finally:
            # A helper that starts late must still see a failure, but not one that refers to this frame.
            failures[:] = [InterruptedError()]
