"""The tables of one container that have the same columns, and so share categories as parts do."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from crossdock import ConversionError, Node, ResolverContext, default_resolver_context
from crossdock.extend import once
from crossdock_tables._codings import profiles
from crossdock_tables._codings.profiles import Feature, Profile
from crossdock_tables._codings.series import rows_table
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._frames.partitions.categories import joined_categories
from crossdock_tables._frames.typenames import GLOBAL_FRAME, TABLES
from crossdock_tables._views.sources import kind_of


class Siblings:
    """One serves all members in a get, so each is read once."""

    def __init__(self, container: Node) -> None:
        self.container = container
        self._members = {each if isinstance(each, Node) else each.key for each in container.members.values()}
        self._values: dict[Any, list[Any]] = {}

    @staticmethod
    def of(node: Node, resolvers: ResolverContext) -> Siblings | None:
        if resolvers.container is None:
            return None
        container, shared = resolvers.container
        found: Siblings = shared.get(Siblings) or shared.setdefault(Siblings, Siblings(container))
        is_member = node in found._members or (node.handle and node.handle.key) in found._members
        return found if is_member else None

    @once
    def _by_columns(self) -> dict[frozenset[Any], list[Table]]:
        tables: dict[frozenset[Any], list[Table]] = {}
        for node in (member.open() for member in self.container.members.values()):
            if kind_of(node) in (*TABLES, GLOBAL_FRAME):
                with contextlib.suppress(ConversionError):  # no get could code it here either
                    table = rows_table(node, default_resolver_context, local=True)
                    tables.setdefault(_columns(table), []).append(table)
        return tables

    def profiles(self, table: Table, feature: Feature) -> Iterator[tuple[Table, Profile]]:
        """Of each that has values in this feature, `table` among them."""
        tables = self._by_columns.get(_columns(table), [])
        for each in tables if len(tables) > 1 else ():
            try:
                found = profiles.profile(each, feature)
            except ConversionError:  # which is that member's fault alone
                continue
            if not found.is_blank:
                yield each, found

    def values(self, table: Table, feature: Feature, found: Profile) -> list[Any]:
        """As `profiles.values`, but of all that hold the same sort of values."""
        key = _columns(table), feature.name, found.kind == "number"
        if key not in self._values:
            lists = [
                profiles.values(each, feature, theirs.kind)
                for each, theirs in self.profiles(table, feature)
                if theirs.kind != "other" and not theirs.shape and (theirs.kind == "number") == key[-1]
            ]
            self._values[key] = joined_categories(lists)
        return self._values[key] or profiles.values(table, feature, found.kind)


def _columns(table: Table) -> frozenset[Any]:
    return table.computed("columns", lambda: frozenset(table.names) - table.index_names)
