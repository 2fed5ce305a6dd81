"""Showing an error with the user's own frames alone. The error keeps them all, so a debugger has them."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from crossdock._kernel.discovery import FIRST_PARTY

_OURS = {"crossdock", *(f"crossdock_{name}" for name in FIRST_PARTY)}


def shorten_in_scripts(cls: type[BaseException]) -> None:
    """From now on, for errors of `cls`. A hook of the program's own, such as an error tracker, gets all."""
    if sys.excepthook is sys.__excepthook__ and not sys.flags.dev_mode:
        sys.excepthook = functools.partial(_print, cls)


def _print(cls: type[BaseException], kind: type[BaseException], error: BaseException, trace: Any) -> None:
    if not isinstance(error, cls):
        return sys.__excepthook__(kind, error, trace)
    with _without_our_frames(error):
        return sys.__excepthook__(kind, error, error.__traceback__)


def for_ipython(error: BaseException) -> Any:
    """The lines of its traceback. Under `%xmode verbose` they have every frame."""
    formatter = sys.modules["IPython"].get_ipython().InteractiveTB
    with contextlib.nullcontext() if formatter.mode == "Verbose" else _without_our_frames(error):
        return formatter.structured_traceback(type(error), error, error.__traceback__)


@contextlib.contextmanager
def _without_our_frames(error: BaseException) -> Iterator[None]:
    whole: dict[BaseException, TracebackType | None] = {}
    link: BaseException | None = error
    while link is not None and link not in whole:
        whole[link], link = link.__traceback__, link.__cause__ or link.__context__
    try:
        for each, trace in whole.items():
            each.__traceback__ = _of_others(trace)
        yield
    finally:
        for each, trace in whole.items():
            each.__traceback__ = trace


def _of_others(trace: TracebackType | None) -> TracebackType | None:
    """What the standard library does for us, as in a `with` block or a thread, counts as ours."""
    kept, is_ours = [], False
    while trace is not None:
        package = str(trace.tb_frame.f_globals.get("__name__")).partition(".")[0]
        is_ours = (
            package in _OURS or package == "contextlib" or (is_ours and package in sys.stdlib_module_names)
        )
        if not is_ours:
            kept.append(trace)
        trace = trace.tb_next
    for each in reversed(kept):
        trace = TracebackType(trace, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return trace
