"""Threads that work for a loop while it does something else."""

from __future__ import annotations

import _thread
import contextlib
import os
import queue
import sys
from collections.abc import Callable


class Background:
    """Makes calls for a generator, each on a thread, and waits for them at the end of its `with` block.

    The calls are optional: whatever one did not do, the loop does itself, and so it also raises the errors.

    A Ctrl-C inside `Thread.start` or a ThreadPoolExecutor can be lost, or leave a lock held, and a forked
    child would wait for their results for ever. Each call of `_thread` and of a SimpleQueue is atomic.
    """

    def __init__(self) -> None:
        self._process = os.getpid()
        self._ends: list[tuple[int, queue.SimpleQueue[None]]] = []
        self.is_over = False
        """For a long call to look at, so that the end of the block need not wait for it."""

    def __enter__(self) -> Background:
        return self

    @property
    def _has_threads(self) -> bool:
        return os.getpid() == self._process and not sys.is_finalizing()

    def start(self, call: Callable[[], None]) -> None:
        end: queue.SimpleQueue[None] = queue.SimpleQueue()
        if self._has_threads:
            with contextlib.suppress(RuntimeError):  # no more threads
                self._ends.append((_thread.start_new_thread(_run, ([call], end)), end))

    def __exit__(self, *_error: object) -> None:
        self.is_over = True
        for thread, end in self._ends if self._has_threads else ():
            if thread != _thread.get_ident():  # the cycle collector can close a generator on any thread
                end.get()


def _run(calls: list[Callable[[], None]], end: queue.SimpleQueue[None]) -> None:
    with contextlib.suppress(BaseException):
        calls.pop()()  # so that the thread holds none of its arrays once it has reported its end
    end.put(None)
