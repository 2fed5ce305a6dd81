"""Letting the threads of tf.data come to rest before the interpreter ends.

Python stops a thread that is inside a generator at that moment, and the iterator that was left open then
waits for it for ever. TensorFlow cannot be asked what it is fetching, but its buffers fill up soon.
"""

from __future__ import annotations

import atexit
import math
import os
import time
from collections.abc import Iterator
from typing import TypeVar

T = TypeVar("T")

_QUIET = 0.25  # seconds without a call, after which the buffers are taken to be full
_LONGEST_WAIT = 10  # a daemon thread may read for ever, and a stream may wait for its writer

_resting_since: dict[object, float] = {}  # by open pass, and under None for the last that has ended
os.register_at_fork(after_in_child=_resting_since.clear)


def awaited_at_exit(items: Iterator[T]) -> Iterator[T]:
    key = object()
    try:
        _resting_since[key] = math.inf
        for item in items:
            _resting_since[key] = time.monotonic()
            yield item
            _resting_since[key] = math.inf
    finally:
        _resting_since[None] = time.monotonic()
        _resting_since.pop(key, None)


@atexit.register
def _wait_for_rest() -> None:
    began = time.monotonic()  # a thread may just have been woken, so the quiet counts from here at most
    while times := list(_resting_since.values()):
        if time.monotonic() >= min(max(began, *times) + _QUIET, began + _LONGEST_WAIT):
            return
        time.sleep(_QUIET / 10)
