"""What a dataset and a DataLoader's workers, which are usually new copies of it in each pass, all know."""

from __future__ import annotations

import json
import mmap
import os
from multiprocessing.context import get_spawning_popen
from typing import Any

import numpy as np
import torch

_RECENT = 8  # passes whose workers can be starting at one time
_MOST_WORKERS = 256
_PASS = np.dtype([("number", "i8"), ("epoch", "i8"), ("token", "i8"), ("joined", "i8", _MOST_WORKERS)])
_LOG = np.dtype(
    [
        ("moves", "i8"),  # how often the dataset was told where to go on
        ("next", "i8", _RECENT),  # the next epoch, after each recent move
        ("count", "i8"),  # of the passes that workers have claimed
        ("passes", _PASS, _RECENT),
        ("by_workers", "i8"),
        ("state", "S4096"),  # the last one that was loaded, as JSON
    ]
)


class PassLog:
    """The next epoch, and which pass took which, in shared memory.

    It has no lock, which a killed worker would keep. The workers of one pass all write the same, and each
    reads the counts before the passes but writes them after.
    """

    def __init__(self, epoch: int) -> None:
        self.owner, self._moves = os.getpid(), 0
        self._bytes: Any = np.frombuffer(mmap.mmap(-1, _LOG.itemsize), np.uint8)
        self._shared["next"][0] = epoch

    @property
    def _shared(self) -> Any:
        return np.asarray(self._bytes).view(_LOG)[0]

    def __getstate__(self) -> dict[str, Any]:
        if get_spawning_popen() is None:  # an ordinary pickle or copy, which counts by itself
            return {"epoch": self.next_epoch}
        if not isinstance(self._bytes, torch.Tensor):  # only a forked process inherits anonymous memory
            self._bytes = torch.from_numpy(self._bytes.copy()).share_memory_()  # type: ignore[no-untyped-call]
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(PassLog(state["epoch"])) if "epoch" in state else state)

    @property
    def next_epoch(self) -> int:
        return int(self._shared["next"][self._moves % _RECENT])

    @property
    def is_read_by_workers(self) -> bool:
        return bool(self._shared["by_workers"])

    @property
    def state(self) -> Any:
        return json.loads(self._shared["state"] or "null")

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        self._shared["state"] = json.dumps(state).encode()

    def move_to(self, epoch: int) -> None:
        """Workers that are starting right now are not moved, since some may already have begun."""
        shared, self._moves = self._shared, self._moves + 1
        shared["next"][self._moves % _RECENT] = epoch
        shared["moves"], shared["by_workers"] = self._moves, False

    def catch_up(self) -> None:
        """In a persistent worker, before a later pass."""
        self._moves = int(self._shared["moves"])

    def note_next(self, epoch: int) -> None:
        """In a worker."""
        shared = self._shared
        shared["next"][self._moves % _RECENT], shared["by_workers"] = epoch, True

    def claim(self, token: int, worker: int, held: int | None) -> int:
        """The epoch of the pass whose workers all have this `token`. One that comes again starts another.

        The epoch `held` stays the next one.
        """
        shared, seat = self._shared, worker % _MOST_WORKERS
        epoch, number = self.next_epoch, int(shared["count"]) + 1
        passes = shared["passes"]
        for at in np.argsort(-passes["number"]):
            if (recent := passes[at])["token"] == token:
                if recent["joined"][seat] == recent["number"] and worker < _MOST_WORKERS:
                    break
                recent["joined"][seat] = recent["number"]
                return int(recent["epoch"])
        new = passes[number % _RECENT]
        new["epoch"], new["number"], new["joined"][seat], new["token"] = epoch, number, number, token
        shared["count"] = number
        self.note_next(epoch + (epoch != held))
        return epoch
