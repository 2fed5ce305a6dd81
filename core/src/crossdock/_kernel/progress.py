"""A bar from tqdm while long work runs. Only a terminal or a notebook shows it."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

__all__ = ["counter", "shown"]

DELAY = 1.0  # seconds before anything is shown


class _Work:
    """tqdm takes longer to import than most work does, so the bar is made only once it is due."""

    def __init__(self, title: str) -> None:
        self._title, self._due, self._lock = title, time.monotonic() + DELAY, threading.Lock()
        self._step: object = None
        self._bar: Any = None

    def show(self, step: object, text: str, done: int, total: int) -> None:
        if time.monotonic() < self._due:
            return
        with self._lock:
            if step is not self._step:
                self.close()
                self._step, self._bar = step, _bar(f"{self._title}: {text}", done, total)
            if self._bar is not None:
                self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


_work: ContextVar[_Work | None] = ContextVar("crossdock_progress", default=None)


@contextlib.contextmanager
def shown(title: str) -> Iterator[None]:
    """The counters that are made in this block show under `title`."""
    token = _work.set(work := _Work(title))
    try:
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


def _bar(text: str, done: int, total: int) -> Any:
    """A notebook paints all of standard error red, so there the bar goes to standard output."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    if sys.stderr is None or importlib.util.find_spec("tqdm") is None:  # the core alone does not bring it
        return None
    with warnings.catch_warnings(action="ignore"):  # that a notebook without widgets gets text
        from tqdm.auto import tqdm

    file, disable = (sys.stdout, False) if in_notebook else (sys.stderr, None)
    form = "crossdock: {l_bar}{bar}| {remaining}"
    return tqdm(
        desc=text, initial=done, total=total, file=file, disable=disable, leave=False, bar_format=form
    )
