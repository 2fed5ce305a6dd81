"""Saves that go on after `save` has returned. Someone is told of each failure: at the latest, the exit."""

from __future__ import annotations

import concurrent.futures
import contextlib
import ctypes
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from typing import Any

from crossdock._store import system

_THREAD = "crossdock-save"
_MOST_AT_ONCE = 4  # each has a copy of its value, and a loop may be faster than the disk


class _Save(concurrent.futures.Future[None]):
    def __init__(self, path: str) -> None:
        super().__init__()
        self.path = path
        self.set_running_or_notify_cancel()

    def result(self, timeout: float | None = None) -> None:
        self.exception(timeout)
        super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        error = super().exception(timeout)
        _open.discard(self)
        return error


_open: set[_Save] = set()  # those that run, or have an error that nobody has asked for
os.register_at_fork(after_in_child=_open.clear)


def wait_for(path: str) -> list[_Save]:
    """Returns the saves to `path` that may have failed."""
    saves = [save for save in _open.copy() if save.path == os.path.realpath(path)]
    concurrent.futures.wait(saves)
    return saves


def settle(path: str) -> None:
    """Wait for the earlier saves to `path`, and raise the error of one that failed."""
    for save in wait_for(path):
        if save in _open and (error := save.exception()):
            error.add_note(f"This error is from an earlier save to {path!r}. The present one was not begun.")
            raise error


def start(path: str, prepare: Callable[[], Callable[[], None]]) -> concurrent.futures.Future[None]:
    """`prepare()` runs here once there is room, and the function that it returns runs on a thread."""
    while len(running := [save for save in _open.copy() if not save.done()]) >= _MOST_AT_ONCE:
        concurrent.futures.wait(running, return_when=concurrent.futures.FIRST_COMPLETED)
    pending, save = [prepare()], _Save(os.path.realpath(path))

    def work() -> None:
        _open.add(save)
        begun.set()
        try:
            pending.pop()()
        except BaseException as error:
            _let_go_of_the_copy(error)
            save.set_exception(error)
        else:
            save.set_result(None)
            _open.discard(save)

    begun = threading.Event()
    if _is_ending:
        work()
        _report([save])
    else:
        threading.Thread(target=work, name=_THREAD, daemon=True).start()
        begun.wait()
    return save


def _let_go_of_the_copy(error: BaseException | None) -> None:
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _at_exit() -> None:
    global _is_ending
    _is_ending = True
    with contextlib.suppress(KeyboardInterrupt):
        for thread in threading.enumerate():
            if thread.name == _THREAD:  # which also runs the callbacks of its Future
                thread.join()
    _report(_open.copy())


def _report(saves: Iterable[_Save]) -> None:
    errors = {save: save.exception() if save.done() else KeyboardInterrupt() for save in saves}
    for save, error in errors.items():
        if error is not None:
            print(f"crossdock: the save to {save.path!r} has failed:", file=sys.stderr)
            traceback.print_exception(error)
    if any(error is not None for error in errors.values()):
        _fail_the_process()


def _fail_the_process() -> None:
    """Python has chosen its exit status by now."""
    import multiprocessing

    if multiprocessing.parent_process() is not None:
        raise SystemExit(1)  # such a child runs no handler of the C library, and passes this on
    system.libc.__cxa_atexit(system.libc._exit, ctypes.c_void_p(1), None)  # after all of Python's own


try:
    # As in concurrent.futures: a child of multiprocessing may skip `atexit`, but never this.
    _threading: Any = threading
    _threading._register_atexit(_at_exit)
    _is_ending = False
except RuntimeError:
    _is_ending = True
