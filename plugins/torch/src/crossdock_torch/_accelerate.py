"""How far a loop is that reads a loader of Accelerate.

Such a loader reads ahead, usually on one process for all, so the dataset's own count says nothing.
"""

from __future__ import annotations

import inspect
import weakref
from typing import Any

import crossdock as cd

_PASS = ("accelerate.data_loader", "__iter__")


def iterating_loader() -> Any:
    """The loader of Accelerate whose pass is calling, or None."""
    frame = inspect.currentframe()
    while frame is not None:
        is_in_pass = (frame.f_globals.get("__name__"), frame.f_code.co_name) == _PASS
        if is_in_pass and hasattr(loader := frame.f_locals["self"], "iteration"):
            return loader
        frame = frame.f_back
    return None


def _processes(loader: Any) -> int:
    return int(getattr(getattr(loader, "state", loader.dataset), "num_processes", 1))


def leaves_state_to_workers(loader: Any) -> bool:
    if not (loader.use_stateful_dataloader and loader.num_workers):
        return False
    if _processes(loader) > 1:  # it starts them before it shares out, and saves what they have read ahead
        raise cd.ArgumentValueError(
            "with use_stateful_dataloader=True and workers, Accelerate would lose rows on several processes. "
            "Leave that out, and save the position by accelerator.register_for_checkpointing(batches)."
        )
    return True


class _Skipped(int):
    """Stands in for `skip_batches`. On every process, a loader compares each step's number with it."""

    loader: weakref.ref[Any]
    steps, is_last = 0, False

    def __le__(self, step: int) -> bool:
        self.steps, self.is_last = step + 1, getattr(self.loader(), "end_of_dataloader", False)
        return int(self) <= step

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class Progress:
    """Of one pass of `loader`, which begins at the state `start`."""

    def __init__(self, loader: Any, start: dict[str, Any]) -> None:
        self._start, self._iteration = start, loader.iteration
        loader.skip_batches = self._count = _Skipped(loader.skip_batches)
        self._count.loader = weakref.ref(loader)
        is_split = getattr(loader, "split_batches", False) or getattr(loader, "submesh_tp", None)
        self._step = start["batch_size"] * start["world_size"] * (loader.batch_size or 1)
        self._step *= 1 if is_split else _processes(loader)
        self.keeps_order = not loader.num_workers or loader.batch_size in (None, 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def state(self) -> dict[str, Any]:
        """After the last step it is that of the next epoch, since Accelerate fails on an empty pass."""
        steps, is_last = self._count.steps, self._count.is_last
        if (loader := iterating_loader()) is not None:  # which saves the state before it hands a step over
            steps, is_last = steps + 1, loader.end_of_dataloader
        if is_last:
            return self._at(self._start["epoch"] + 1, 0)
        return self._at(self._start["epoch"], self._start["rows"] + steps * self._step)

    def following(self, *, holds: bool) -> dict[str, Any]:
        """Where the next pass begins. A position that `holds` outlasts a look at the first step."""
        iteration = getattr(self._count.loader(), "iteration", None)
        has_ended = self._count.is_last and iteration != self._iteration
        if holds and self._count.steps <= 1 and not has_ended:
            return self._start
        return self._at(self._start["epoch"] + 1, 0)

    def _at(self, epoch: int, rows: int) -> dict[str, Any]:
        step = self._start["batch_size"] * self._start["world_size"]
        return self._start | {"epoch": epoch, "rows": rows, "batches": -(-rows // step)}
