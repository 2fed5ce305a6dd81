"""Learning from a table whose partitions lie on several hosts. Each block is read where it is."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from crossdock import Node, Partitions, ResolverContext, connect, default_resolver_context
from crossdock.extend import current_builders, once, resolvers_for
from crossdock_tables._frames.columns.stored import StoredTable
from crossdock_tables._frames.columns.table import ColumnMetadata, Table
from crossdock_tables._frames.partitions.categories import joined_categories
from crossdock_tables._frames.typenames import GLOBAL_FRAME, VIEWS
from crossdock_tables._views.sources import check_training
from crossdock_tables._views.view import Added, View

if TYPE_CHECKING:
    from crossdock import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Hosts:
    """A framework that reaches other hosts passes this to `resolvers.provide`, so that `coding` learns there.

    `survey(table, resolvers)` gives an empty table of the same columns, and `each(function, column)`. That
    calls `function` with each partition where it lies, of which it needs only that column, and gives the
    results in order.
    """

    survey: Callable[[Node, ResolverContext], tuple[Any, Callable[..., Any]]]


def remote_table(node: Node, store: Store | None) -> Table | None:
    """If other hosts have some of its rows, and the active framework can reach them."""
    resolvers = resolvers_for(None)
    if node.typename not in (GLOBAL_FRAME, *VIEWS) or (hosts := resolvers.provided(Hosts)) is None:
        return None
    is_spread = View(node).is_spread if node.typename in VIEWS else Partitions(node).missing
    return _RemoteTable(node, hosts, resolvers.bound(store or connect(), False)) if is_spread else None


def _table(value: Any) -> Table:
    return StoredTable(current_builders()(value), default_resolver_context)


def _on_partition(function: Callable[[Table], T], partition: Any) -> list[T]:
    return list(_table(partition).each(function))


class _RemoteTable(Table):
    """It has no rows here, so it can only be surveyed."""

    rows = nbytes = 0
    is_one_block = False

    def __init__(self, node: Node, hosts: Hosts, resolvers: ResolverContext) -> None:
        self._view, self._resolvers = View(node) if node.typename in VIEWS else None, resolvers
        self._hosts = hosts
        empty, self._each = hosts.survey(node, resolvers)
        self._empty = _table(empty)
        self.names, self.index_names = self._empty.names, self._empty.index_names

    def _array(self, position: int) -> Any:
        return self._empty.array(position)

    def each(self, function: Callable[[Table], T], only: Any = None) -> Iterator[T]:
        found = self._each(functools.partial(_on_partition, function), only)
        return (result for results in found for result in results)

    def metadata(self, position: int) -> ColumnMetadata:
        return self._empty.metadata(position)

    def values(self, position: int, found: list[list[Any]]) -> list[Any]:
        return joined_categories(found)

    @once
    def _base(self) -> Table:
        assert self._view is not None
        return _RemoteTable(self._view.base, self._hosts, self._resolvers)

    def basis(self, name: Any) -> tuple[Table, Any]:
        view, position = self._view, self.position(name)
        column = position if view is None or view.columns is None else view.columns[position]
        if view is None or not view.is_part or isinstance(column, Added):
            return self, name
        return self._base.basis(self._base.names[column])

    def check_learnable(self, option: str) -> None:
        if self._view is not None:
            check_training(self._view, option)
