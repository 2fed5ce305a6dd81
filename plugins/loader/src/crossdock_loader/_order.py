"""The orders that are a Loader's own: its shuffle, and a user's sampler. The core cuts them into batches."""

from __future__ import annotations

import collections
import copy
import itertools
import operator
import sys
import types
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_loader import _random
from crossdock_loader._buffers import Array
from crossdock_loader._errors import IndexOutOfRange

_NOTED = 16  # indices of an epoch that a state holds, to see that the sampler gives them again
_COMPARED = 256  # indices of two passes, to see that ranks can share the sampler
_REPEATABLE = "Give it a set_epoch(epoch), and make its order depend on nothing but that and a fixed seed"


@dataclass
class Shuffled:
    source: Sized

    def __call__(self, seed: int, epoch: int) -> Array:
        return _random.generator(seed, epoch, _random.ORDER).permutation(len(self.source))


class Sampled:
    """A sampler's order. With `numbers_draws`, the n-th repeat of an index has n * len(source) added."""

    def __init__(self, source: Sized, sampler: Iterable[int], *, numbers_draws: bool) -> None:
        if not isinstance(sampler, Iterable):
            raise cd.ArgumentTypeError(f"sampler= takes an iterable of indices, not {sampler!r:.80}.")
        self._source, self._numbers_draws = source, numbers_draws
        self._sampler: Any = sampler
        self._replicas = operator.index(getattr(sampler, "num_replicas", None) or 1)
        self._was_used = self._is_repeatable = self._pads_unasked = False
        self._first: dict[int, list[int]] = {}  # by epoch: as they were drawn, or as a state has them
        self._loaded: tuple[int, list[int] | None] | None = None

    def __len__(self) -> int:
        if not isinstance(self._sampler, Sized):
            raise cd.ArgumentTypeError("the loader has no length, because its sampler has none.")
        return len(self._sampler)

    @property
    def _takes_a_generator(self) -> bool:
        """Whether it is one of torch's random samplers, and has no other way to follow the epoch."""
        data = sys.modules.get("torch.utils.data")
        return (
            data is not None
            and isinstance(self._sampler, data.Sampler)
            and isinstance(getattr(self._sampler, "generator", 0), sys.modules["torch"].Generator | None)
            and not hasattr(self._sampler, "set_epoch")
        )

    def batching(self, given: dict[str, Any]) -> dict[str, Any]:
        """The options of Epochs, with what this sampler means for them."""
        is_unsaid = given["rank"] is None and given["world_size"] is None
        may_be_a_share = not isinstance(self._sampler, Sized) or 2 * len(self) <= len(self._source) + 1
        if self._replicas > 1 and not (getattr(self._sampler, "shuffle", True) or given["remainder"]):
            rows = len(getattr(self._sampler, "dataset", self._source))
            self._pads_unasked = getattr(self._sampler, "total_size", 0) > rows and not given["drop_last"]
        if self._replicas > 1 or (is_unsaid and may_be_a_share):
            given = given | {"rank": 0, "world_size": None}
        if self._takes_a_generator or hasattr(self._sampler, "set_epoch"):  # it shuffles
            given = given | {"remainder": given["remainder"] or "pad"}
        if self._takes_a_generator and given["seed"] is None:
            is_alone = given["rank"] != "auto" and given["world_size"] in (None, 1)
            torch, own = sys.modules["torch"], self._sampler.generator
            drawn = int(torch.randint(2**62, (), device="cpu")) if own is None else own.initial_seed()
            given = given | {"seed": drawn if is_alone else 0}
        return given

    def begin(self, this: Any) -> None:
        """Before the pass `this`."""
        if self._pads_unasked:
            raise cd.ArgumentValueError(
                f"the rows of this unshuffled pass do not divide among {self._replicas} ranks, so the "
                "sampler repeats a few. To have each row once, pass rank='auto' and remainder='uneven' in "
                "its place. To accept the repeats, pass remainder='pad'."
            )
        if not this.start:
            self._loaded = None
        if this.world_size > 1:
            self._check_ranks_agree(this.seed, this.epoch)

    def _check_ranks_agree(self, seed: int, epoch: int) -> None:
        """Ranks cannot compare their orders, but one that changes from pass to pass would differ."""
        if self._is_repeatable or self._takes_a_generator:
            return
        if isinstance(self._sampler, Iterator):
            is_random = isinstance(self._sampler, types.GeneratorType)  # for all that can be known
        else:
            one, other = (list(itertools.islice(self._checked(seed, epoch), _COMPARED)) for _ in range(2))
            is_random = one != other
        if is_random:
            raise cd.ArgumentValueError(
                "the sampler does not give the same order twice, so the shares of the ranks could overlap. "
                f"{_REPEATABLE}. If it gives only this rank's rows, pass rank=0."
            )
        self._is_repeatable = True

    def state(self, position: Mapping[str, Any]) -> dict[str, Any]:
        """What a position in this order depends on."""
        if self._loaded == (position["epoch"], None):
            return {}
        first = self._first.get(position["epoch"], [])[: position["rows"]]
        return {"first": first, "replicas": self._replicas}

    def check_state(self, state: Mapping[str, Any]) -> None:
        if state.get("replicas", self._replicas) != self._replicas and state.get("rows"):
            raise cd.ArgumentValueError(
                f"the state is from the middle of an epoch whose sampler had num_replicas={state['replicas']}"
                f", but this one has {self._replicas}. Make them alike, or start the epoch again with "
                "set_epoch()."
            )
        first = state.get("first", [])
        if not (isinstance(first, list) and all(type(index) is int for index in first)):
            raise cd.ArgumentValueError(f"state['first'] takes a list of indices, not {first!r:.80}.")
        is_lost = self._takes_a_generator and self._sampler.generator is None and "first" not in state
        if is_lost and state.get("batches"):
            raise cd.ArgumentValueError(
                "the state is from the middle of an epoch whose sampler drew from torch's global generator, "
                "so its order cannot be made again. Start the epoch again with set_epoch()."
            )

    def load(self, state: Mapping[str, Any]) -> None:
        epoch, first = state["epoch"], state.get("first")
        self._first = {epoch: list(first or ())}
        # The rank whose state this is had other indices, if the sampler shares them out itself.
        self._loaded = (
            (epoch, first and first[: None if self._replicas == 1 else 0]) if state["batches"] else None
        )

    def __call__(self, seed: int, epoch: int) -> Iterator[int]:
        drawn = self._checked(seed, epoch)
        if self._loaded is not None and self._loaded[0] == epoch and (expected := self._loaded[1]):
            if list(itertools.islice(drawn, len(expected))) != expected:
                raise cd.ArgumentValueError(
                    "the sampler gives another order than it did before the state was saved, so some rows "
                    f"would come twice and others never. {_REPEATABLE}. To go on with the next epoch now, "
                    "call the loader's set_epoch()."
                )
            drawn = itertools.chain(expected, drawn)
        first: list[int] = []
        self._first = {key: each for key, each in self._first.items() if key == epoch - 1} | {epoch: first}
        drawn = itertools.chain(_noted(itertools.islice(drawn, _NOTED), first), drawn)
        return _numbered(drawn, len(self._source)) if self._numbers_draws else drawn

    def _checked(self, seed: int, epoch: int) -> Iterator[int]:
        return map(_checked, self._draw(seed, epoch), itertools.repeat(len(self._source)))

    def _draw(self, seed: int, epoch: int) -> Iterator[int]:
        sampler = self._sampler
        if hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)
        # A state without first indices is from an order that the sampler's own generator gave.
        elif self._takes_a_generator and self._loaded != (epoch, None):
            sampler, number = (
                copy.copy(sampler),
                _random.generator(seed, epoch, _random.ORDER).integers(2**63),
            )
            device = getattr(sampler.generator, "device", "cpu")
            sampler.generator = sys.modules["torch"].Generator(device).manual_seed(int(number))
        drawn: Iterator[int] = iter(sampler)
        if drawn is not sampler or not self._was_used:
            self._was_used = True
            return drawn
        for index in drawn:
            return itertools.chain([index], drawn)
        raise cd.ArgumentValueError(
            "the sampler is an iterator, and an earlier epoch used it up. Pass a list, or an object "
            "whose __iter__ starts again."
        )


def _noted(drawn: Iterator[int], notes: list[int]) -> Iterator[int]:
    for index in drawn:
        notes.append(index)
        yield index


def _numbered(drawn: Iterator[int], samples: int) -> Iterator[int]:
    counts: Any = memoryview(np.zeros(samples, np.uint32).data) if samples < 2**30 else collections.Counter()
    for index in drawn:
        count = counts[index]
        counts[index] = count + 1
        yield index + count * samples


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
