"""Reading a stream."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Generator, Iterator
from typing import Any

from crossdock._errors import ConversionError, CrossdockError, name_subject
from crossdock._kernel.active import resolvers_for
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._store import handles
from crossdock._store.journal import Journal
from crossdock._types.offering import ArrowStream
from crossdock._types.typenames import PARALLEL_STREAM


class Chunks:
    """The Nodes of a stream's chunks. It holds the stream, and pickles as a Handle."""

    def __init__(self, node: Node, resolvers: ResolverContext | None = None) -> None:
        """The `resolvers` that it was given to tell whether it is one of several parallel streams."""
        self.handle, self.bounded = node.handle, bool(node.meta.get("bounded"))
        directory = handles.directory_of(self.handle)
        if self.handle is None or directory is None:
            raise ConversionError("a stream can be read only in the store that it was written to.")
        self.id, self._journal = self.handle.id, Journal(directory, self.handle.id)
        within = None if resolvers is None else resolvers.container
        self.is_parallel = within is not None and within.node.typename == PARALLEL_STREAM
        first = within.node.members.get("0") if within and self.is_parallel else None
        self.leader = None if first is None else Chunks(first.open())  # of the ParallelStream, if it is here

    def has(self, index: int) -> bool:
        """Whether that chunk is there now."""
        return self._journal.has(index)

    def dropped(self) -> int:
        """How many chunks a bounded stream has dropped."""
        return self._journal.dropped()

    def state(self) -> str:
        """Such as "ended"."""
        return self._journal.state()

    def peek(self, index: int) -> Node | None:
        """Wait for one chunk, without counting as a reader. None if the stream ends before it."""
        try:
            file = self._journal.open_chunk(index)
            return handles.read_node(file) if file else None
        except CrossdockError as error:
            name_subject(error, f"stream {self.id}")
            raise

    def read(self, sharers: int = 1) -> Generator[Node, None, None]:
        """Every chunk. To a bounded stream, this many `sharers` together count as one reader."""
        with self._journal.cursor(sharers) if self.bounded else contextlib.nullcontext() as move_to:
            for index in itertools.count():
                chunk = self.peek(index)
                if chunk is None:
                    return
                if move_to is not None:
                    move_to(index + 1)  # the mapping holds the chunk from here on
                yield chunk
                del chunk  # or it would keep its space while we wait for the next


class Stream:
    """An iterable of a stream's chunks. Each loop over it starts at the first, and waits for the writer."""

    # The reader of the stream's Handle has all columns.
    __arrow_c_stream__ = ArrowStream(lambda stream: None if stream._options else stream._chunks.handle)

    def __init__(self, chunks: Chunks, resolvers: ResolverContext, options: dict[str, Any]) -> None:
        self._chunks = chunks
        self._resolvers = resolvers
        self._options = options

    def __iter__(self) -> Iterator[Any]:
        with contextlib.closing(self._chunks.read()) as chunks:
            yield from map(functools.partial(self._resolvers, **self._options), chunks)

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_framework, (self._chunks, self._resolvers.framework, self._options)

    def __repr__(self) -> str:
        kind = "bounded stream" if self._chunks.bounded else "stream"
        return f"<crossdock {kind} {self._chunks.id}: iterate over it for its chunks>"


def _in_framework(chunks: Chunks, framework: str, options: dict[str, Any]) -> Stream:
    return Stream(chunks, resolvers_for(framework), options)


def resolve_stream(node: Node, resolvers: ResolverContext, *, columns: Any = None) -> Stream:
    return Stream(Chunks(node), resolvers, {} if columns is None else {"columns": columns})
