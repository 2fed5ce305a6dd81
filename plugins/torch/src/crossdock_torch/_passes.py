"""Counting epochs across a DataLoader's workers, which are usually new copies of the dataset in each pass."""

from __future__ import annotations

import abc
import mmap
import os
from multiprocessing.context import get_spawning_popen
from typing import Any

import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

import crossdock as cd

_RECENT = 8  # passes whose workers can be starting at one time
_MOST_WORKERS = 256


class _Log:
    """In memory that a dataset shares with its workers: the next epoch, and which pass took which.

    It needs no lock. The workers of one pass all write the same, and read the next epoch before the passes.
    """

    def __init__(self, epoch: int) -> None:
        self.owner = os.getpid()
        self._cells: Any = np.frombuffer(mmap.mmap(-1, 8 * (2 + _RECENT * (2 + _MOST_WORKERS))), np.int64)
        self._cells[0] = epoch

    def __getstate__(self) -> dict[str, Any]:
        if get_spawning_popen() is None:  # an ordinary pickle or copy, which counts by itself
            return {"epoch": self.next}
        if not isinstance(self._cells, torch.Tensor):  # only a forked process inherits anonymous memory
            self._cells = torch.from_numpy(self._cells.copy()).share_memory_()
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(_Log(state["epoch"])) if "epoch" in state else state)

    @property
    def next(self) -> int:
        return int(self._cells[0])

    @property
    def is_read_by_workers(self) -> bool:
        return bool(self._cells[1])

    def reset(self, epoch: int, *, by_workers: bool = False) -> None:
        if self.is_read_by_workers and not by_workers:
            self._cells[:] = 0
        self._cells[0], self._cells[1] = epoch, int(by_workers)

    def claim(self, token: int, worker: int) -> int:
        """The epoch of the pass whose workers all have this `token`. One that comes again starts another."""
        epoch, passes = self.next, np.asarray(self._cells)[2:].reshape(_RECENT, -1)
        mark = 2 + worker % _MOST_WORKERS
        for recent in passes[np.argsort(-passes[:, 1])]:
            if recent[0] == token and (recent[mark] != recent[1] or worker >= _MOST_WORKERS):
                passes[(recent[1] - 1) % _RECENT, mark] = recent[1]
                return int(recent[1]) - 1
        passes[epoch % _RECENT, [1, mark, 0]] = epoch + 1, epoch + 1, token
        self.reset(epoch + 1, by_workers=True)
        return epoch


class Passes(cd.tabular.Batches, IterableDataset[Any]):
    """Datasets that order their own rows. Each pass is the next epoch, with any number of workers."""

    _epoch_was_set = False  # then new workers take that epoch, however often they are started

    def __init__(self, rows: Any) -> None:
        super().__init__(rows)
        self._log, self._passes_here, self._resumes = _Log(0), 0, False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_log" not in state:  # a released pickle
            Passes.__init__(self, state["_samples" if "_samples" in state else "_stream"])
            self.set_epoch(state.get("_epoch", 0))
            self._epoch_was_set = state.get("_epoch_was_set", False)

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass that of `epoch`. A position in it that `load_state_dict` has set is kept."""
        super().set_epoch(epoch)
        self._moved_to(int(epoch))
        self._epoch_was_set = not super().state_dict()["rows"]

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed over, in plain values."""
        if self._log.owner == os.getpid() and self._log.is_read_by_workers:
            raise cd.ArgumentValueError(
                "the workers of a DataLoader read this dataset, so this copy does not know how far they are. "
                "Use torchdata's StatefulDataLoader and save its state, or iterate over the dataset itself."
            )
        return super().state_dict()

    def load_state_dict(self, state: Any) -> None:
        """Make the next pass go on from `state`, with its seed."""
        super().load_state_dict(state)
        self._moved_to(state["epoch"])
        self._epoch_was_set = False

    def _moved_to(self, epoch: int) -> None:
        self._resumes = get_worker_info() is not None
        if self._log.owner == os.getpid():
            self._log.reset(epoch)
        elif not self._resumes:  # a forked trainer counts by itself
            self._log = _Log(epoch)

    @abc.abstractmethod
    def _iterate(self, this: Any) -> Any:
        """The items of the pass `this`."""

    def __iter__(self) -> Any:
        worker = get_worker_info()
        if worker is None:
            return self._iterate_here()
        self._passes_here += 1
        knows_epoch = self._resumes or (self._epoch_was_set and self._passes_here == 1)
        if not knows_epoch:  # the loader draws one seed for each set of workers
            token = hash((worker.seed - worker.id, worker.num_workers, self._passes_here)) | 1
            super().set_epoch(self._log.claim(token, worker.id))
        this = self.begin(worker.id, worker.num_workers)
        if knows_epoch:
            self._log.reset(this.epoch + 1, by_workers=True)
        self._resumes = False
        return this.counted(self._iterate(this))

    def _iterate_here(self) -> Any:
        """A pass starts with its first batch: a loader may make an iterator that it never uses."""
        this = self.begin()
        self._moved_to(this.epoch + 1)
        yield from this.counted(self._iterate(this))
