"""Random numbers that depend only on the seed, the epoch and the index of a sample."""

from __future__ import annotations

import random
import sys
from contextvars import ContextVar

import numpy as np

# Each step draws from a stream of its own, so it does not matter when or where the others ran.
ORDER, FETCH, TRANSFORM, COLLATE, GLOBALS = range(5)


def generator(seed: int, epoch: int, step: int, index: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(step, epoch, index)))


class Cursor:
    """The step and the sample that are being worked on. Most need no generator, so it is made on demand."""

    __slots__ = ("_epoch", "_made", "_seed", "at")

    def __init__(self, seed: int, epoch: int, at: tuple[int, int]) -> None:
        self._seed, self._epoch, self.at = seed, epoch, at
        self._made: tuple[object, np.random.Generator] | None = None

    def generator(self) -> np.random.Generator:
        if self._made is None or self._made[0] is not self.at:  # an index that comes again starts again
            self._made = self.at, generator(self._seed, self._epoch, *self.at)
        return self._made[1]


CURSOR: ContextVar[Cursor | None] = ContextVar("crossdock_loader_cursor", default=None)


def rng() -> np.random.Generator:
    """The generator of the sample that is being loaded. Outside a loader, a new and unseeded one."""
    cursor = CURSOR.get()
    return np.random.default_rng() if cursor is None else cursor.generator()


def seed_globals(seed: int, epoch: int, index: int) -> None:
    """Seed the process-wide generators, which only a worker process has to itself."""
    sequence = np.random.SeedSequence(seed, spawn_key=(GLOBALS, epoch, index))
    for_python, for_numpy, for_torch = sequence.generate_state(3).tolist()
    random.seed(for_python)
    np.random.seed(for_numpy)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(for_torch)
