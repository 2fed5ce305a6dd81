"""One line on standard error while long work runs. Only a terminal or a notebook shows it."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

DELAY = 1.0  # seconds before anything is shown
_PAUSE = 0.1  # seconds between two updates


class Line:
    def __init__(self, title: str) -> None:
        self.title = title
        self._due, self._width, self._lock = time.monotonic() + DELAY, 0, threading.Lock()

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def show(self, detail: str = "") -> None:
        if self.is_due() and _is_watched():
            with self._lock:
                text = f"crossdock: {self.title}{detail}"
                self._due, self._width = time.monotonic() + _PAUSE, max(self._width, len(text))
                _write(text.ljust(self._width))

    def clear(self) -> None:
        if self._width:
            _write(" " * self._width + "\r")


_line: ContextVar[Line | None] = ContextVar("crossdock_progress", default=None)


@contextlib.contextmanager
def shown(title: str) -> Iterator[Line]:
    """The counters that are made in this block show under `title`."""
    token = _line.set(line := Line(title))
    try:
        yield line
    finally:
        _line.reset(token)
        line.clear()


def counter(step: str, total: int) -> Callable[[int], None]:
    """A function that any thread calls with each amount that it has done. Silent outside `shown`."""
    line, done = _line.get(), 0

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        if line is not None and line.is_due():
            line.show(f": {step}, {min(done / total, 1):.0%}")

    return advance


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    with contextlib.suppress(AttributeError, ValueError):  # it may be None, or closed
        return in_notebook or sys.stderr.isatty()
    return False


def _write(text: str) -> None:
    with contextlib.suppress(OSError):  # the work goes on when its terminal has gone
        print("\r" + text, end="", file=sys.stderr, flush=True)
