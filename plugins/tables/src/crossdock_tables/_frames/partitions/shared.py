"""Partitions that a process reads once, so that a new version of a growing name costs only what is new."""

from __future__ import annotations

import weakref
from typing import Any

from crossdock import CorruptObject, Handle
from crossdock.extend import once
from crossdock_tables._frames.columns.arrays import Pieces
from crossdock_tables._frames.columns.stored import StoredTable
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._frames.partitions.table import PartitionedTable


class Shared(Pieces):
    """One column of one partition. It lasts as long as any table that has it."""

    def __init__(self, array: Any) -> None:
        super().__init__([array])
        self.worked_out: dict[str, list[Any]] = {}


_columns: weakref.WeakValueDictionary[tuple[Any, ...], Shared] = weakref.WeakValueDictionary()


class SharedPartitions(PartitionedTable):
    """Its arrays may be those of another get, so a user must be given only copies of their rows."""

    def __init__(self, table: PartitionedTable) -> None:
        super().__init__(table._node, table._resolvers, True)

    @once
    def _lengths(self) -> list[int]:
        return [self._node.meta["lengths"][0][index] for index in self._members]

    @once
    def rows(self) -> int:
        return sum(self._lengths)

    @once
    def _keys(self) -> list[Any]:
        members = self._members.values()
        return [(each.store_path, each.key) if isinstance(each, Handle) else object() for each in members]

    def _array(self, position: int) -> Any:
        found = [_columns.get((key, position)) for key in self._keys]
        new = [at for at, column in enumerate(found) if column is None]
        for at in new:
            # Many small partitions are opened more quickly together.
            part = self._parts[at] if 2 * len(new) > len(found) else self._part(at)
            found[at] = _columns[self._keys[at], position] = column = Shared(part.array(position))
            if len(column) != self._lengths[at]:
                raise CorruptObject(
                    f"its partition {at} does not have the {self._lengths[at]:,} rows it should."
                )
        return Pieces(found)

    def _part(self, at: int) -> Table:
        def opened() -> Table:
            return StoredTable(list(self._members.values())[at].open(), self._resolvers, self.names)

        return self.computed(("part", at), opened)
