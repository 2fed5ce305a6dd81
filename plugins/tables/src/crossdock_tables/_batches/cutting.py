"""Cutting the rows of a stream into batches, chunk after chunk. A batch may span several chunks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from crossdock_tables._batches.order import Batching
from crossdock_tables._batches.samples import Samples, rows_in
from crossdock_tables._codings.fields import Field
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.datasets import leaves, map_fields


class Cutter:
    """For one worker of one rank, in one epoch of which the first `start` rows are skipped."""

    def __init__(self, batching: Batching, start: int, worker: int, workers: int) -> None:
        self._batching, self._to_skip, self._worker, self._workers = batching, start, worker, workers
        self.done = 0  # rows of all ranks and workers, after those that were skipped
        self.pending: list[Any] = []  # the pieces of a batch whose step is not full yet
        self._first: list[Any] = []  # rows of the epoch, one by one, to pad its last step
        self._joiners: list[Any] = []  # for each field. They do not hold their chunk

    def batches(self, samples: Samples, rows: Array) -> Iterator[Any]:
        """Those that these rows of the next chunk complete."""
        fields = rows_in(samples).arrays
        self._joiners = [field.joiner() if isinstance(field, Field) else np.concatenate for field in fields]
        self._first += [
            samples.take([row]) for row in rows[: self._batching.world_size - 1 - len(self._first)]
        ]
        rows, self._to_skip = rows[self._to_skip :], max(self._to_skip - len(rows), 0)
        if self._batching.size is None:
            if len(mine := rows[(self._worker - self.done) % self._workers :: self._workers]):
                is_whole = len(mine) == len(samples) and self._workers == 1
                yield samples.arrays if is_whole else samples.take(mine)
        elif len(rows):
            yield from self._steps(samples, rows)
        self.done += len(rows)

    def _steps(self, samples: Samples, rows: Array) -> Iterator[Any]:
        step, rank, ranks = self._batching.step, self._batching.rank, self._batching.world_size
        for low in range(-(self.done % step), len(rows), step):  # below 0 if it began in an earlier chunk
            if (self.done + low) // step % self._workers != self._worker:
                continue
            of_step = rows[max(low, 0) : low + step]
            self.pending.append(samples.take(of_step[(rank + min(low, 0)) % ranks :: ranks]))
            if low + step <= len(rows):
                yield self._joined()

    def last_batch(self) -> Any:
        """Of the pending step, once the stream has ended. None if this rank gets none of it."""
        rest = self.done % self._batching.step
        share = self._batching.last_share(np.arange(rest), rest + np.arange(len(self._first)))
        if share is None:
            return None
        if share[-1] >= rest:
            self.pending.append(self._first[share[-1] - rest])
        return map_fields(lambda array: array[: len(share)], self._joined())

    def _joined(self) -> Any:
        pieces, self.pending = self.pending, []
        if len(pieces) == 1:
            return pieces[0]
        joined = map(lambda join, *arrays: join(arrays), self._joiners, *map(leaves, pieces))
        return map_fields(lambda _: next(joined), pieces[0])
