"""`split=`, which picks one table of a dict of tables in every framework."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from crossdock._errors import ConversionError, did_you_mean, shortlist
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.typenames import GLOBAL_FRAME, TABLES, VIEW

_TABLES = (*TABLES, GLOBAL_FRAME, VIEW)


def chosen_split(members: Mapping[Any, Node], resolvers: ResolverContext, name: Any) -> Node | None:
    """None if the option is for the members: a released resolver may have a `split=` of its own."""
    tables = {key: member for key, member in members.items() if member.typename in _TABLES}
    offer = resolvers._request.offer
    if not tables or offer is None or "split" in resolvers._claimed(offer.container):
        return None
    for key, table in tables.items():
        if name == key:  # not by hash, so that a datasets.Split is found too
            return table
    if any(resolvers._converter(member.typename).parameters[1] for member in tables.values()):
        return None
    raise ConversionError(
        f"split= names {name!r}, but its tables are {shortlist(tables)}.{did_you_mean(name, tables)}"
    )


def resolve_split(node: Node, table: Node, resolvers: ResolverContext, options: Mapping[str, Any]) -> Any:
    request, rest = resolvers._request, {name: value for name, value in options.items() if name != "split"}
    offer = request.offer
    assert offer is not None
    offer.taken |= options.keys() if offer.container is node else {"split"}
    if offer.container is node:  # the table is the whole result, so it takes its options as if it stood alone
        request.offer = None
    try:
        return resolvers(table, **rest)
    finally:
        request.offer = offer
