"""The stored pieces of a source, and the Node that links such pieces end to end."""

from __future__ import annotations

import dataclasses
import socket
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from crossdock import ConversionError, Handle, Node, Partitions, ResolverContext, default_builder_context
from crossdock.extend import once
from crossdock_tables._frames.arrow.tables import resolve_schema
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

if TYPE_CHECKING:
    from crossdock import Store

FRAME, SERIES = "crossdock::DataFrame", "crossdock::Series"
_PLAIN = (*TABLES, SERIES, TENSOR)
_SAMPLED = 16  # rows, which tell what a column of objects holds
_SMALL = 16 << 10


class Piece(NamedTuple):
    member: Node | Handle
    rows: int
    is_view: bool = False
    nbytes: int | None = None  # if they are known


def staged(store: Store, value: Any, rows: int) -> Piece:
    node = default_builder_context.bound(store, store.allow_pickle)(value)
    return Piece(store.stage(node), rows, False, node.nbytes)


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

    opened: Node | None = None
    """The piece that stands for all, if it is open already."""

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    @once
    def last(self) -> Node:
        """The piece that stands for all. After appends it is the smallest."""
        piece = next((each for each in reversed(self.pieces) if each.rows), self.pieces[-1])
        return self.opened or piece.member.open()

    @once
    def sample(self) -> Any:
        """Some rows, as a value. Of pandas data they are few, since it would make all their objects."""
        is_pandas = self.of in (FRAME, SERIES)
        if self.last.typename in _PLAIN and not (is_pandas and self.last.nbytes > _SMALL):
            value = self.resolvers.default(self.last)
            return value.iloc[:_SAMPLED] if is_pandas and len(value) > _SAMPLED else value
        draft = ViewDraft.same_as(self.last, {})
        return copy_value(View(draft.taking(range(len(draft.rows))[:_SAMPLED]).node(), self.resolvers))

    @once
    def schema(self) -> Any:
        """Of Arrow data."""
        return resolve_schema(self.last) if self.last.typename in TABLES else self.sample.schema

    def value(self, piece: Piece, columns: list[int] | None = None) -> Any:
        node = piece.member.open()
        if columns is not None:
            node = dataclasses.replace(ViewDraft.over(node, {}), columns=list(columns)).node()
        return self.resolvers.default(node)


def source_of(node: Node, title: str, resolvers: ResolverContext) -> Source:
    """`node` is stored."""
    part = node.meta.get("part")
    if node.typename in GLOBALS and is_in_pieces(node):
        layout = Partitions(node)
        _check(title, node.meta["of"], layout.shape, bool(layout.missing))
        pieces = list(map(Piece, map(link, layout.local.values()), node.meta["lengths"][0]))
        return Source(title, node.meta["of"], layout.shape[1:], pieces, resolvers)
    if node.typename == WINDOWS:
        raise ConversionError(
            f"{title} has windows of a table. Concat the tables, and make the windows with group=."
        )
    if node.typename in (FLATTENED, GLOBAL_TENSOR):  # only a view can choose rows of these
        node = ViewDraft.over(node, {"of": TENSOR}).node()
    if node.typename not in VIEWS:
        _check(title, node.typename, shape := shape_of(node) or (), False)
        pieces = [Piece(link(node), shape[0], False, node.nbytes)]
        return Source(title, node.typename, shape[1:], pieces, resolvers, opened=node)
    view = View(node, resolvers)
    _check(title, view.copy_typename, view.shape, view.is_spread)
    pieces = [Piece(link(node), view.shape[0], True)]
    if "concat" in node.meta and view.base.typename == CONCAT:  # a concat of concats does not nest
        members, lengths = pieces_of(view.base)[0], view.base.meta["lengths"]
        are_views = [member.open().typename in VIEWS for member in members]
        pieces = list(map(Piece, map(link, members), lengths, are_views))
    return Source(title, view.copy_typename, view.shape[1:], pieces, resolvers, part)


def _check(title: str, of: str, shape: tuple[int, ...], is_spread: bool) -> None:
    if of not in _PLAIN or not shape:
        raise ConversionError(
            f"{title} is a {of}{' with no dimensions' * (of == TENSOR)}. Only tables, Series and tensors of "
            "rows can be put end to end."
        )
    if is_spread:
        raise ConversionError(
            f"{title} has partitions on other hosts. Get it under crossdock.for_dask(), concat it there, and "
            "put the result."
        )


def misfit(source: Source, first: Source, problem: str) -> ConversionError:
    return ConversionError(f"{source.title} cannot follow {first.title}: {problem}.")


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
        shape = [sum(lengths), *first.tail]
        return Node(CONCAT, {"of": of, "shape": shape, "lengths": lengths}, None, members)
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
    total, *tail = base.meta["shape"] if base.typename == CONCAT else map(sum, base.meta["lengths"])
    of = base.meta["of"] if base.typename == CONCAT else base.typename
    meta = {"shape": [total - skipped, *tail], "range": [skipped, 1], "of": of}
    return Node(VIEW, meta | about, members={"base": base})


def resolve_concat(node: Node, resolvers: ResolverContext) -> Any:
    return copy_value(View(finished(node, {}), resolvers))
