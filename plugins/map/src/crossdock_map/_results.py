"""The object that `map` returns."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

import crossdock as cd
from crossdock_map._pieces import MARK


class _AsItIs(NamedTuple):
    """The Node of a view would be staged as its copy."""

    node: cd.Node


def result_node(
    store: cd.Store,
    table: cd.Handle,
    *,
    source: cd.Handle | None,
    part: str | None,
    pieces: cd.Node | cd.Handle | None,
    note: str,
    function: Any,
) -> cd.Node:
    """`table` as further columns of `source`, or alone as that `part`. It links `pieces` for the next run."""
    if source is not None:
        node = store.view(source, add=table).open()
    else:
        node = (table if part is None else store.view(table)).open()
    members = {name: _link(member) for name, member in node.members.items() if name != MARK}
    meta = node.meta | ({} if part is None else {"part": part})
    if "made" in meta:  # the calls that `info` shows, of which the last is the view above
        function = getattr(function, "func", function)
        meta["made"] = [*meta["made"][:-1], f"map({getattr(function, '__name__', type(function).__name__)})"]
    if pieces is not None:
        meta[MARK] = note
        if pieces is not table or source is not None or part is not None:
            members[MARK] = pieces
    return cd.Node(node.typename, meta, node.buffers, members)


def refuse_repeats(node: cd.Node) -> None:
    """For a result that is to have the rows of this source, but cannot be a view of it."""
    if node.typename == "crossdock::View":
        size, step = node.meta.get("window", (1, 1))
        rows = cd.default_resolver_context(node.members["rows"]) if "rows" in node.members else ()
        if step < size or len(np.unique(rows)) < len(rows):
            raise cd.ConversionError(
                "this source repeats rows, or has windows that overlap. Its result cannot be a view of it, "
                "so a later split would not know that. Split first, and pass attach=False."
            )
    if not node.typename.startswith("crossdock::Global"):
        for member in node.members.values():
            refuse_repeats(member.open())


def _link(member: cd.Node | cd.Handle) -> cd.Node | cd.Handle:
    return member if isinstance(member, cd.Handle) else member.handle or member


def stored(store: cd.Store, node: cd.Node, name: str | None) -> cd.Handle:
    if name is not None:
        try:
            return store.handle(store.publish(node, name=name))
        except cd.ObjectNotFound:  # another process has taken the name already
            pass
    with cd.builder_context({_AsItIs: lambda wrapped, _: wrapped.node}):
        return store.stage(_AsItIs(node))
