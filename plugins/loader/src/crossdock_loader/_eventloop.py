"""The one event loop of this process on which async sources run.

It is the same for all loaders and epochs, because a client session works only on the loop that made it.
Its thread runs only while an epoch needs it.
"""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from crossdock_loader._task import PATIENCE


class _Executor(ThreadPoolExecutor):
    """A pool takes no work once the main thread has ended, while another thread may still be training."""

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        with contextlib.suppress(RuntimeError):
            return super().submit(work, *arguments, **options)
        future: Future[Any] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(*arguments, **options))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(None, run, "crossdock-loader-async", daemon=True).start()
        return future


class _EventLoop:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._users = 0
        self.thread: threading.Thread | None = None

    def acquire(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            self._users += 1
            self._loop = self._loop or asyncio.new_event_loop()
            if self._users == 1:
                arguments = self._loop, self.thread
                self.thread = threading.Thread(None, _run, "crossdock-loader-async", arguments, daemon=True)
                self.thread.start()
            return self._loop

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._loop is not None and self.thread is not None:
                self._loop.call_soon_threadsafe(self._loop.stop)
                self.thread.join(PATIENCE)

    def close(self) -> None:
        if self._loop is not None and not self._users and not self._loop.is_running():
            self._loop.close()


def _run(loop: asyncio.AbstractEventLoop, previous: threading.Thread | None) -> None:
    if previous is not None:
        previous.join()
    with _Executor(thread_name_prefix="crossdock-loader-async") as executor:
        loop.set_default_executor(executor)  # so that the threads of asyncio.to_thread end too
        loop.run_forever()


# A forked child gets a new one. Closing the inherited one would unregister its parent's descriptors.
_loops = [_EventLoop()]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _loops.append(_EventLoop()))
atexit.register(lambda: event_loop().close())


def event_loop() -> _EventLoop:
    return _loops[-1]
