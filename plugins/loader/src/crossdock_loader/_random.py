"""Random numbers that depend only on the seed, the epoch, a sample's index, and how often it was drawn."""

from __future__ import annotations

import operator
import random
import sys
from contextvars import ContextVar
from typing import Any

import numpy as np

# Each step draws from a stream of its own, so it does not matter when or where the others ran.
ORDER, FETCH, TRANSFORM, COLLATE, GLOBALS = range(5)


def _sequence(seed: int, epoch: int, step: int, index: int, draw: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(
        seed, spawn_key=(step, epoch, index, draw) if draw else (step, epoch, index)
    )


def generator(seed: int, epoch: int, step: int, index: int = 0, draw: int = 0) -> np.random.Generator:
    return np.random.default_rng(_sequence(seed, epoch, step, index, draw))


class Cursor:
    """The step and the sample that are being worked on. Most need no generator, so it is made on demand."""

    __slots__ = ("_draws", "_epoch", "_made", "_seed", "indices", "remaining", "step")

    def __init__(self, seed: int, epoch: int, indices: list[int], step: int, draws: Any = None) -> None:
        self._seed, self._epoch, self.indices, self.step, self._draws = seed, epoch, indices, step, draws
        self.remaining = iter(indices)  # taking from it moves the cursor, at no cost for each sample
        self._made: tuple[tuple[int, int], np.random.Generator] | None = None

    @property
    def row(self) -> int:
        return max(0, len(self.indices) - operator.length_hint(self.remaining) - 1)

    def generator(self) -> np.random.Generator:
        step, row = at = self.step, self.row
        if self._made is None or self._made[0] != at:
            draw = 0 if self._draws is None else int(self._draws[row])
            self._made = at, generator(self._seed, self._epoch, step, self.indices[row], draw)
        return self._made[1]


CURSOR: ContextVar[Cursor | None] = ContextVar("crossdock_loader_cursor", default=None)


def rng() -> np.random.Generator:
    """The generator of the sample that is being loaded. Outside a loader, a new and unseeded one.

    >>> from crossdock_loader import Loader, rng
    >>> def noisy(index, item):
    ...     return item + rng().normal()
    >>> one, other = (next(iter(Loader([1.0], seed=0, transform=noisy))) for _ in range(2))
    >>> bool(one == other)
    True
    """
    cursor = CURSOR.get()
    return np.random.default_rng() if cursor is None else cursor.generator()


def seed_globals(seed: int, epoch: int, index: int, draw: int) -> None:
    """Seed the process-wide generators, which only a worker process has to itself."""
    sequence = _sequence(seed, epoch, GLOBALS, index, draw)
    for_python, for_numpy, for_torch = sequence.generate_state(3).tolist()
    random.seed(for_python)
    np.random.seed(for_numpy)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(for_torch)
