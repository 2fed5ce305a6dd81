"""A line from tqdm while long work runs. Only a terminal or a notebook shows it."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TextIO

from crossdock._errors import printable

__all__ = ["counter", "shown"]

DELAY = 1.0  # seconds before anything is shown
_TICK = 0.5


class _Work:
    """tqdm takes longer to import than most work does, so the bar is made only once it is due."""

    def __init__(self, title: str, file: TextIO | None, delay: float) -> None:
        self._title, self._file, self._due = title, file, time.monotonic() + delay
        self._started, self._process = time.time(), os.getpid()
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._step: object = None
        self._bar: Any = None

    def tick(self) -> None:
        """On a thread of its own, for work that counts nothing, or not for a while."""
        while not self._ended.wait(_TICK):
            self.show(self._step)

    def show(self, step: object, text: str = "", done: int | None = None, total: int = 0) -> None:
        if self._file is None or time.monotonic() < self._due or os.getpid() != self._process:
            return
        with self._lock:
            if self._ended.is_set():
                return
            if self._bar is None or (done is not None and step is not self._step):
                self._start(step, ": ".join(filter(None, ("crossdock", self._title, text))), done or 0, total)
            elif done is None or done == total:
                self._bar.n = done or self._bar.n
                self._bar.refresh()
            else:
                self._bar.update(done - self._bar.n)

    def _start(self, step: object, text: str, done: int, total: int) -> None:
        from tqdm import tqdm  # as text, since a widget leaves an error in a notebook that is opened again

        if self._bar is not None:
            self._bar.close()
        self._step, form = step, "{l_bar}{bar:20}| {remaining} left" if total else "{desc}: {elapsed}"
        self._bar = tqdm(
            None, printable(text, 100), total or None, False, self._file, initial=done, bar_format=form
        )
        if not total:
            self._bar.start_t = self._started
            self._bar.refresh()

    def close(self) -> None:
        if os.getpid() == self._process:
            with self._lock:
                self._ended.set()
                if self._bar is not None:
                    self._bar.close()


_work: ContextVar[_Work | None] = ContextVar("crossdock_progress", default=None)


@contextlib.contextmanager
def shown(title: str, *, wanted: bool | None = None) -> Iterator[None]:
    """Show `title` while this block runs, with a bar for each counter that is made in it.

    Inside another such block, the outer title stays. With `wanted` True the line shows at once, and in a
    pipe too. With False nothing shows.
    """
    file = None if wanted is False else _screen(bool(wanted))
    if wanted is None and (file is None or _work.get() is not None):
        yield
        return
    token = _work.set(work := _Work(title, file, 0 if wanted else DELAY))
    try:
        if file is not None:
            with contextlib.suppress(RuntimeError):  # no more threads, as at interpreter exit
                threading.Thread(target=work.tick, name="crossdock-progress", daemon=True).start()
        yield
    finally:
        _work.reset(token)
        work.close()


def counter(step: str, total: int) -> Callable[[int], None]:
    """A function that any thread calls with each amount that it has done. Silent outside `shown`."""
    work, done, token = _work.get(), 0, object()

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        if work is not None:
            work.show(token, step, min(done, total), total)

    return advance


def _screen(is_wanted: bool) -> TextIO | None:
    """Work in the background would draw over whatever the person is doing meanwhile."""
    if sys.stderr is None or not (is_wanted or threading.current_thread() is threading.main_thread()):
        return None
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")  # which paints standard error red
    is_watched = is_wanted or in_notebook or getattr(sys.stderr, "isatty", bool)()
    if not is_watched or importlib.util.find_spec("tqdm") is None:  # the core alone does not bring it
        return None
    return sys.stdout if in_notebook else sys.stderr
