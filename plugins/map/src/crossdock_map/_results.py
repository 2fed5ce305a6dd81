"""The object that `map` returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import crossdock as cd
from crossdock_map._pieces import MARK


class _AsItIs(NamedTuple):
    """The Node of a view would be staged as its copy."""

    node: cd.Node


class About(NamedTuple):
    """What a result notes of its source and its call."""

    part: str | None
    repeats: bool  # whether rows of the source belong together, which a table of its own cannot show
    note: str
    function: str

    @staticmethod
    def of(source: cd.Node, is_linked: bool, note: str, function: Any) -> About:
        function = getattr(function, "func", function)
        title = getattr(function, "__name__", type(function).__name__)
        return About(source.meta.get("part"), not is_linked and cd.tabular.has_repeats(source), note, title)


def whole_node(store: cd.Store, partitions: Sequence[cd.Partition], about: About) -> cd.Node:
    node = cd.Partitions.build(partitions, store)
    node.meta |= {"repeats": True} if about.repeats else {}
    return node


def result_node(store: cd.Store, table: cd.Handle, view: cd.Node | None, about: About, keep: bool) -> cd.Node:
    """The `view` that has `table` as further columns, or else `table`. To `keep` it is for the next run."""
    if view is None and (about.part or about.repeats):  # a concat would take a whole apart
        view = store.view(table).open()
    node = view or table.open()
    members = {name: _link(member) for name, member in node.members.items() if name != MARK}
    meta = node.meta | ({} if about.part is None else {"part": about.part})
    if "made" in meta:  # the calls that `info` shows, of which the last is the view above
        meta["made"] = [*meta["made"][:-1], f"map({about.function})"]
    if keep:
        meta[MARK] = about.note
        members |= {} if view is None else {MARK: table}
    return cd.Node(node.typename, meta, node.buffers, members)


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
