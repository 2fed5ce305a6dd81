"""`split=`, which picks one table of a dict of tables in every framework."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from crossdock._errors import ConversionError, did_you_mean, shortlist
from crossdock._kernel.active import kind_of
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node


def chosen_split(members: Mapping[Any, Node], resolvers: ResolverContext, name: Any) -> Node | None:
    """None if the option is for the members: a resolver may have a `split=` of its own."""
    tables = {key: member for key, member in members.items() if kind_of(member).is_table}
    offer = resolvers._call.offer
    if not tables:
        for member in members.values():
            resolvers.converter(member.typename)  # which says if a plugin is missing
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
    call, rest = resolvers._call, {name: value for name, value in options.items() if name != "split"}
    offer = call.offer
    assert offer is not None
    offer.taken |= options.keys() if offer.container is node else {"split"}
    if offer.container is node:  # the table is the whole result, so it takes its options as if it stood alone
        call.offer = None
    try:
        return resolvers(table, **rest)
    finally:
        call.offer = offer
