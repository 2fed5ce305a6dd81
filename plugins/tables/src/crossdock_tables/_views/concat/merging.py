"""Keeping the pieces of a growing name few: eight of about one size become one, up to a limit."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from crossdock import ConversionError, Node, StoreFull, default_builder_context
from crossdock_tables._frames.typenames import TENSOR
from crossdock_tables._views.concat.pieces import Piece, Source, linked
from crossdock_tables._views.tensors import shared_rows

if TYPE_CHECKING:
    from crossdock import Store

FAN_IN = 8
MOST_BYTES = 256 << 20  # of a merged piece, which bounds the time and the spare memory that one append takes


def mergeable(rows: list[int], sizes: list[int], max_rows: int | None) -> int:
    """How many of the last pieces to merge: as many as hold `FAN_IN` times the rows of their first."""
    # The rows that a buffer has dropped keep their space until all of their piece has gone.
    most_rows = math.inf if max_rows is None else max_rows / 4
    found = total = nbytes = 0
    for count, (length, size) in enumerate(zip(reversed(rows), reversed(sizes), strict=True), 1):
        total, nbytes = total + length, nbytes + size
        if nbytes > MOST_BYTES or total > most_rows:
            break
        if count > 1 and total >= FAN_IN * length:
            found = count
    return found


def merged(store: Store, pieces: list[Piece], like: Source) -> Piece | None:
    """None where there is no room for a copy, or it would need a pickle. The pieces are as good."""
    whole, resolvers = linked(pieces, like), like.resolvers
    with contextlib.suppress(StoreFull, ConversionError):
        if like.of == TENSOR:
            node = shared_rows(whole, resolvers, False)
        elif isinstance(value := resolvers.default(whole), pa.Table):
            node = default_builder_context(
                pa.table(list(map(_one_chunk, value.columns)), schema=value.schema)
            )
        else:
            node = _in_one_chunk(default_builder_context.bound(store, store.allow_pickle)(value), like)
        return Piece(store.stage(node), sum(piece.rows for piece in pieces), False, node.nbytes)
    return None


def _in_one_chunk(node: Node, like: Source) -> Node:
    """pandas leaves text in the chunks that it came in."""
    if node.typename == "crossdock::ChunkedArray":
        return default_builder_context(_one_chunk(like.resolvers.default(node)))
    node.members = {name: _in_one_chunk(member.open(), like) for name, member in node.members.items()}
    return node


def _one_chunk(column: Any) -> Any:
    is_ordered = pa.types.is_dictionary(column.type) and column.type.ordered
    if not is_ordered or all(each.dictionary.equals(column.chunk(0).dictionary) for each in column.chunks):
        with contextlib.suppress(pa.ArrowException):  # such as more categories than the codes can count
            return pa.chunked_array([pa.concat_arrays(column.chunks)])
    return column
