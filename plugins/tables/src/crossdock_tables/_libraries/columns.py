"""`columns=` of a get, for a resolver that knows nothing of it: that is given a view which is not stored."""

from __future__ import annotations

from typing import Any

from crossdock import Node, ResolverContext
from crossdock_tables._frames.typenames import VIEWS
from crossdock_tables._views.drafts import ViewDraft, about_source
from crossdock_tables._views.named import with_columns
from crossdock_tables._views.resolving import TakesViews
from crossdock_tables._views.sources import kind_of


def chosen(node: Node, resolvers: ResolverContext, columns: Any) -> Node | None:
    """None for a view whose resolver takes the option: a new view would share no matrix."""
    converter = resolvers.converter(kind_of(node))
    if isinstance(converter.function, TakesViews) and converter.takes("columns"):
        return None
    return with_only(node, resolvers, columns)


def with_only(node: Node, resolvers: ResolverContext, columns: Any) -> Node:
    if columns is None:
        return node
    about = about_source(node, None) if node.handle or node.typename in VIEWS else {"of": node.typename}
    return with_columns(ViewDraft.same_as(node, about), columns, resolvers).node()
