"""Counting epochs and resuming, with and without a DataLoader's workers."""

from __future__ import annotations

import abc
import os
from collections.abc import Iterator
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info

import crossdock as cd
from crossdock_torch._pass_log import PassLog


class Passes(cd.tabular.Batches, IterableDataset[Any]):
    """Datasets that order their own rows. Each pass is the next epoch, with any number of workers."""

    _epoch_was_set = False  # then new workers take that epoch, however often they are started

    def __init__(self, rows: Any) -> None:
        super().__init__(rows)
        self._log, self._upcoming, self._passes_here, self._resumes = PassLog(0), 0, 0, False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_log" not in state:  # a released pickle
            Passes.__init__(self, state["_samples" if "_samples" in state else "_stream"])
            self.set_epoch(state.get("_epoch", 0))
            self._epoch_was_set = state.get("_epoch_was_set", False)
        self._follow_workers()

    def _follow_workers(self) -> None:
        """Only the log has counted their passes. They do not use up an epoch that `set_epoch` has chosen."""
        log = self._log
        if not self._epoch_was_set and log.owner == os.getpid() and log.next_epoch != self._upcoming:
            super().set_epoch(log.next_epoch)

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass that of `epoch`. A position in it that `load_state_dict` has set is kept."""
        super().set_epoch(epoch)
        self._moved_to(int(epoch))
        self._epoch_was_set = not super().state_dict()["rows"]

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed over, in plain values."""
        if get_worker_info() is None and self._log.is_read_by_workers:
            raise cd.ArgumentValueError(
                "the workers of a DataLoader read this dataset, so this copy does not know how far they are. "
                "Use torchdata's StatefulDataLoader and save its state, or iterate over the dataset itself."
            )
        return super().state_dict()

    def load_state_dict(self, state: Any) -> None:
        """Make the next pass go on from `state`, with its seed."""
        self._load(state)
        self._moved_to(int(state["epoch"]))
        self._epoch_was_set, loaded = False, super().state_dict()
        # A worker's position is its own, but the workers of later passes need its seed.
        self._log.state = loaded | {"rows": 0, "batches": 0} if self._resumes else loaded

    def _load(self, state: Any) -> None:
        super().load_state_dict(state)

    def _moved_to(self, epoch: int) -> None:
        self._upcoming, self._resumes = epoch, get_worker_info() is not None
        if self._log.owner == os.getpid():
            self._log.move_to(epoch)
            if (loaded := self._log.state) is not None:
                self._log.state = super().state_dict() | {"seed": loaded["seed"]}
        elif not self._resumes:  # a forked trainer counts by itself
            self._log = PassLog(epoch)

    @abc.abstractmethod
    def _iterate(self, this: Any) -> Iterator[Any]:
        """The items of the pass `this`."""

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        if worker is None:
            return self._iterate_here()
        self._passes_here += 1
        if self._passes_here > 1:
            self._log.catch_up()
        if not self._resumes:
            epoch = self._upcoming
            if not self._epoch_was_set or self._passes_here > 1:
                # The loader draws one seed for each set of workers.
                token = hash((worker.seed - worker.id, worker.num_workers, self._passes_here)) | 1
                epoch = self._log.claim(token, worker.id)
            if (loaded := self._log.state) is not None:
                self._load(loaded)
            super().set_epoch(epoch)
        this = self.begin(worker.id, worker.num_workers)
        if self._resumes or (self._epoch_was_set and self._passes_here == 1):
            self._log.note_begun(this.epoch)
        self._resumes = False
        return this.counted(self._iterate(this))

    def _iterate_here(self) -> Iterator[Any]:
        """A pass starts with its first batch: a loader may make an iterator that it never uses."""
        if self._log.is_read_by_workers:
            self._follow_workers()
        this = self.begin()
        self._moved_to(this.epoch + 1)
        yield from this.counted(self._iterate(this))
