"""The stored pieces of a source, and the Node that links such pieces end to end."""

from __future__ import annotations

import dataclasses
import socket
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crossdock import ConversionError, Handle, Node, Partitions, ResolverContext
from crossdock.extend import once
from crossdock_tables._frames.partitions.pieces import CONCAT, is_in_pieces, pieces_of
from crossdock_tables._frames.typenames import (
    FLATTENED,
    GLOBAL_FRAME,
    GLOBAL_TENSOR,
    GLOBALS,
    TABLES,
    TENSOR,
    VIEW,
    VIEWS,
    WINDOWS,
)
from crossdock_tables._views.copies import copy_value
from crossdock_tables._views.drafts import ViewDraft, link
from crossdock_tables._views.view import View, shape_of

SERIES = "crossdock::Series"
_PLAIN = (*TABLES, SERIES, TENSOR)
_SAMPLED = 16  # rows, which tell what a column of objects holds


class Piece(NamedTuple):
    member: Node | Handle
    rows: int
    is_view: bool = False


@dataclass
class Source:
    """Some pieces with the same columns and types."""

    title: str  # for an error
    of: str  # the typename of its copy
    tail: tuple[int, ...]  # its shape, but for the rows
    pieces: list[Piece]
    resolvers: ResolverContext
    part: str | None = None
    columns: dict[Any, Any] | None = None
    """In place of pieces: Arrow columns that are not stored yet."""
    untyped: set[Any] = field(default_factory=set)
    """Those of them that were Python's own values."""
    first_label: int | None = None
    """Where a pandas index has no name, rows without labels are numbered from here."""

    @once
    def last(self) -> Node:
        """The piece that stands for all. After appends it is the smallest."""
        return next((each for each in reversed(self.pieces) if each.rows), self.pieces[-1]).member.open()

    @once
    def sample(self) -> Any:
        """A few rows, as a value."""
        if self.last.typename in _PLAIN and self.of != "crossdock::DataFrame":  # which copies nothing
            return self.resolvers.default(self.last)
        draft = ViewDraft.same_as(self.last, {})
        return copy_value(View(draft.taking(range(len(draft.rows))[:_SAMPLED]).node(), self.resolvers))

    def value(self, piece: Piece, columns: list[int] | None = None) -> Any:
        node = piece.member.open()
        if columns is not None:
            node = dataclasses.replace(ViewDraft.over(node, {}), columns=list(columns)).node()
        return self.resolvers.default(node)


def source_of(node: Node, title: str, resolvers: ResolverContext) -> Source:
    """`node` is stored."""
    shape = shape_of(node) or ()
    if node.typename == FLATTENED or (node.typename in GLOBALS and not is_in_pieces(node)):
        about = {"of": TENSOR} | {key: node.meta[key] for key in ("part",) if key in node.meta}
        node = ViewDraft.over(node, about).node()  # only a view can choose rows of these
    view = View(node, resolvers) if node.typename in VIEWS else None
    of = view.copy_typename if view else node.meta["of"] if node.typename in GLOBALS else node.typename
    if node.typename == WINDOWS:
        raise ConversionError(
            f"{title} has windows of a table. Concat the tables, and make the windows with group=."
        )
    if of not in _PLAIN or not shape:
        raise ConversionError(
            f"{title} is a {of}{' with no dimensions' * (of == TENSOR)}. Only tables, Series and tensors of "
            "rows can be put end to end."
        )
    if view.is_spread if view else node.typename in GLOBALS and Partitions(node).missing:
        raise ConversionError(
            f"{title} has partitions on other hosts. Get it under crossdock.for_dask(), concat it there, and "
            "put the result."
        )
    return Source(title, of, shape[1:], _pieces(node, view, shape[0]), resolvers, node.meta.get("part"))


def _pieces(node: Node, view: View | None, rows: int) -> list[Piece]:
    # A concat of concats does not nest.
    if view is not None and "concat" in node.meta and view.base.typename == CONCAT:
        node, view = view.base, None
    if view is not None:
        return [Piece(link(node), rows, True)]
    if not is_in_pieces(node):
        return [Piece(link(node), rows)]
    members, starts = pieces_of(node)
    return [
        Piece(link(member), length, node.typename == CONCAT and member.open().typename not in _PLAIN)
        for member, length in zip(members, (starts[1:] - starts[:-1]).tolist(), strict=True)
    ]


def common_part(sources: Iterable[Source]) -> dict[str, Any]:
    """As meta: they are a training part, or held out, only if all are."""
    (part, *others) = {source.part for source in sources}
    return {} if part is None or others else {"part": part}


def linked(pieces: Sequence[Piece], first: Source) -> Node:
    """Their whole or, with a view or a repeat among them, the base for a view. `first` has their types."""
    lengths = [piece.rows for piece in pieces]
    members = {str(at): piece.member for at, piece in enumerate(pieces)}
    handles = [each.member for each in pieces if isinstance(each.member, Handle) and not each.is_view]
    of = "crossdock::Table" if first.of == "crossdock::RecordBatch" else first.of
    if len(set(handles)) < len(pieces):
        return Node(
            CONCAT, {"of": of, "shape": [sum(lengths), *first.tail], "lengths": lengths}, None, members
        )
    meta = {
        "of": of,
        "lengths": [lengths, *([length] for length in first.tail)],
        "ids": [handle.id for handle in handles],
        "hosts": [socket.gethostname()] * len(pieces),
    }
    return Node(GLOBAL_TENSOR if of == TENSOR else GLOBAL_FRAME, meta, None, members)


def finished(base: Node, about: dict[str, Any], skipped: int = 0) -> Node:
    """`base` itself, or a view of it if it is a part, has views in it, or its first rows are `skipped`."""
    if base.typename != CONCAT and not skipped and "part" not in about:
        base.meta |= about
        return base
    total, *tail = shape_of(base) or ()
    of = base.meta["of"] if base.typename == CONCAT else base.typename
    meta = {"shape": [total - skipped, *tail], "range": [skipped, 1], "of": of}
    return Node(VIEW, meta | about, members={"base": base})


def resolve_concat(node: Node, resolvers: ResolverContext) -> Any:
    return copy_value(View(finished(node, {}), resolvers))
