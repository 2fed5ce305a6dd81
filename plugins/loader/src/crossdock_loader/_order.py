"""The orders that are a Loader's own: its shuffle, and a user's sampler. The core cuts them into batches."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_loader import _random
from crossdock_loader._buffers import Array
from crossdock_loader._errors import IndexOutOfRange


class Order:
    """Released pickles of a Loader name this class. `Loader.__setstate__` reads what it held."""


@dataclass
class Shuffled:
    source: Sized

    def __call__(self, seed: int, epoch: int) -> Array:
        return _random.generator(seed, epoch, _random.ORDER).permutation(len(self.source))


@dataclass
class Sampled:
    source: Sized
    sampler: Iterable[int]
    was_used: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.sampler, Iterable):
            raise cd.ArgumentTypeError(f"sampler= takes an iterable of indices, not {self.sampler!r:.80}.")

    def __len__(self) -> int:
        if not isinstance(self.sampler, Sized):
            raise cd.ArgumentTypeError("the loader has no length, because its sampler has none.")
        return len(self.sampler)

    def __call__(self, seed: int, epoch: int) -> Iterator[int]:
        return map(_checked, self._draw(epoch), itertools.repeat(len(self.source)))

    def _draw(self, epoch: int) -> Iterator[int]:
        if hasattr(self.sampler, "set_epoch"):
            self.sampler.set_epoch(epoch)
        drawn = iter(self.sampler)
        if drawn is not self.sampler or not self.was_used:
            self.was_used = True
            return drawn
        for index in drawn:
            return itertools.chain([index], drawn)
        raise cd.ArgumentValueError(
            "the sampler is an iterator, and an earlier epoch used it up. Pass a list, or an object "
            "whose __iter__ starts again."
        )


def _checked(drawn: Any, samples: int) -> int:
    try:
        index = None if isinstance(drawn, bool | np.bool_) else operator.index(drawn)
    except TypeError:
        index = None
    if index is None:
        raise cd.ArgumentTypeError(f"the sampler gave {drawn!r:.80}, which is not one integer index.")
    if not 0 <= index < samples:
        raise IndexOutOfRange(f"the sampler gave the index {index}, but the source has {samples} samples.")
    return index
