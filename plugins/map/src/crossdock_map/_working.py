"""Calling the function, in whichever process, and storing what it returns."""

from __future__ import annotations

import functools
import gc
import threading
import time
import uuid
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

import crossdock as cd
from crossdock_map import _pieces
from crossdock_map._inputs import Source, digest
from crossdock_map._outputs import Seen, as_table, described, widened
from crossdock_map._pieces import Run

# A kill loses one part in so many of the time that has passed, but within these seconds.
_SHARE, _SECONDS = 16, (0.25, 30)


@dataclass(frozen=True)
class Job:
    function: Callable[..., Any]
    attach: bool
    name: str | None  # under which finished work is kept
    seed: bytes  # of the hashes: the key, and the options that a batch does not show


class Worker:
    """A process has one for each call of `map`, however often it is sent there."""

    def __init__(self, job: Job | bytes, token: str | None = None) -> None:
        """A pickled job is loaded by its first task, so that a failure is that task's error."""
        self._job, self._began = job, time.monotonic()
        self.is_wanted = isinstance(job, Job)  # elsewhere, only while the call of `map` lasts
        self._held: list[cd.Handle] = []
        self.token, self._lock = token or uuid.uuid4().hex, threading.Lock()
        self._kept: dict[bytes, tuple[_pieces.Piece, int]] | None = None
        self._function: Callable[..., Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _worker, (self.token, self._pickled)

    @functools.cached_property
    def job(self) -> Job:
        return self._job if isinstance(self._job, Job) else cloudpickle.loads(self._job)

    @functools.cached_property
    def _pickled(self) -> bytes:
        try:
            return self._job if isinstance(self._job, bytes) else cloudpickle.dumps(self._job)
        except Exception as error:
            raise cd.ArgumentTypeError(
                f"the function cannot be sent to workers: {error}. Pass a class that makes what it needs in "
                "__init__, or workers=0."
            ) from error

    def hold(self, *handles: cd.Handle) -> None:
        """For what has no name, until the caller holds it too."""
        self._require_wanted()
        self._held += handles

    def release(self) -> None:
        """Old tasks may refer to this for long, but must not keep a model or the store's memory."""
        self.is_wanted = False
        self._held, self._kept, self._function = [], None, None
        gc.collect()  # such as the frames of a task that has failed

    def _require_wanted(self) -> None:
        if not self.is_wanted:
            raise cd.CrossdockError(
                "the map has ended, or this worker has joined since it began. Run it again."
            )

    def kept(self, store: cd.Store) -> dict[bytes, tuple[_pieces.Piece, int]]:
        """What the store had finished when this call of `map` first looked."""
        with self._lock:
            if self._kept is None:
                self._kept = {} if self.job.name is None else _pieces.kept(store, self.job.name)
            return self._kept

    def work(
        self,
        source: Source,
        numbers: range,
        seen: Seen | None,
        advance: Callable[[int], None] = lambda rows: None,
    ) -> list[Run]:
        """Do these batches. `seen` is what others have returned."""
        job, runs = self.job, list[Run]()
        done: list[tuple[range, bytes, Any]] = []
        nbytes, due = 0, self._due()
        try:
            for number, batch in zip(numbers, source.batches(numbers), strict=True):
                self._require_wanted()
                rows = source.rows_of(range(number, number + 1))
                table = as_table(self._call(source, batch, rows), rows, job.attach)
                own = Seen(table.schema, rows, not table.num_rows)
                seen = own if seen is None else seen.joined(own)
                table = widened(table, seen.schema, rows)
                done.append((rows, bytes(16) if job.name is None else digest(batch, job.seed), table))
                nbytes += table.get_total_buffer_size()
                if nbytes >= _pieces.PIECE_BYTES or time.monotonic() > due:
                    full, done, nbytes, due = done, [], 0, self._due()
                    runs.append(self._stored(source.store, full))
                advance(len(rows))
        except BaseException:
            if done and job.name is not None and self.is_wanted:
                self._stored(source.store, done)
            raise
        return [*runs, self._stored(source.store, done)] if done else runs

    def _due(self) -> float:
        """When a piece that begins now is stored."""
        now, (least, most) = time.monotonic(), _SECONDS
        return now + (most if self.job.name is None else min(max((now - self._began) / _SHARE, least), most))

    def _call(self, source: Source, batch: Any, rows: range) -> Any:
        argument = source.argument(batch)
        try:
            return (self._function or self._made())(argument)
        except Exception as error:
            raise cd.CrossdockError(
                f"the function failed on {described(rows)}, with {type(error).__name__}: {error}"
            ) from error

    def _made(self) -> Callable[..., Any]:
        with self._lock:  # the threads of a Dask worker share one
            if self._function is None:
                function = self.job.function
                inner = function.func if isinstance(function, functools.partial) else function
                self._function = function() if isinstance(inner, type) else function
            return self._function

    def _stored(self, store: cd.Store, done: list[tuple[range, bytes, Any]]) -> Run:
        schema = done[-1][2].schema  # the widest
        index = np.array([(hash, table.num_rows) for _, hash, table in done], _pieces.INDEX)
        tables = [widened(table, schema, rows) for rows, _, table in done]
        piece = _pieces.written(store, tables, index, self.job.name)
        self.hold(piece.handle)
        return Run(range(done[0][0].start, done[-1][0].stop), piece, slice(0, len(done)))


by_token: weakref.WeakValueDictionary[str, Worker] = weakref.WeakValueDictionary()


def _worker(token: str, pickled: bytes) -> Worker:
    return by_token.setdefault(token, Worker(pickled, token))
