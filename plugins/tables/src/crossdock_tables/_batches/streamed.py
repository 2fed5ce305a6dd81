"""The chunks of a stream as samples, coded alike and cut into batches."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from crossdock import ConversionError, CrossdockError, Node, default_resolver_context, shortlist
from crossdock.extend import locate, name_subject, offered
from crossdock_tables._batches.cutting import Cutter
from crossdock_tables._batches.order import Batching, check_share, shuffled
from crossdock_tables._batches.samples import Samples
from crossdock_tables._codings.agreement import checks
from crossdock_tables._codings.coding import Coding, build_coding, coder_of
from crossdock_tables._codings.growing import GrowingCoding, chunk_table, coding_of_chunks, nullable
from crossdock_tables._codings.learning.learner import make_coding
from crossdock_tables._codings.matrix.prepare import prepare
from crossdock_tables._codings.options import Settings
from crossdock_tables._frames.datasets import leaves
from crossdock_tables._frames.typenames import TENSOR

if TYPE_CHECKING:  # the store's modules need POSIX
    from crossdock.extend import Chunks


class SampleStream:
    """The rows of a stream, from `crossdock.tabular.stream()`. It pickles as a Handle."""

    def __init__(
        self,
        chunks: Chunks,
        settings: Settings,
        like: Coding | None,
        batching: Batching,
        table_options: list[str],
        key: str,
    ) -> None:
        check_for_chunks(batching)
        self._chunks, self._settings, self._like, self._batching = chunks, settings, like, batching
        self._table_options, self._key = table_options, key
        self._furthest: tuple[int, GrowingCoding | None] = (0, None)  # chunks seen, and their coding

    def __repr__(self) -> str:
        batches = f", in batches of {self.batch_size:,}" if self.batch_size else ""
        return f"<the rows of the {'bounded ' * self.bounded}stream {self._chunks.id}{batches}>"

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
        chunks, (seen, growing) = self._chunks, self._furthest
        if self._like is not None:
            return self._like
        if growing and (chunks.bounded or not chunks.has(seen)):
            return growing.coding
        if chunks.bounded and chunks.dropped():
            return self._shared_coding(None)
        first = chunks.peek(0)
        if first is None or first.typename == TENSOR:
            return None
        later = () if chunks.bounded else itertools.takewhile(chunks.has, itertools.count(1))
        nodes = itertools.chain([first], filter(None, map(chunks.peek, later)))
        return coding_of_chunks(nodes, self._settings, self._fixed_coding(first))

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
        yield from self._batches(self._batching.of_pass(None), epoch, 0, worker, workers)

    def _batches(
        self, batching: Batching, epoch: int, start: int, worker: int, workers: int
    ) -> Iterator[Any]:
        """After the first `start` rows of the epoch."""
        cutter = Cutter(batching, start, worker, workers)
        with contextlib.closing(self._chunks.read(workers * batching.world_size)) as chunks:
            for number, samples in enumerate(self._samples(chunks)):
                count = len(samples)
                rows = shuffled(count, batching.seed, epoch, number) if batching.shuffle else np.arange(count)
                yield from cutter.batches(samples, rows)
        if self.bounded and self._like is None and self._furthest[1] is not None:
            self._shared_coding(self._furthest[1].coding)
        # Only the end of a stream tells that a step is not full.
        if cutter.pending and (last := cutter.last_batch()) is not None:
            yield last

    def _samples(self, chunks: Iterable[Node]) -> Iterator[Samples]:
        growing, layout = None, None
        for index, chunk in enumerate(chunks):
            try:
                if (chunk := offered(chunk)).typename == TENSOR:
                    samples = self._of_tensor(chunk)
                else:
                    growing = growing or GrowingCoding(self._settings, self._fixed_coding(chunk))
                    samples = self._of_table(chunk, growing)
                    if index >= self._furthest[0]:
                        self._furthest = index + 1, growing
                    if not index & (index + 1):  # ever more seldom, since each check reads all categories
                        self._check(growing)
                if not len(samples):
                    continue
                found = [(field.dtype, field.shape[1:]) for field in leaves(samples.take([]))]
                _check_layout(found, layout := layout or found)
            except CrossdockError as error:
                locate(error, f", chunk {index}")
                name_subject(error, f"stream {self._chunks.id}")
                if self._chunks.is_parallel and self._like is None and "like=" in str(error):
                    error.args = (
                        f"{error.args[-1]} Without like=, parallel streams follow the very first chunk.",
                    )
                raise
            yield samples
        if growing is not None:
            self._check(growing)

    def _check(self, growing: GrowingCoding) -> None:
        """Its codes follow the order of its rows, so they seldom are those of another table or stream."""
        coding, handle = growing.coding, self._chunks.handle
        if self._like is None and coding is not None and handle is not None:
            checks.check_own(handle.open(), self._settings, coding)

    def _of_tensor(self, chunk: Node) -> Samples:
        for option in self._table_options:
            if option != "dtype":
                raise ConversionError(f"{option}= is for tables, but this is a stream of arrays.")
        return Samples(chunk, None, self._batching, self._settings.dtype and self._settings.dtype.name)

    def _of_table(self, chunk: Node, growing: GrowingCoding) -> Samples:
        table = chunk_table(chunk, growing.names)
        coding = growing.add(table)
        # A dtype must suit all chunks.
        settled = dict.fromkeys(() if self._settings.stack else nullable(table, coding), (None, True))
        prepared = prepare(table, self._settings, coder_of(coding), settled, growing.fractional)
        return Samples(chunk, prepared, self._batching, coding=coding)

    def _fixed_coding(self, chunk: Node) -> Coding | None:
        """Parallel streams cannot learn of each other's new values, so all follow one chunk."""
        if self._like is not None or not self._chunks.is_parallel:
            return self._like
        own = make_coding(chunk_table(chunk), self._settings, None)
        if not own.categories and not own.classes:
            return None
        leader = self._chunks.leader
        first = leader.peek(0) if leader and not leader.dropped() else None
        if first is None:
            raise ConversionError(
                "parallel streams are coded like the first chunk of the first, which is not here. Pass like=."
            )
        return make_coding(chunk_table(first), self._settings, None)


def check_for_chunks(batching: Batching) -> None:
    if batching.shuffle in ("sample", "length"):
        option = "sample=" if batching.sampling else "shuffle='length'"
        raise ConversionError(
            f"{option} chooses among all rows, but a stream is read chunk after chunk. Pass shuffle=True, or "
            "collect the rows in a table, as append() does."
        )


def batching_of(stream: SampleStream) -> Batching:
    return stream._batching


batches_of = SampleStream._batches


def column_names(chunks: Chunks) -> list[Any] | None:
    first = chunks.peek(0)
    return None if first is None or first.typename == TENSOR else chunk_table(first).names


def _check_layout(found: list[Any], first: list[Any]) -> None:
    if found != first:
        here, there = (shortlist((str(dtype), shape) for dtype, shape in each) for each in (found, first))
        raise ConversionError(
            f"its fields have the dtypes and shapes {here}, but {there} in the first chunk. Fix them with "
            "like=, dtype= or label_dtype=."
        )
