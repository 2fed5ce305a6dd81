"""Trainers that share rows out or read ahead without saying so. Only the call stack shows them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any


def _callers(*modules: str) -> Iterator[Any]:
    """The objects of these modules whose methods are running. A forked worker has its parent's stack."""
    frame: FrameType | None = sys._getframe() if any(name in sys.modules for name in modules) else None
    while frame is not None:
        if frame.f_globals.get("__name__") in modules and "self" in frame.f_locals:
            yield frame.f_locals["self"]
        frame = frame.f_back


def accelerate_processes() -> int:
    """Among how many the calling loader of Accelerate shares out what it reads. 0 if none is calling."""
    callers = _callers("accelerate.data_loader")
    return max((getattr(getattr(each, "state", each), "num_processes", 1) for each in callers), default=0)


def is_lightning_calling() -> bool:
    """It reads a batch ahead where there is no length, and does so before it announces its first epoch."""
    packages = ("lightning.pytorch", "pytorch_lightning")
    return any(True for _ in _callers(*(f"{name}.utilities.combined_loader" for name in packages)))
