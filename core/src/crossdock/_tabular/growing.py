"""One Coding for the chunks of a stream, which come one after another."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

from crossdock._errors import ConversionError
from crossdock._kernel.active import default_resolver_context
from crossdock._node import Node
from crossdock._tabular.coding import Coding
from crossdock._tabular.learning.learner import make_coding
from crossdock._tabular.options import Request
from crossdock._tabular.selection import labels_of
from crossdock._types.columns.stored import StoredTable
from crossdock._types.columns.table import Table
from crossdock._types.partitions.table import JoinedTable

_GROWING = ("categories", "classes", "text")


def chunk_table(chunk: Node, names: list[Any] | None = None) -> Table:
    if chunk.typename == "crossdock::Bytes":
        raise ConversionError("a stream of bytes has no rows. Get it with framework='default'.")
    return StoredTable(chunk, default_resolver_context, names)


class GrowingCoding:
    """The Coding of chunk after chunk. A new value gets the next code, so no code ever changes."""

    def __init__(self, request: Request, like: Coding | None) -> None:
        self._request, self._like = request, like
        self._numbers: set[Any] = set()
        self.coding: Coding | None = None
        self.names: list[Any] | None = None  # of the columns of every chunk

    def add(self, table: Table) -> Coding:
        own, self.names = make_coding(table, self._request, self._like), table.names
        if self._like is not None:
            self.coding = own
            return own
        self._refuse_mixed(table, own)
        if own.pad:  # by chance, the lists of another column may differ in length in a later chunk
            self._request = dataclasses.replace(self._request, steps=self._request.steps | {"pad": own.pad})
        self.coding = _expecting_nulls(table, own) if self.coding is None else _grown(self.coding, own)
        return self.coding

    def _refuse_mixed(self, table: Table, own: Coding) -> None:
        """A column of objects may hold numbers in one chunk, which the codes of another would pass for."""
        lists = {*own.pad, *(self.coding or own).uncoded}
        for name in (*own.features, *labels_of(table, self._request)[0]):
            if name in lists:
                continue
            column, held_numbers = table[name], name in self._numbers
            if column.kind != "number" and held_numbers:
                raise ConversionError(f"column {name!r} held numbers in an earlier chunk, but does not here.")
            if column.kind == "number" and not held_numbers and not column.is_all_null:
                self._numbers.add(name)


def nullable(table: Table, coding: Coding) -> list[Any]:
    """The features that may have nulls in some chunk. Only a plain numpy column cannot."""
    return [each.name for each in coding._features if each.part or not table[each.column].neighbours]


def _expecting_nulls(table: Table, coding: Coding) -> Coding:
    for name in nullable(table, coding):
        if name in coding.dtypes or name in coding.categories:
            coding.dtypes[name] = coding.dtypes.get(name, ["int64"])[0], True
    return coding


def _grown(earlier: Coding, later: Coding) -> Coding:
    """`earlier` itself if nothing is new, so that what has been worked out from it serves again."""

    def union(old: Any, new: Any) -> Any:
        if old is None or new is None:
            return new if old is None else old
        if isinstance(old, dict):
            return {name: union(old.get(name), new.get(name)) for name in {**old, **new}}
        return list(dict.fromkeys([*old, *new]))

    grown = {name: union(getattr(earlier, name), getattr(later, name)) for name in _GROWING}
    grown["shapes"] = {k: v for k, v in later.shapes.items() if k not in earlier.uncoded} | earlier.shapes
    is_same = all(value == getattr(earlier, name) for name, value in grown.items())
    return earlier if is_same else dataclasses.replace(earlier, **grown)


def coding_of_chunks(chunks: Iterable[Node], request: Request, like: Coding | None) -> Coding | None:
    growing = GrowingCoding(request, like)
    for chunk in chunks:
        growing.add(chunk_table(chunk, growing.names))
    return growing.coding


def coding_of_stream(node: Node, request: Request, like: Coding | None) -> Coding:
    """It waits for the end, since any chunk may bring new categories."""
    from crossdock._types.streams.reader import Chunks

    chunks = Chunks(node)
    if chunks.bounded:
        raise ConversionError(
            "finding the coding of a bounded stream would use it up. Read its dataset's `coding`."
        )
    if like is None and request.needs_all_rows:
        members = {at: chunk.handle or chunk for at, chunk in enumerate(chunks.read())}
        joined = JoinedTable(members, default_resolver_context, "chunk")
        found = make_coding(joined, request, None) if members else None
    else:
        found = coding_of_chunks(chunks.read(), request, like)
    if found is None:
        raise ConversionError("a stream with no chunks has no coding.")
    return found
