"""Threads that work for a loop while it does something else."""

from __future__ import annotations

import _thread
import contextlib
import os
import queue
import sys
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from crossdock_tables._codings.threads import cores

R = TypeVar("R")

_HELPERS = 2  # so that a shuffle holds up no gather


class Helpers:
    """Threads that make calls for a generator, and end with its `with` block.

    A Ctrl-C inside `Thread.start` or a ThreadPoolExecutor can be lost, or leave a lock held, and a forked
    child would wait for their results for ever. Each call of `_thread` and of a SimpleQueue is atomic.
    Nor does the interpreter wait for these threads, as it would for ever if a generator is open at exit.
    """

    def __init__(self, *, in_worker: bool) -> None:
        self._in_worker, self._process = in_worker, os.getpid()
        self._calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._ends: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._threads: list[int] = []
        self.are_dismissed = False
        """For a long call to look at, so that the end of the block need not wait for it."""

    def __enter__(self) -> Helpers:
        return self

    @property
    def can_overlap(self) -> bool:
        """Whether computing ahead pays. A loader's worker is ahead of the loop already."""
        return not self._in_worker and cores() > 1

    @property
    def _are_gone(self) -> bool:
        return os.getpid() != self._process or sys.is_finalizing()

    def start(self, call: Callable[[], R]) -> Callable[[], R | None]:
        """Returns what waits, once, for the result. That is None if the call failed or had no thread."""
        if len(self._threads) < _HELPERS and not self._are_gone:
            alarm = weakref.ref(self, self._calls.put)  # ends the thread if a Ctrl-C cuts __exit__ short
            with contextlib.suppress(RuntimeError):  # no more threads
                self._threads.append(_thread.start_new_thread(_serve, (self._calls, self._ends, alarm)))
        if self._are_gone or not self._threads:
            return lambda: None
        result: queue.SimpleQueue[R | None] = queue.SimpleQueue()
        self._calls.put((call, result))
        return lambda: None if self._are_gone else result.get()

    def __exit__(self, *_error: object) -> None:
        self.are_dismissed = True
        if not self._threads or self._are_gone:
            return
        with contextlib.suppress(queue.Empty):  # the calls that have not begun are dropped
            while True:
                self._calls.get_nowait()
        self._calls.put(None)
        # The cycle collector can close a generator on any thread, also on one of these.
        if _thread.get_ident() not in self._threads:
            for _ in self._threads:
                self._ends.get()


def _serve(calls: queue.SimpleQueue[Any], ends: queue.SimpleQueue[None], _alarm: object) -> None:
    while isinstance(job := calls.get(), tuple):
        _answer(*job)
        del job
    calls.put(None)  # for the next thread
    ends.put(None)


def _answer(call: Callable[[], R], result: queue.SimpleQueue[R | None]) -> None:
    try:
        result.put(call())
    except BaseException:
        result.put(None)
