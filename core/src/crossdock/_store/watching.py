"""Sleeping until a name or an id appears. Writers do nothing for this, so none can fail to."""

from __future__ import annotations

import contextlib
import math
import os
import select
import threading
import time
import weakref
from collections.abc import Callable
from typing import TypeVar

from crossdock._store import system

T = TypeVar("T")

_EVENTS = 0x80 | 0x100 | 0x400  # IN_MOVED_TO, IN_CREATE and IN_DELETE_SELF
_ONCE = 0x80000000  # IN_ONESHOT, so that no events pile up while nobody waits
_LONGEST_SLEEP = 1.0  # seconds; the watch is lost without an event if the store's directory is moved
_LONGEST_PAUSE = 0.05  # between looks, without inotify


class _Inotify:
    def __init__(self) -> None:
        self.process = os.getpid()
        self.descriptor = system.libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK)
        if self.descriptor >= 0:  # a user may have only so many, usually 128
            weakref.finalize(self, os.close, self.descriptor)

    def watch(self, folder: str) -> bool:
        with contextlib.suppress(OSError):
            os.read(self.descriptor, 1 << 16)  # the events of the last watch
        return bool(system.libc.inotify_add_watch(self.descriptor, os.fsencode(folder), _EVENTS | _ONCE) >= 0)

    def sleep(self, seconds: float) -> None:
        poll = select.poll()
        poll.register(self.descriptor, select.POLLIN)
        poll.poll(seconds * 1000)


class Watch(threading.local):
    """Closing an inotify instance takes milliseconds, so each thread keeps its own while this lives."""

    _inotify: _Inotify | None = None

    def until(self, look: Callable[[], T | None], folder: str, timeout: float | None) -> T | None:
        """What `look()` finds within `timeout` seconds. It looks again at each new entry in `folder`."""
        deadline, pause = time.monotonic() + (math.inf if timeout is None else timeout), 0.001
        while True:
            if system.LINUX and (self._inotify is None or self._inotify.process != os.getpid()):
                self._inotify = _Inotify()
            inotify = self._inotify if self._inotify and self._inotify.watch(folder) else None
            if (found := look()) is not None or (left := deadline - time.monotonic()) <= 0:
                return found
            if inotify is not None:
                inotify.sleep(min(left, _LONGEST_SLEEP))
            else:
                time.sleep(min(left, pause := min(pause * 1.5, _LONGEST_PAUSE)))
