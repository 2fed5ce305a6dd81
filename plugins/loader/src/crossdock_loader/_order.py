"""Which samples make up each batch of an epoch, on one rank."""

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


@dataclass
class Order:
    batch_size: int
    shuffle: bool
    sampler: Iterable[int] | None
    drop_last: bool
    rank: int
    world_size: int
    remainder: str
    _sampler_was_used: bool = False

    def __post_init__(self) -> None:
        if self.rank >= self.world_size:
            raise cd.ArgumentValueError(f"rank={self.rank} is not below world_size={self.world_size}.")
        if self.sampler is None:
            return
        if self.shuffle:
            raise cd.ArgumentValueError("sampler= gives the order, so shuffle=True cannot be given with it.")
        if not isinstance(self.sampler, Iterable):
            raise cd.ArgumentTypeError(f"sampler= takes an iterable of indices, not {self.sampler!r:.80}.")

    def count(self, samples: int) -> int:
        """The number of this rank's batches."""
        if self.sampler is not None:
            if not isinstance(self.sampler, Sized):
                raise cd.ArgumentTypeError("the loader has no length, because its sampler has none.")
            samples = len(self.sampler)
        share, left = divmod(samples, self.world_size)
        share += left > {"pad": 0, "uneven": self.rank, "drop": left}[self.remainder]
        return share // self.batch_size if self.drop_last else -(-share // self.batch_size)

    def batches(self, samples: int, seed: int, epoch: int) -> Iterator[Array]:
        """The indices of each of this rank's batches."""
        first = None
        for indices in self._steps(samples, seed, epoch):
            first = indices if first is None else first
            left = len(indices) % self.world_size
            if left and self.remainder == "pad":
                indices = np.concatenate([indices, np.resize(first, self.world_size - left)])
            elif left and self.remainder == "drop":
                indices = indices[:-left]
            share = indices[self.rank :: self.world_size]
            if len(share) >= (self.batch_size if self.drop_last else 1):
                yield share

    def _steps(self, samples: int, seed: int, epoch: int) -> Iterator[Array]:
        """The indices that all ranks together take in each step. A sampler is read lazily: it may not end."""
        size = self.batch_size * self.world_size
        if self.sampler is not None:
            drawn = self._draw(self.sampler, epoch)
            while step := [_checked(index, samples) for index in itertools.islice(drawn, size)]:
                yield np.array(step, np.int64)
        elif self.shuffle:
            order = _random.generator(seed, epoch, _random.ORDER).permutation(samples)
            yield from (order[start : start + size] for start in range(0, samples, size))
        else:
            # Many steps at a time: arange gives up the GIL, which then takes long to get back from workers.
            stretch = size * max(1, 65_536 // size)
            for first in range(0, samples, stretch):
                order = np.arange(first, min(first + stretch, samples))
                yield from (order[start : start + size] for start in range(0, len(order), size))

    def _draw(self, sampler: Iterable[int], epoch: int) -> Iterator[int]:
        if hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)
        drawn = iter(sampler)
        if drawn is not sampler or not self._sampler_was_used:
            self._sampler_was_used = True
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
