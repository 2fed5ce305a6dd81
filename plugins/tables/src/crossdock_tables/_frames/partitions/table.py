"""The local partitions of a GlobalDataFrame as one Table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from crossdock import ConversionError, Handle, Node, Partitions, ResolverContext
from crossdock.extend import once, paused_for
from crossdock_tables._frames.columns.arrays import Pieces, select
from crossdock_tables._frames.columns.stored import StoredTable
from crossdock_tables._frames.columns.table import ColumnMetadata, Table
from crossdock_tables._frames.partitions.categories import joined_categories
from crossdock_tables._frames.partitions.frames import with_all_categories
from crossdock_tables._frames.partitions.vocabulary import MOST_VALUES, VOCABULARY


class JoinedTable(Table):
    """Tables with the same columns, one after another. Each is a block, which an error calls a `word`."""

    is_one_block = False

    def __init__(self, members: Mapping[int, Node | Handle], resolvers: ResolverContext, word: str) -> None:
        self._members, self._resolvers, self._word = members, resolvers, word

    def _nodes(self) -> Iterable[Node]:
        return (member.open() for member in self._members.values())

    @once
    def _parts(self) -> list[Table]:
        with paused_for(len(self._members)):
            parts: list[Table] = [StoredTable(node, self._resolvers, self.names) for node in self._nodes()]
        for index, part in zip(self._members, parts, strict=True):
            part.where = f", {self._word} {index}"
        return parts

    @once
    def _first(self) -> Table:
        return StoredTable(next(iter(self._members.values())).open(), self._resolvers)

    @once
    def names(self) -> list[Any]:
        return self._first.names

    @once
    def index_names(self) -> frozenset[Any]:
        return self._first.index_names

    @once
    def is_column(self) -> bool:
        return self._first.is_column

    @once
    def rows(self) -> int:
        return sum(part.rows for part in self._parts)

    @once
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self._parts)

    def metadata(self, position: int) -> ColumnMetadata:
        return self._first.metadata(position)

    def _array(self, position: int) -> Any:
        arrays = [part.array(position) for part in self._parts]
        if hasattr(arrays[0], "categories"):
            arrays = with_all_categories(arrays, f"column {self.names[position]!r}")
        return Pieces(arrays)

    def blocks(self) -> list[Table]:
        if self.is_small:
            return list(self._parts)
        return [block for part in self._parts for block in part.slices(part.where)]

    def values(self, position: int, found: list[list[Any]]) -> list[Any]:
        return joined_categories(found)


class PartitionedTable(JoinedTable):
    def __init__(self, node: Node, resolvers: ResolverContext, local: bool) -> None:
        layout = Partitions(node)
        super().__init__(layout.here(local), resolvers, "partition")
        self._node, self._layout, self._is_whole = node, layout, not layout.missing

    def _nodes(self) -> Iterable[Node]:
        return self._layout.nodes(True)

    @once
    def _vocabulary(self) -> dict[int, Any]:
        member = self._node.members.get(VOCABULARY)
        return {} if member is None or self._is_whole else self._resolvers.default(member)[0]

    def coded_elsewhere(self, position: int) -> bool:
        return position in self._vocabulary

    def values(self, position: int, found: list[list[Any]]) -> list[Any]:
        everywhere = True if self._is_whole else self._vocabulary.get(position)
        if everywhere is None:
            raise ConversionError(
                f"column {self.names[position]!r} has over {MOST_VALUES:,} values or holds numbers, and "
                "those on other hosts are unknown here, so each host would code it differently. Pass one "
                "Coding as like= on all."
            )
        return everywhere if isinstance(everywhere, list) else joined_categories(found)

    def check_learnable(self, option: str) -> None:
        if not self._is_whole:
            raise ConversionError(
                f"{option} learns from all rows, but other hosts have some, so each host would learn "
                "something else. Make one Coding under crossdock.for_dask(), and pass it as like= on all."
            )


class ConcatTable(JoinedTable):
    """Tables and views, one after another."""

    def __init__(self, parts: list[Table]) -> None:
        vars(self).update(_parts=parts, _first=parts[0])
        for at, part in enumerate(parts):
            part.where = f", piece {at}"

    def _array(self, position: int) -> Any:
        arrays = [part.array(position) for part in self._parts]
        if hasattr(select(arrays[0], slice(0, 0)), "categories"):
            arrays = with_all_categories(list(map(select, arrays)), f"column {self.names[position]!r}")
        return Pieces(arrays)

    def basis(self, name: Any) -> tuple[Table, Any]:
        """The parts of a split bring the categories of their sources."""
        bases = [part.basis(name) for part in self._parts]
        if all(table is part for (table, _), part in zip(bases, self._parts, strict=True)):
            return self, name
        whole = self.computed(("basis", name), lambda: ConcatTable([_Renamed(*each, name) for each in bases]))
        return whole, name


class _Renamed(Table):
    """One column of a table."""

    def __init__(self, table: Table, name: Any, new_name: Any) -> None:
        self._table, self._position = table, table.position(name)
        self.names, self.rows, self.nbytes = [new_name], table.rows, table.nbytes // len(table.names)

    def _array(self, position: int) -> Any:
        return self._table.array(self._position)

    def metadata(self, position: int) -> ColumnMetadata:
        return self._table.metadata(self._position)
