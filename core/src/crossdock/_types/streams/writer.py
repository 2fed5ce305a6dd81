"""Writing a stream."""

from __future__ import annotations

import collections
import os
import threading
import time
import weakref
from collections.abc import Callable
from types import TracebackType
from typing import Any

import numpy as np

from crossdock._errors import ArgumentValueError, ConversionError, StoreFull, StreamError, type_name
from crossdock._kernel.active import kind_of
from crossdock._kernel.kinds import Outline
from crossdock._node import Node, ObjectID
from crossdock._store import changes, handles, reading
from crossdock._store.directory import Directory, parse_size
from crossdock._store.journal import JournalWriter
from crossdock._store.writing import Image
from crossdock._types.describing import outline
from crossdock._types.typenames import STREAM

_TORN = "a write was cut short as its chunk was being added"
_LONGEST_PAUSE = 0.02
GRACE = 5.0  # seconds that a writer with no room waits for a new reader, once all have left


class StreamWriter:
    """From `Store.stream()`. Its `with` block ends the stream, or tells the readers of an exception."""

    _held: handles.StoredHandle | None  # None once it is closed

    def __init__(
        self,
        directory: Directory,
        name: str | None,
        limit: int | str | None,
        readers: int,
        build: Callable[[Any], Node],
        on_replace: Callable[[changes.Removed | None], None],
    ) -> None:
        self._limit: int | None = parse_size(limit)
        if isinstance(readers, bool) or not isinstance(readers, int | np.integer) or readers < 1:
            raise ArgumentValueError(f"readers= takes a whole number from 1 up, not {readers!r}.")
        self._directory = directory
        self._readers = int(readers)
        self._build = build
        self._owner = os.getpid()
        self._lock = threading.Lock()
        self._is_torn = False  # nobody can tell whether readers have got the last chunk
        self._first: Outline | None = None
        self._kept: collections.deque[int] = collections.deque()  # the sizes of a bounded stream's chunks
        self._kept_bytes = 0
        image = Image(handles.encode(Node(STREAM, {"bounded": limit is not None}), directory), name)
        self._id = image.id
        self._journal = JournalWriter(directory, image.id)
        # A writer that is dropped unclosed must not leave its readers waiting.
        weakref.finalize(self, self._journal.let_go)
        replaced = changes.put(directory, image, self._journal.create)
        file = reading.open_any(directory, image.id)
        if file is None:
            raise StreamError("the stream was deleted or replaced as it began.")
        self._held = handles.hold(file)
        on_replace(replaced)

    @property
    def id(self) -> ObjectID:
        """The stream. It can be read, and assembled with others, from the start."""
        return self._id

    def write(self, chunk: Any) -> None:
        """Append a table, an array or bytes, with the same columns and types as the first chunk."""
        node = self._build(chunk)
        found = outline(node)
        with self._lock:
            if self._held is None or os.getpid() != self._owner:
                raise ArgumentValueError(
                    "this stream is closed, or belongs to the process that forked this one."
                )
            if self._is_torn:
                raise StreamError(f"this stream cannot go on: {_TORN}. Start another.")
            self._check(found, chunk, kind_of(node).is_chunk)
            image = Image(handles.encode(node, self._directory), None)
            file = self._store(image)
            try:
                self._is_torn = True
                self._journal.append(image.id)
            finally:
                file.close()
            self._first = self._first or found
            if self._limit is not None:
                self._kept.append(image.size)
                self._kept_bytes += image.size
            self._is_torn = False

    def close(self) -> None:
        """End the stream, as leaving the `with` block does."""
        self._end(None)

    def __enter__(self) -> StreamWriter:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is None:
            self._end(None)
            return
        try:
            self._end(f"{type(error).__name__}: {error}")
        except OSError as failure:  # the caller needs their own exception, and readers see the writer go
            error.add_note(f"The stream's readers could not be told of this: {failure}")

    def __repr__(self) -> str:
        state = "closed" if self._held is None else "open"
        return f"<crossdock.StreamWriter {self._id}: {state}, {self._journal.count} chunks>"

    def _end(self, error: str | None) -> None:
        if os.getpid() != self._owner:
            return
        with self._lock:
            if self._held is not None:
                try:
                    self._journal.end(error or (_TORN if self._is_torn else None))
                finally:
                    self._held = None

    def _check(self, found: Outline, chunk: Any, is_chunk: bool) -> None:
        if not is_chunk or (found.family == "Tensor" and not found.shape):
            raise ConversionError(
                f"a chunk is a table, an array of rows or bytes, not this {type_name(type(chunk))}."
            )
        first = self._first or found
        difference = found.difference(first)
        if difference is None and found.shape[1:] != first.shape[1:]:
            difference = f"its rows have the shape {found.shape[1:]}, not {first.shape[1:]}"
        if difference:
            raise ConversionError(
                f"chunk {self._journal.count} does not match the first chunk of the stream: {difference}. "
                "It was not written. Convert it, or start another stream."
            )

    def _store(self, image: Image) -> reading.OpenFile:
        """A chunk that is larger than the limit goes through alone."""
        while self._limit is not None and self._kept and self._kept_bytes + image.size > self._limit:
            self._wait_for_readers()
        while True:
            try:
                return changes.put_unlisted(self._directory, image)
            except StoreFull:
                if not self._kept:
                    raise
            self._wait_for_readers()

    def _wait_for_readers(self) -> None:
        """Until one or more chunks have been dropped."""
        first, pause, deadline = self._journal.count - len(self._kept), 1e-4, time.monotonic() + GRACE
        while True:
            dropped, deserted = self._journal.drop_consumed(self._readers)
            if dropped > first:
                self._kept_bytes -= sum(self._kept.popleft() for _ in range(dropped - first))
                return
            if not deserted:
                deadline = time.monotonic() + GRACE
            if deserted and (dropped or time.monotonic() > deadline):
                raise StreamError("this bounded stream is full, and all its readers have stopped reading.")
            if not self._journal.has_readers and not reading.exists(self._directory, self._id):
                raise StreamError(
                    "this bounded stream is full, and was deleted or replaced before it was read."
                )
            time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)
