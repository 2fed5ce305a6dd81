"""Which rows make up each batch of an epoch, on one rank. It is the same for every framework and Loader."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crossdock import ArgumentTypeError, ArgumentValueError, Node, ResolverContext
from crossdock_tables._batches.background import Background
from crossdock_tables._batches.block_shuffle import BlockShuffle
from crossdock_tables._batches.ranks import World
from crossdock_tables._batches.sampling import Sampling, read_sampling
from crossdock_tables._codings.framework import ProcessGroup
from crossdock_tables._codings.options import flag, whole
from crossdock_tables._frames.basics import Array

_SHUFFLES = ("blocks", "length")
_POOL = 256  # steps whose rows are sorted by length together
_RUN = 1 << 16  # rows at a time: each numpy call gives up the GIL, which is slow to get back from workers


def check_share(worker: Any, workers: Any) -> None:
    if whole("worker", worker, 0) >= whole("workers", workers, 1):
        raise ArgumentValueError(f"worker={worker} is not below workers={workers}.")


@dataclass(frozen=True)
class Batching:
    """In each step of an epoch, all ranks together take `step` rows, and deal them out in turn."""

    size: int | None
    shuffle: bool | str
    seed: int
    drop_last: bool
    rank: int = 0
    world_size: int = 1
    remainder: str | None = None  # as given: the default is "pad"
    world: World | None = None  # which has the last word on the rank: only `now()` has asked it
    is_seed_drawn: bool = False
    sampling: Sampling | None = None  # with which `shuffle` is "sample"

    def of_source(self, node: Node, resolvers: ResolverContext, local: bool) -> Batching:
        """With what `sample=` needs to know of the source."""
        return (
            self
            if self.sampling is None
            else replace(self, sampling=self.sampling.of(node, resolvers, local))
        )

    @property
    def is_uniform(self) -> bool:
        return self.sampling is not None and self.sampling.kind == "uniform"

    def now(self) -> Batching:
        """With the rank as things stand."""
        if self.world is None:
            return self
        rank, size = self.world.peek()
        # Ranks that drew their own would shuffle differently, and their shares would overlap.
        seed = 0 if self.is_seed_drawn and self.world.needs_common_seed else self.seed
        return replace(self, rank=rank, world_size=size, seed=seed, world=None)

    def settled(self) -> Batching:
        """With the rank for good."""
        if self.world is not None:
            self.world.settle()
        return self.now()

    def of_pass(self, rows: int | None) -> Batching:
        """For a pass over so many rows, if that is known. Every rank raises the same error, or none."""
        if self.world is not None:
            self.world.check()
        this = self.settled()
        # An unshuffled pass is often an evaluation, and no way to end it suits them all.
        if rows and rows % this.world_size and not (this.remainder or this.shuffle or this.drop_last):
            raise ArgumentValueError(
                f"the {rows:,} rows of this unshuffled pass do not divide among {this.world_size} ranks. "
                "Pass remainder='uneven' to have each row once, if no step waits for the other ranks. For "
                "equal shares, remainder='pad' repeats a few rows, and remainder='drop' leaves a few out."
            )
        return this

    @property
    def step(self) -> int:
        if self.size is None:
            raise ArgumentValueError("these samples have no batches. Ask for them with batch_size=.")
        return self.size * self.world_size

    def rows(self, of_source: int) -> int:
        """In an epoch."""
        return (self.sampling and self.sampling.draws) or of_source

    def count(self, of_source: int) -> int:
        """The number of this rank's batches."""
        size, (share, left) = self.step // self.world_size, divmod(self.rows(of_source), self.world_size)
        share += left > {"uneven": self.rank, "drop": left}.get(self.remainder or "pad", 0)
        return share // size if self.drop_last else -(-share // size)

    def last_share(self, rest: Array, first: Array) -> Array | None:
        """This rank's rows of a step that is not full. The `first` rows of the epoch pad it."""
        left = len(rest) % self.world_size
        if left and self.remainder == "drop":
            rest = rest[:-left]
        elif left and self.remainder != "uneven":
            rest = np.concatenate([rest, np.resize(first, self.world_size - left)])
        share = rest[self.rank :: self.world_size].astype(np.intp)
        return share if len(share) >= (self.step // self.world_size if self.drop_last else 1) else None


def batching(
    options: Mapping[str, Any], process_group: ProcessGroup | None, local: bool, is_seed_drawn: bool = False
) -> Batching:
    """`is_seed_drawn` says that a seed among the options is a framework's, and not the user's."""
    size, seed, shuffle = options.get("batch_size"), options.get("seed"), options.get("shuffle", False)
    if not (isinstance(shuffle, bool | np.bool_) or (isinstance(shuffle, str) and shuffle in _SHUFFLES)):
        raise ArgumentTypeError(f"shuffle= takes True or False, 'blocks' or 'length', not {shuffle!r}.")
    if (sampling := read_sampling(options)) is not None:
        if shuffle:
            raise ArgumentValueError(
                f"sample= gives the order, so shuffle={shuffle!r} cannot be given with it."
            )
        if size is None:
            raise ArgumentValueError("sample= needs batch_size=. Without it, give your loader a sampler.")
        shuffle = "sample"
    drop_last = flag("drop_last", options.get("drop_last", False))
    rank, world_size, remainder = options.get("rank"), options.get("world_size"), options.get("remainder")
    if size is None and (shuffle or drop_last):
        raise ArgumentValueError(
            "shuffle= and drop_last= need batch_size=. Without it, give them to your loader."
        )
    if size is None and (rank, world_size, remainder) != (None, None, None):
        raise ArgumentValueError(
            "rank=, world_size= and remainder= need batch_size=. Without it, give your loader a sampler."
        )
    world_size = None if world_size is None else whole("world_size", world_size, 1)
    if isinstance(rank, str) and rank == "auto":
        if local or world_size is not None:
            raise ArgumentValueError(
                "rank='auto' finds world_size= itself, so that cannot be given with it."
                if world_size is not None
                else "with local=True each host has other rows already, so rank='auto' would leave some out. "
                "Give the rank= and world_size= among the processes of this host."
            )
    elif rank is not None and (rank := whole("rank", rank, 0)) >= (world_size or 1):
        raise ArgumentValueError(f"rank={rank} is not below world_size={world_size or 1}.")
    if remainder not in (None, "pad", "drop", "uneven"):
        raise ArgumentValueError(f"remainder= takes 'pad', 'drop' or 'uneven', not {remainder!r}.")
    is_seed_drawn = is_seed_drawn or seed is None
    # Drawn once, so that every process that gets a copy shuffles alike.
    seed = int.from_bytes(os.urandom(8)) >> 1 if seed is None else whole("seed", seed, 0)
    size = None if size is None else whole("batch_size", size, 1)
    shuffle = shuffle if isinstance(shuffle, str) else bool(shuffle)
    world = None if size is None else World(rank, world_size, local, process_group)
    return Batching(size, shuffle, seed, drop_last, 0, 1, remainder, world, is_seed_drawn, sampling)


def shuffled(rows: int | Array, *entropy: int) -> Array:
    """So many rows, or these. Whatever their values, they end as `rows[shuffled(len(rows), ...)]`."""
    # A shuffle waits for memory, so narrow numbers are quicker. They end in the same order.
    mixed = np.arange(rows, dtype="u4" if rows < 2**32 else "i8") if isinstance(rows, int) else rows.copy()
    np.random.default_rng(list(entropy)).shuffle(mixed)
    return mixed


def by_length(lengths: Array, batching: Batching, epoch: int) -> Array:
    """Shuffled steps, each of about one length. A short last one has any rows, since it may be dropped."""
    step, rows = batching.step, shuffled(len(lengths), batching.seed, epoch)
    steps = rows[: len(rows) - len(rows) % step].reshape(-1, step)
    for pool in np.array_split(steps, max(len(steps) // _POOL, 1)):
        pool[...] = pool.take(lengths.take(pool).argsort(axis=None, kind="stable")).reshape(pool.shape)
    steps[...] = steps.take(shuffled(len(steps), batching.seed, epoch, 1), axis=0)
    return rows


def of_epoch(fields: list[Any], batching: Batching, epoch: int, background: Background | None = None) -> Any:
    """The order of all rows, on all ranks. Each of the `fields` is anything with a length."""
    if batching.shuffle == "blocks":
        return BlockShuffle(fields, batching.seed, epoch, background)
    return shuffled(len(fields[0]), batching.seed, epoch) if batching.shuffle else range(len(fields[0]))


def batches(order: Array | range | Iterable[int], batching: Batching, start: int) -> Iterator[Array]:
    """The rows of each of this rank's batches, after the first `start` rows of `order`.

    An order that can be sliced is read in long runs. Any other is read step by step: it may not end.
    """
    step, ranks = batching.step, batching.world_size
    runs: Iterable[Any]
    first: Any = order
    if hasattr(order, "__getitem__"):
        sliced: Any = order
        stretch = step * max(1, (order.run if isinstance(order, BlockShuffle) else _RUN) // step)
        # The first run is short, so that the first batch comes at once.
        edges = itertools.chain([start], range(start + step, len(sliced) + stretch, stretch))
        runs = (sliced[low:high] for low, high in itertools.pairwise(edges))
    else:
        drawn = iter(order)
        first = list(itertools.islice(drawn, ranks))
        rest = itertools.islice(itertools.chain(first, drawn), start, None)
        runs = iter(lambda: list(itertools.islice(rest, step)), [])
    for run in map(_as_array, runs):
        full = len(run) - len(run) % step
        yield from run[batching.rank : full : ranks].astype(np.intp).reshape(-1, step // ranks)
        if full < len(run):
            last = batching.last_share(run[full:], _as_array(first[: ranks - 1]))
            if last is not None:
                yield last


def _as_array(rows: Any) -> Array:
    return np.arange(rows.start, rows.stop) if isinstance(rows, range) else np.asarray(rows)
