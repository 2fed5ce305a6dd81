"""Which batches are left to do, and in what portions."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import crossdock as cd
from crossdock import extend
from crossdock_map._inputs import Source, digest
from crossdock_map._outputs import Seen
from crossdock_map._pieces import Piece, Run
from crossdock_map._working import Worker

# A portion is one part in so many of what is done, so that progress shows. In the first second, it is more.
_SHARE, _EARLY_SHARE = 16, 4


class Plan:
    def __init__(self, worker: Worker, source: Source) -> None:
        kept = worker.kept(source.store)
        self.worker, self.source = worker, source
        self.runs: list[Run] = []
        self.seen: Seen | None = None
        self.todo = [] if kept else [range(len(source))]
        if kept:
            self._compare(kept)
        self.advance: Callable[[int], None] = extend.progress.counter(
            "rows", sum(len(source.rows_of(numbers)) for numbers in self.todo)
        )

    def portions(self, workers: int) -> Iterator[range]:
        """They grow with the work done, so that quick functions pay for few, and shrink towards the end."""
        done, left, late = 0, sum(map(len, self.todo)), time.monotonic() + 1
        for numbers in self.todo:
            while numbers:
                share = _SHARE if time.monotonic() > late else _EARLY_SHARE
                size = max(1, min(done // (share * workers), left // (2 * workers - 1)))
                portion, numbers = numbers[:size], numbers[size:]
                done, left = done + len(portion), left - len(portion)
                yield portion

    def add(self, runs: list[Run]) -> None:
        for run in runs:
            self.seen = run.seen if self.seen is None else self.seen.joined(run.seen)
            self.runs.append(run)

    def do_here(self) -> None:
        for numbers in self.todo:
            self.add(self.worker.work(self.source, numbers, self.seen, self.advance))

    def _compare(self, kept: Mapping[bytes, tuple[Piece, int]]) -> None:
        source, advance = self.source, extend.progress.counter("comparing", len(self.source))

        def found() -> Iterator[tuple[int, Any]]:
            for number, batch in enumerate(source.batches(range(len(source)))):
                yield number, kept.get(digest(batch, self.worker.job.seed))
                advance(1)

        def stretch(item: tuple[int, Any]) -> object:
            number, place = item
            return place and (id(place[0]), place[1] - number)

        for _, group in itertools.groupby(found(), stretch):
            (first, place), *others = group
            numbers = range(first, first + 1 + len(others))
            if place is not None:
                piece, at = place
                # A piece that does not fit is one whose worker had not yet heard of the earlier rows.
                with contextlib.suppress(cd.ConversionError):
                    self.add([Run(source.rows_of(numbers), piece, slice(at, at + len(numbers)))])
                    continue
            self.todo.append(numbers)
