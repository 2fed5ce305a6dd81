"""The order for one batch."""

from __future__ import annotations

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from crossdock_loader._buffers import Array

PATIENCE = 2.0  # seconds that an epoch's end waits for a sample, which then finishes in the background
CLOSED = "the loader was closed during this epoch. Iterate over it again for a new one."


@dataclass(eq=False, slots=True)
class Task:
    seed: int
    epoch: int
    indices: Array
    draws: Array | None = None  # how often each has come before in the epoch, if any may have
    cancelled: bool = False
    fetching: Future[Any] | None = None  # the samples of an async source

    def cancel(self) -> None:
        self.cancelled = True
        if self.fetching is not None:
            self.fetching.cancel()
