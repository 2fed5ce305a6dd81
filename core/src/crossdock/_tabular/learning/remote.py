"""Learning from a table whose partitions lie on several hosts. Each block is read where it is."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from crossdock._client.connect import default_store
from crossdock._kernel import active
from crossdock._kernel.context import Request
from crossdock._kernel.once import once
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.columns.stored import StoredTable
from crossdock._types.columns.table import Notes, Table
from crossdock._types.partitions.categories import joined_categories
from crossdock._types.partitions.layout import Partitions
from crossdock._types.sources import check_training
from crossdock._types.typenames import GLOBAL_FRAME, VIEW
from crossdock._types.views.view import Added, View

if TYPE_CHECKING:
    from crossdock import Store

T = TypeVar("T")

# No object has this typename. A framework that reaches other hosts resolves it, with the member "table", to
# an empty table of the same columns and a function `each(function, column)`. That calls `function` with each
# partition, of which it needs only that column, and gives the results in order.
EACH_PARTITION = "crossdock::EachPartition"


def remote_table(node: Node, store: Store | None) -> Table | None:
    """If other hosts have some of its rows, and the active framework can reach them."""
    resolvers = active.current_resolvers()
    if node.typename not in (GLOBAL_FRAME, VIEW) or resolvers._registered(EACH_PARTITION) is None:
        return None
    is_spread = View(node).is_spread if node.typename == VIEW else Partitions(node).missing
    return _RemoteTable(node, resolvers._bound(Request(store or default_store()))) if is_spread else None


def _table(value: Any) -> Table:
    return StoredTable(active.build(value), active.default_resolver_context)


def _on_partition(function: Callable[[Table], T], partition: Any) -> list[T]:
    return list(_table(partition).each(function))


class _RemoteTable(Table):
    """It has no rows here, so it can only be surveyed."""

    rows = nbytes = 0
    is_one_block = False

    def __init__(self, node: Node, resolvers: ResolverContext) -> None:
        self._view, self._resolvers = View(node) if node.typename == VIEW else None, resolvers
        empty, self._each = resolvers(Node(EACH_PARTITION, members={"table": node}))
        self._empty = _table(empty)
        self.names, self.index_names = self._empty.names, self._empty.index_names

    def _array(self, position: int) -> Any:
        return self._empty.array(position)

    def each(self, function: Callable[[Table], T], only: Any = None) -> Iterator[T]:
        found = self._each(functools.partial(_on_partition, function), only)
        return (result for results in found for result in results)

    def notes(self, position: int) -> Notes:
        return self._empty.notes(position)

    def values(self, position: int, found: list[list[Any]]) -> list[Any]:
        return joined_categories(found)

    @once
    def _base(self) -> Table:
        assert self._view is not None
        return _RemoteTable(self._view.base, self._resolvers)

    def basis(self, name: Any) -> tuple[Table, Any]:
        view, position = self._view, self.position(name)
        column = position if view is None or view.columns is None else view.columns[position]
        if view is None or not view.is_part or isinstance(column, Added):
            return self, name
        return self._base.basis(self._base.names[column])

    def check_learnable(self, option: str) -> None:
        if self._view is not None:
            check_training(self._view, option)
