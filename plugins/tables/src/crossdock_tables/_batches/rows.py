"""The batches of aligned fields in an epoch. The next epoch's full shuffle is made meanwhile."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Generator, Iterator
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
        convert: Any = None,
    ) -> Iterator[Any]:
        """After the first `start` rows of the epoch, with `convert` applied to each array."""
        # Shuffling the rows of the base saves looking each one up.
        fields, rows = self._in_base if self._in_base and batching.shuffle is True else (self.fields, None)
        with contextlib.closing(self.indices(batching, epoch, start, worker is None, rows)) as indices:
            yield from map(gatherer(fields, convert), itertools.islice(indices, worker, None, workers))

    def indices(
        self, batching: Batching, epoch: int, start: int, is_alone: bool, rows: Array | None = None
    ) -> Generator[Array, None, None]:
        """The rows of each batch of this rank. A full shuffle can be given the `rows` that it is to mix."""

        def order_of(epoch: int) -> Any:
            if rows is None:
                return order.of_epoch(self.arrays, batching, epoch, background)
            return order.shuffled(rows, batching.seed, epoch)

        def shuffle_next() -> None:
            self._shuffles = {(batching.seed, epoch + 1, rows is None): order_of(epoch + 1)}

        is_full = batching.shuffle is True
        made, self._shuffles = self._shuffles.get((batching.seed, epoch, rows is None)), {}
        with Background() as background:
            batches = order.batches(
                made if is_full and made is not None else order_of(epoch), batching, start
            )
            # A loader's worker is ahead of the loop already.
            if is_full and is_alone and self.count in _SHUFFLED_AHEAD and cores() > 1:
                # Not at once, since a look at the first batches says nothing of another epoch.
                yield from itertools.islice(batches, batching.count(max(self.count - start, 0)) // 4 + 1)
                background.start(shuffle_next)
            yield from batches
