"""The chunks of a stream as samples, coded alike and cut into batches."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from crossdock._errors import ConversionError, CrossdockError, locate, name_subject, shortlist
from crossdock._kernel.active import default_resolver_context
from crossdock._kernel.buffers import Array
from crossdock._node import Node
from crossdock._tabular.coding import Coding, build_coding
from crossdock._tabular.fields import Field
from crossdock._tabular.growing import GrowingCoding, chunk_table, coding_of_chunks
from crossdock._tabular.learning.learner import make_coding
from crossdock._tabular.matrix.prepare import prepare
from crossdock._tabular.options import Request
from crossdock._tabular.order import Batching, check_share, shuffled, warn_of_repeats
from crossdock._tabular.samples import Samples
from crossdock._types.datasets import leaves, map_fields
from crossdock._types.numpy.tensors import TENSOR

if TYPE_CHECKING:  # the store's modules need POSIX
    from crossdock._types.streams.reader import Chunks


class SampleStream:
    """The rows of a stream, from `crossdock.tabular.stream()`. It pickles as a Handle."""

    _has_ended_once = False

    def __init__(
        self,
        chunks: Chunks,
        request: Request,
        like: Coding | None,
        batching: Batching,
        table_options: list[str],
        key: str,
    ) -> None:
        self._chunks, self._request, self._like, self._batching = chunks, request, like, batching
        self._table_options, self._key = table_options, key
        self._furthest: tuple[int, Coding | None] = (0, None)  # chunks seen, and their coding

    def __repr__(self) -> str:
        batches = f", in batches of {self.batch_size:,}" if self.batch_size else ""
        return f"<the rows of the {'bounded ' * self.bounded}stream {self._chunks.journal.id}{batches}>"

    @property
    def batch_size(self) -> int | None:
        return self._batching.size

    @property
    def bounded(self) -> bool:
        """Whether chunks are dropped once read, so that there can be only one pass."""
        return self._chunks.bounded

    @property
    def columns(self) -> list[Any] | None:
        """The names of all columns, or None for arrays or no chunks. It waits for the first chunk."""
        return column_names(self._chunks)

    @property
    def coding(self) -> Coding | None:
        """Of the chunks written so far or, if bounded, of those read. None for arrays.

        It waits for the first chunk. Later chunks can only add to its categories and classes.
        """
        chunks, (seen, coding) = self._chunks, self._furthest
        if self._like is not None:
            return self._like
        if seen and (chunks.bounded or not chunks.journal.has(seen)):
            return coding
        if chunks.bounded and chunks.journal.dropped():
            return self._shared_coding(None)
        first = chunks.peek(0)
        if first is None or first.typename == TENSOR:
            return None
        later = () if chunks.bounded else itertools.takewhile(chunks.journal.has, itertools.count(1))
        nodes = itertools.chain([first], filter(None, map(chunks.peek, later)))
        return coding_of_chunks(nodes, self._request, self._fixed_coding(first))

    def _shared_coding(self, found: Coding | None) -> Coding:
        """Whoever reads a bounded stream to its end, as a loader's worker does, leaves its coding."""

        def build() -> Node:
            if found is None:
                raise ConversionError(
                    "another process is reading this bounded stream, and its coding is known only once "
                    "that has reached the end. To have it sooner, pass like=."
                )
            return build_coding(found)

        assert self._chunks.handle is not None
        coding: Coding = default_resolver_context(self._chunks.handle.derived(self._key, build))
        return coding

    def first(self) -> Samples | None:
        """Wait for the first chunk with rows, to learn shapes and dtypes. This does not count as reading."""
        chunks = itertools.takewhile(bool, map(self._chunks.peek, itertools.count()))
        return next(self._samples(filter(None, chunks)), None)

    def batches(self, epoch: int = 0, *, worker: int = 0, workers: int = 1) -> Iterator[Any]:
        """Batches, in the structure of `Samples.arrays`. Without `batch_size=`, each chunk is one.

        Of several `workers`, each takes batches (or rows) in turn, so that all keep in step.
        `shuffle=` shuffles within each chunk.
        """
        check_share(worker, workers)
        yield from self._batches(self._batching, epoch, 0, worker, workers)

    def _batches(
        self, batching: Batching, epoch: int, start: int, worker: int, workers: int
    ) -> Iterator[Any]:
        """After the first `start` rows of the epoch."""
        size, ranks, done = batching.size, batching.world_size, -start
        pending: list[Any] = []
        first: list[Any] = []  # rows of the epoch, one by one, to pad its last step
        joiners: list[Any] = []
        with contextlib.closing(self._chunks.read(workers * ranks)) as chunks:  # type: ignore[type-var]
            for number, samples in enumerate(self._samples(chunks)):
                count, joiners = len(samples), [_joiner(field) for field in samples._row_arrays]
                rows = shuffled(count, batching.seed, epoch, number) if batching.shuffle else np.arange(count)
                first += [samples.take([row]) for row in rows[: ranks - 1 - len(first)]]
                rows, done = rows[max(-done, 0) :], done + min(max(-done, 0), count)
                if size is None:
                    if len(mine := rows[(worker - done) % workers :: workers]):
                        yield samples.arrays if len(mine) == count and workers == 1 else samples.take(mine)
                elif len(rows):
                    step = batching.step
                    for low in range(-(done % step), len(rows), step):
                        if (done + low) // step % workers == worker:
                            mine = rows[max(low, 0) : low + step][
                                (batching.rank + min(low, 0)) % ranks :: ranks
                            ]
                            pending.append(samples.take(mine))
                            if low + step <= len(rows):
                                yield _joined(pending, joiners)
                                pending = []
                done += len(rows)
        if self.bounded and self._like is None and self._furthest[1] is not None:
            self._shared_coding(self._furthest[1])
        if pending:  # only the end of a stream tells that a step is not full
            if not self._has_ended_once:
                self._has_ended_once = True
                warn_of_repeats(batching, done)
            if (last := _last_batch(batching, done, pending, first, joiners)) is not None:
                yield last

    def _samples(self, chunks: Iterable[Node]) -> Iterator[Samples]:
        growing, layout = None, None
        for index, chunk in enumerate(chunks):
            try:
                if chunk.typename == TENSOR:
                    samples = self._of_tensor(chunk)
                else:
                    growing = growing or GrowingCoding(self._request, self._fixed_coding(chunk))
                    samples = self._of_table(chunk, growing)
                    self._furthest = max(
                        self._furthest, (index + 1, growing.coding), key=lambda seen: seen[0]
                    )
                if not len(samples):
                    continue
                found = [(str(field.dtype), field.shape[1:]) for field in leaves(samples.take([]))]
                if found != (layout := layout or found):
                    raise ConversionError(
                        f"its fields have the dtypes and shapes {shortlist(found)}, but {shortlist(layout)} "
                        "in the first chunk. Fix them with like=, dtype= or label_dtype=."
                    )
            except CrossdockError as error:
                locate(error, f", chunk {index}")
                name_subject(error, f"stream {self._chunks.journal.id}")
                if self._chunks.is_parallel and self._like is None and "like=" in str(error):
                    error.args = (
                        f"{error.args[-1]} Without like=, parallel streams follow the very first chunk.",
                    )
                raise
            yield samples

    def _of_tensor(self, chunk: Node) -> Samples:
        for option in self._table_options:
            if option != "dtype" or self._request.uncoded == "none":
                raise ConversionError(f"{option}= is for tables, but this is a stream of arrays.")
        return Samples(chunk, None, self._batching, self._request.dtype and self._request.dtype.name)

    def _of_table(self, chunk: Node, growing: GrowingCoding) -> Samples:
        table = chunk_table(chunk)
        coding = growing.add(table)
        # Only a plain numpy column can have no null in any chunk, and a dtype must suit all chunks.
        nullable = () if self._request.stack else coding._features
        settled = {f.name: (None, True) for f in nullable if f.part or not table[f.column].neighbours}
        return Samples(chunk, prepare(table, self._request, coding, settled), self._batching, coding=coding)

    def _fixed_coding(self, chunk: Node) -> Coding | None:
        """Parallel streams cannot learn of each other's new values, so all follow one chunk."""
        if self._like is not None or not self._chunks.is_parallel:
            return self._like
        own = make_coding(chunk_table(chunk), self._request, None)
        if not own.categories and not own.classes:
            return None
        leader = self._chunks.leader
        first = leader.peek(0) if leader and not leader.journal.dropped() else None
        if first is None:
            raise ConversionError(
                "parallel streams are coded like the first chunk of the first, which is not here. Pass like=."
            )
        return make_coding(chunk_table(first), self._request, None)


def column_names(chunks: Chunks) -> list[Any] | None:
    first = chunks.peek(0)
    return None if first is None or first.typename == TENSOR else chunk_table(first).names


def _joiner(field: Array | Field) -> Any:
    """What joins pieces of it, and does not hold its chunk."""
    return field.joiner() if isinstance(field, Field) else np.concatenate


def _joined(pieces: list[Any], joiners: list[Any]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    joined = map(lambda join, *arrays: join(arrays), joiners, *map(leaves, pieces))
    return map_fields(lambda _: next(joined), pieces[0])


def _last_batch(
    batching: Batching, done: int, pending: list[Any], first: list[Any], joiners: list[Any]
) -> Any:
    rest = done % batching.step
    share = batching.last_share(np.arange(rest), rest + np.arange(len(first)))
    if share is None:
        return None
    pads = [first[share[-1] - rest]] if share[-1] >= rest else []
    return map_fields(lambda array: array[: len(share)], _joined(pending + pads, joiners))
