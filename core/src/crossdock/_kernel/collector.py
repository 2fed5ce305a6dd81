"""Keeping Python's cycle collector out of bulk work.

Each of its passes walks what has been made so far, and finds nothing: Nodes and JSON have no cycles.
"""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Iterator

_MANY = 200  # parts. Fewer hardly start a pass
_UNPAUSED = contextlib.nullcontext()
_pauses: set[object] = set()


def paused_for(parts: int) -> contextlib.AbstractContextManager[None]:
    """A block that makes this many Nodes, arrays or columns."""
    return _paused() if parts >= _MANY and gc.isenabled() else _UNPAUSED


@contextlib.contextmanager
def _paused() -> Iterator[None]:
    _pauses.add(pause := object())
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
        _pauses.discard(pause)


def _resume_in_child() -> None:
    """The thread that would end the pause may not exist there."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
