"""Pausing OpenCV's own threads, which only spin and compete while the loader's are at work."""

from __future__ import annotations

import sys
from collections.abc import Callable

_pauses: list[object] = []
_threads_before = [0]


def pause_threads() -> Callable[[], None]:
    """Returns the function that ends this pause. OpenCV is left alone unless it is imported already."""
    cv2 = sys.modules.get("cv2")
    if cv2 is None or not hasattr(cv2, "setNumThreads"):
        return lambda: None
    _pauses.append(pause := object())
    if _pauses[0] is pause:
        _threads_before[0] = cv2.getNumThreads()
        cv2.setNumThreads(1)

    def resume() -> None:
        _pauses.remove(pause)
        if not _pauses and cv2.getNumThreads() == 1:
            cv2.setNumThreads(_threads_before[0])

    return resume
