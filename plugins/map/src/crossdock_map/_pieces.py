"""Finished work in the store.

A piece is a table of what the function returned for some batches. Its buffer "map" has, for each of them, the
hash of the input and the number of rows returned. A result links its pieces, so it is its own cache.
"""

from __future__ import annotations

import contextlib
import glob
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import crossdock as cd
from crossdock_map._numbers import joined_node
from crossdock_map._outputs import Seen, widened

MARK = "map"
PIECE_BYTES = 16 << 20
INDEX = np.dtype([("digest", "V16"), ("rows", "<i8")])
_SMALL_BYTES = 1 << 20  # below which a piece costs more in pages and in every read than one copy of it does


class Piece(NamedTuple):
    handle: cd.Handle
    batches: Any  # an array of INDEX
    schema: Any
    nbytes: int

    @staticmethod
    def of(handle: cd.Handle) -> Piece:
        node = handle.open()
        schema = cd.default_resolver_context(node).schema
        return Piece(handle, np.frombuffer(node.buffers[MARK], INDEX).copy(), schema, node.nbytes)


class Run(NamedTuple):
    """Consecutive batches of a piece, and the rows of the source that they stand for."""

    rows: range
    piece: Piece
    batches: slice

    @property
    def seen(self) -> Seen:
        return Seen(self.piece.schema, self.rows, not self.piece.batches["rows"][self.batches].any())

    def table(self) -> Any:
        lengths = self.piece.batches["rows"]
        table = cd.default_resolver_context(self.piece.handle.open())
        return table.slice(int(lengths[: self.batches.start].sum()), int(lengths[self.batches].sum()))


def written(store: cd.Store, tables: Sequence[Any], index: Any, name: str | None = None) -> Piece:
    """With the `name` of its result, it is listed as unfinished work, and so outlives this process."""
    node, schema = joined_node(tables), tables[0].schema
    node = cd.Node(node.typename, node.meta, {**node.lazy_buffers, MARK: index.view(np.uint8)}, node.members)
    if name is None:
        return Piece(store.stage(node), index, schema, node.nbytes)
    listed = store.publish(node, name=f"{name}.unfinished/{uuid.uuid4().hex}")
    return Piece(store.handle(listed), index, schema, node.nbytes)


def unfinished(store: cd.Store, name: str) -> list[cd.Entry]:
    return store.ls(f"{glob.escape(name)}.unfinished/{'[0-9a-f]' * 32}")


def forget_unfinished(store: cd.Store, name: str) -> None:
    for entry in unfinished(store, name):
        store.delete(entry, missing_ok=True)


def kept(store: cd.Store, name: str) -> dict[bytes, tuple[Piece, int]]:
    """Where the store has each batch that was finished for this name, by the hash of its input."""
    references: list[Any] = [entry.id for entry in unfinished(store, name)]
    with contextlib.suppress(cd.ObjectNotFound, cd.CorruptObject, cd.ConversionError):
        if MARK in (node := store.node(name)).meta:
            whole = cd.Partitions(node.members.get(MARK, node))
            references += [each.open().handle for each in whole.local.values()]
    found: dict[bytes, tuple[Piece, int]] = {}
    for reference in references:
        with contextlib.suppress(cd.ObjectNotFound, cd.CorruptObject, KeyError):  # it can be made again
            piece = Piece.of(store.handle(reference))
            found |= {digest: (piece, at) for at, digest in enumerate(piece.batches["digest"].tolist())}
    return found


def in_order(runs: Iterable[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: run.rows.start)


def settled(store: cd.Store, runs: Iterable[Run], schema: Any) -> list[cd.Handle]:
    """The partitions of the result. Large pieces are linked as they are."""
    partitions = []
    for group in _groups(in_order(runs)):
        piece = group[0].piece
        index = np.concatenate([run.piece.batches[run.batches] for run in group])
        if len(group) > 1 or len(index) < len(piece.batches) or not piece.schema.equals(schema):
            piece = written(store, [widened(run.table(), schema, run.rows) for run in group], index)
        partitions.append(piece.handle)
    return partitions


def _groups(runs: Iterable[Run]) -> Iterator[list[Run]]:
    group: list[Run] = []
    filled = 0
    for run in runs:
        piece = run.piece
        nbytes = piece.nbytes * len(piece.batches[run.batches]) // len(piece.batches)
        if group and (nbytes >= _SMALL_BYTES or filled >= PIECE_BYTES // 2):
            yield group
            group, filled = [], 0
        group.append(run)
        filled += nbytes if nbytes < _SMALL_BYTES else PIECE_BYTES
    yield group
