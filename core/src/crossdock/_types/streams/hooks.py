from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable

from crossdock._errors import CrossdockError
from crossdock._kernel.active import kind_of, registry
from crossdock._kernel.kinds import Description, Kind, Outline
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._node import Node
from crossdock._types.describing import of_piece
from crossdock._types.partitions.layout import Partitions
from crossdock._types.streams.reader import Chunks, resolve_stream
from crossdock._types.typenames import PARALLEL_STREAM, STREAM


class _StreamKind(Kind):
    whole = PARALLEL_STREAM
    is_chunk = False

    def outline(self, node: Node) -> Outline:
        return Outline("Stream")

    def shape(self, node: Node) -> None:
        return None

    def describe(self, node: Node, rows: int | None) -> Description:
        """It waits for no chunk."""
        chunks, piece = Chunks(node), None
        first = chunks.dropped()
        stop = next(index for index in itertools.count(first) if not chunks.has(index))
        with contextlib.suppress(CrossdockError):  # it was dropped meanwhile
            piece = chunks.peek(first) if first < stop else None
        return of_piece(piece, rows, chunks=stop, state=chunks.state())

    def arrow_stream(self, node: Node) -> Callable[..., object] | None:
        """It waits for the first chunk. A stream that ends without one is an empty table."""
        streams = [node] if node.typename == STREAM else Partitions(node).nodes(False)
        first = next(filter(None, (Chunks(each).peek(0) for each in streams)), None)
        return (registry.kind("crossdock::Table") if first is None else kind_of(first)).arrow_stream(node)


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(STREAM, resolve_stream, kind=_StreamKind())
