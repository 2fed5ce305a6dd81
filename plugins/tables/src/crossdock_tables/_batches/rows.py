"""The batches of aligned fields in an epoch. The next epoch's order is made meanwhile."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from crossdock import ArgumentValueError, ConversionError, default_resolver_context
from crossdock_tables._batches import draws, order
from crossdock_tables._batches.background import Background
from crossdock_tables._batches.order import Batching
from crossdock_tables._batches.sampling import Sampling, classes_of
from crossdock_tables._codings.locating import gathered, located
from crossdock_tables._codings.padding import Padded
from crossdock_tables._codings.threads import cores
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.datasets import leaves, map_fields

_SHUFFLED_AHEAD = range(1 << 16, 1 << 25)  # fewer rows do not pay for a thread, and more take over 128 MiB


class Rows:
    """What Samples hold. In a pass, `worker` is None where the loop itself reads the batches."""

    def __init__(self, fields: Any, batching: Batching, in_base: tuple[Any, Array] | None = None) -> None:
        """`in_base` has the fields that a part of a table shares, and its rows in them."""
        self.fields, self.batching, self._in_base = map_fields(located, fields), batching, in_base
        self.arrays = list(leaves(self.fields))
        self.count = len(self.arrays[0])
        self._shuffles: dict[Any, Array] = {}  # at most one, which was made ahead
        self._lasting: dict[Any, Any] = {}  # at most one: what a kind of order needs in every epoch

    def check(self, batching: Batching) -> None:
        """Raise now what a pass would."""
        if batching.sampling is not None:
            self.order(batching.now(), 0)
        elif batching.shuffle == "length":
            self._kept("lengths", self._lengths)

    def _kept(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in (lasting := self._lasting):
            self._lasting = lasting = {key: make()}
        return lasting[key]

    def order(self, batching: Batching, epoch: int, background: Background | None = None) -> Any:
        """The rows of an epoch, on all ranks, as something that can be sliced."""
        if batching.sampling is not None:
            return self._drawn(batching.sampling, batching.rows(self.count), batching.seed, epoch)
        if batching.shuffle == "length":
            return order.by_length(self._kept("lengths", self._lengths), batching, epoch)
        return order.of_epoch(self.arrays, batching, epoch, background)

    def _lengths(self) -> Array:
        if not (padded := [field.lengths() for field in self.arrays if isinstance(field, Padded)]):
            raise ArgumentValueError(
                "shuffle='length' needs a table with a column of lists, and pad= for it."
            )
        lengths: Array = np.sum(padded, axis=0)
        return lengths.astype(np.min_scalar_type(lengths.max(initial=0)))  # which sorts much faster

    def _drawn(self, sampling: Sampling, count: int, seed: int, epoch: int) -> Any:
        key, sizes, aliases = (sampling, seed), sampling.sizes, sampling.aliases
        if sampling.given is not None and sizes is None and aliases is None:
            raise ArgumentValueError(
                f"sample= takes {sampling.kind} only where it reads a "
                f"{'table' if sampling.kind == 'weights' else 'concat'}, as a get or a Loader of one does."
            )
        if not self.count:
            if count:
                raise ConversionError(f"there are no rows, so sample= cannot draw {count:,}.")
            return range(0)
        if sampling.kind == "balanced":
            classes = self._kept(key, lambda: draws.Classes(classes_of(self.fields), seed))
            return draws.Balanced(count, classes, seed, epoch)
        if sizes is not None:
            if sum(sizes) != self.count:
                raise ConversionError(
                    f"the shares in sample= need all {sum(sizes):,} rows of the concat, and {self.count:,} "
                    "are in this store. Concat the partitions that are here."
                )
            return draws.Mixed(
                count, self._kept(key, lambda: draws.Sources(sizes, sampling.given, seed)), epoch
            )
        cells = None if aliases is None else self._kept(sampling, lambda: default_resolver_context(aliases))
        return draws.WithReplacement(count, self.count, cells, seed, epoch)

    def batches(
        self,
        batching: Batching,
        epoch: int,
        start: int,
        worker: int | None,
        workers: int,
        convert: Any = None,
    ) -> Iterator[Any]:
        """After the first `start` rows of the epoch, with `convert` applied to each array."""
        # Shuffling the rows of the base saves looking each one up.
        fields, rows = self._in_base if self._in_base and batching.shuffle is True else (self.fields, None)
        with contextlib.closing(self.indices(batching, epoch, start, worker is None, rows)) as indices:
            yield from gathered(fields, itertools.islice(indices, worker, None, workers), convert)

    def indices(
        self, batching: Batching, epoch: int, start: int, is_alone: bool, rows: Array | None = None
    ) -> Generator[Array, None, None]:
        """The rows of each batch of this rank. A full shuffle can be given the `rows` that it is to mix."""
        kind, count = batching.sampling or batching.shuffle, batching.rows(self.count)
        how = kind, batching.seed, kind == "length" and batching.step, rows is None

        def order_of(epoch: int) -> Any:
            if rows is None:
                return self.order(batching, epoch, background)
            return order.shuffled(rows, batching.seed, epoch)

        def shuffle_next() -> None:
            self._shuffles = {(how, epoch + 1): order_of(epoch + 1)[:]}

        made, self._shuffles = self._shuffles.get((how, epoch)), {}
        with Background() as background:
            batches = order.batches(order_of(epoch) if made is None else made, batching, start)
            # A loader's worker is ahead of the loop already.
            if kind not in (False, "blocks") and is_alone and count in _SHUFFLED_AHEAD and cores() > 1:
                # Not at once, since a look at the first batches says nothing of another epoch.
                yield from itertools.islice(batches, max(count - start, 0) // batching.step // 4 + 1)
                background.start(shuffle_next)
            yield from batches
