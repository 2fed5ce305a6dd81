"""Working on several columns at once. numpy and Arrow give up the GIL for long ones."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from crossdock_tables._frames.columns.table import Table

T = TypeVar("T")
R = TypeVar("R")

_LEAST_ROWS = 200_000
_MOST_THREADS = 4  # each holds a few copies of a column


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_each(function: Callable[[T], R], items: Sequence[T], table: Table) -> list[R]:
    """The results in order, or the error of the first item that has one."""
    threads = min(cores(), _MOST_THREADS, len(items)) if table.rows >= _LEAST_ROWS else 1
    # Once the main thread has ended, a pool takes no work.
    if threads < 2 or not threading.main_thread().is_alive():
        return list(map(function, items))
    with ThreadPoolExecutor(threads, "crossdock-columns") as pool:
        return list(pool.map(function, items))
