"""The framework "arrow"."""

from __future__ import annotations

from typing import Any

from crossdock import Node, ResolverContext, hookimpl
from crossdock_tables._frames.typenames import COLUMNS, GLOBAL_FRAME, TABLES
from crossdock_tables._views.resolving import TakesViews
from crossdock_tables._views.sources import kind_of
from crossdock_tables._views.to_arrow import to_arrow


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    for typename in (*TABLES, GLOBAL_FRAME, "crossdock::Series"):
        resolvers.register(typename, TakesViews(_resolve), options=["local"])


def _resolve(node: Node, resolvers: ResolverContext, *, local: bool = False) -> Any:
    table = to_arrow(node, resolvers, local=local)
    return table.column(0) if whole_kind(node) in COLUMNS else table


def whole_kind(node: Node) -> str:
    """The typename that it would have in one piece."""
    return str(node.meta["of"]) if node.typename == GLOBAL_FRAME else kind_of(node)
