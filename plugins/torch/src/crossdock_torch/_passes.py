"""Counting epochs and resuming, with and without a DataLoader's workers."""

from __future__ import annotations

import abc
import contextlib
import itertools
import os
from collections.abc import Iterator
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info

import crossdock as cd
from crossdock_torch._accelerate import Progress, iterating_loader, leaves_state_to_workers
from crossdock_torch._pass_log import PassLog

_FETCHED_AHEAD = 2  # batches for each worker, by a DataLoader's default


class Passes(cd.tabular.Batches, IterableDataset[Any]):
    """Datasets that order their own rows. Each pass is the next epoch, with any number of workers."""

    def __init__(self, rows: Any) -> None:
        super().__init__(rows)
        self._log, self._upcoming, self._passes_here, self._resumes = PassLog(0), 0, 0, False
        self._epoch_was_set = False
        self._loaded_epoch: int | None = None  # while the next pass begins at a position that was loaded
        self._prepared: Progress | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._follow_workers()

    def _follow_workers(self) -> None:
        """Only the log has counted their passes. One of them does not use up an epoch that was chosen."""
        log = self._log
        if log.owner == os.getpid() and log.next_epoch > self._upcoming + self._epoch_was_set:
            super().set_epoch(log.next_epoch)

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass that of `epoch`. A position in it that `load_state_dict` has set is kept."""
        if (loader := iterating_loader()) is None:
            self._leave_accelerate()
            super().set_epoch(epoch)
            self._moved_to(int(epoch))
            self._epoch_was_set = not super().state_dict()["rows"]
        # Accelerate's count of its passes is not the user's choice, and starts at 0 in a resumed job too.
        elif not leaves_state_to_workers(loader):
            self._leave_accelerate()
            self._go_to(self._next_start())
            self._prepared = Progress(loader, super().state_dict())

    def __crossdock_next_epoch__(self) -> int:
        return max(super().__crossdock_next_epoch__(), self._log.next_epoch)  # workers count in the log alone

    def _next_start(self) -> dict[str, Any]:
        if self._log.is_read_by_workers:
            self._follow_workers()
            self._upcoming = super().state_dict()["epoch"]
        super().set_epoch(self._upcoming)
        return super().state_dict()

    def _leave_accelerate(self) -> None:
        if self._prepared is not None:
            prepared, self._prepared = self._prepared, None
            state = prepared.following(holds=self._loaded_epoch is not None)
            if self._loaded_epoch is None:  # the workers of another loader may have gone on since
                state["epoch"] = max(state["epoch"], self._log.next_epoch)
            self._go_to(state)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed over, in plain values."""
        if get_worker_info() is None and self._prepared is not None and self._prepared.keeps_order:
            return self._prepared.state()
        if get_worker_info() is None and self._log.is_read_by_workers:
            raise cd.ArgumentValueError(
                "the workers of a DataLoader read this dataset, so this copy does not know how far they are. "
                "Use torchdata's StatefulDataLoader and save its state, or iterate over the dataset itself."
            )
        return super().state_dict()

    def load_state_dict(self, state: Any) -> None:
        """Make the next pass go on from `state`, with its seed."""
        self._go_to(state)
        self._loaded_epoch, loader = self._upcoming, None if self._resumes else iterating_loader()
        self._prepared = None if loader is None else Progress(loader, super().state_dict())

    def _go_to(self, state: Any) -> None:
        super().load_state_dict(state)
        self._moved_to(int(state["epoch"]))
        self._epoch_was_set, loaded = False, super().state_dict()
        # A worker's position is its own, but the workers of later passes need its seed.
        self._log.state = loaded | {"rows": 0, "batches": 0} if self._resumes else loaded

    def _moved_to(self, epoch: int) -> None:
        self._upcoming, self._resumes = epoch, get_worker_info() is not None
        if epoch != self._loaded_epoch:
            self._loaded_epoch = None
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
            if (loaded := self._log.state) is not None:
                super().load_state_dict(loaded)
            held = loaded["epoch"] if loaded is not None and loaded["rows"] else None
            # The loader draws one seed for each set of workers.
            token = hash((worker.seed - worker.id, worker.num_workers, self._passes_here)) | 1
            super().set_epoch(self._log.claim(token, worker.id, held))
        this = self.begin(worker.id, worker.num_workers)
        if self._resumes:
            self._log.note_next(this.epoch + 1)
        is_held, self._resumes = this.start and not self._resumes, False
        items = this.counted(self._iterate(this))
        return self._releasing(items, this) if is_held else items

    def _releasing(self, items: Iterator[Any], this: Any) -> Iterator[Any]:
        """A loaded position holds until the loader asks for more than it fetches for a look at one batch."""
        yield from itertools.islice(items, _FETCHED_AHEAD + (this.worker == 0))
        self._log.note_next(this.epoch + 1)
        yield from items

    def _iterate_here(self) -> Iterator[Any]:
        """A pass starts with its first batch: a loader may make an iterator that it never uses."""
        if self._prepared is not None and iterating_loader() is None:
            self._leave_accelerate()
        if self._log.is_read_by_workers:
            self._follow_workers()
        this = self.begin()
        with contextlib.closing(this.counted(self._iterate(this))) as items:  # type: ignore[type-var]
            if self._loaded_epoch != this.epoch:
                self._moved_to(this.epoch + 1)
            elif self._prepared is None:
                yield from itertools.islice(items, 1)  # the position outlasts a look, for workers too
                if self._loaded_epoch == this.epoch:
                    self._moved_to(this.epoch + 1)
            yield from items
