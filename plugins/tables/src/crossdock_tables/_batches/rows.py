"""The batches of aligned fields in an epoch. The next epoch's full shuffle is made meanwhile."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Generator, Iterator
from typing import Any

from crossdock_tables._batches import order
from crossdock_tables._batches.background import Background
from crossdock_tables._batches.order import Batching
from crossdock_tables._codings.fields import gatherer
from crossdock_tables._codings.threads import cores
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.datasets import leaves

_SHUFFLED_AHEAD = range(1 << 16, 1 << 25)  # fewer rows do not pay for a thread, and more take over 128 MiB


class Rows:
    """What Samples hold. In a pass, `worker` is None where the loop itself reads the batches."""

    def __init__(self, fields: Any, batching: Batching, in_base: tuple[Any, Array] | None = None) -> None:
        """`in_base` has the fields that a part of a table shares, and its rows in them."""
        self.fields, self.batching, self._in_base = fields, batching, in_base
        self.arrays = list(leaves(fields))
        self.count = len(self.arrays[0])
        self._shuffles: dict[tuple[int, int, bool], Array] = {}  # at most one, which was made ahead

    def batches(
        self,
        batching: Batching,
        epoch: int,
        start: int,
        worker: int | None,
        workers: int,
        convert: Callable[[Array], Any] | None = None,
    ) -> Iterator[Any]:
        """After the first `start` rows of the epoch, with `convert` applied to each array."""
        # Shuffling the rows of the base saves looking each one up.
        fields, rows = self._in_base if self._in_base and batching.shuffle is True else (self.fields, None)
        with contextlib.closing(self.indices(batching, epoch, start, worker, workers, rows)) as indices:
            yield from map(gatherer(fields, convert), indices)

    def indices(
        self,
        batching: Batching,
        epoch: int,
        start: int,
        worker: int | None,
        workers: int,
        rows: Array | None = None,
    ) -> Generator[Array, None, None]:
        """The rows of each batch. A full shuffle can be given the `rows` that it is to mix."""
        if batching.shuffle is not True:
            yield from order.indices(self.arrays, batching, epoch, start, worker or 0, workers)
            return

        def shuffled(epoch: int) -> Array:
            return order.shuffled(self.count if rows is None else rows, batching.seed, epoch)

        def shuffle_next() -> None:
            self._shuffles = {(batching.seed, epoch + 1, rows is None): shuffled(epoch + 1)}

        made, self._shuffles = self._shuffles.get((batching.seed, epoch, rows is None)), {}
        batches = order.batches(shuffled(epoch) if made is None else made, batching, start)
        with Background() as background:
            # A loader's worker is ahead of the loop already.
            if worker is None and self.count in _SHUFFLED_AHEAD and cores() > 1:
                # Not at once, since a look at the first batches says nothing of another epoch.
                yield from itertools.islice(batches, batching.count(max(self.count - start, 0)) // 4 + 1)
                background.start(shuffle_next)
            yield from order.share(batches, worker or 0, workers)
