"""The Kinds of Python's own values."""

from __future__ import annotations

from crossdock._kernel.active import default_resolver_context
from crossdock._kernel.kinds import Description, Kind, Outline
from crossdock._node import Node
from crossdock._types.shortcuts import Layout, Shortcut


class Plain(Kind):
    is_self_contained = True


class Scalar(Plain):
    def describe(self, node: Node, rows: int | None) -> Description:
        return Description(rows=None if rows is None else [[default_resolver_context(node)]][:rows])


class Bytes(Plain):
    is_chunk = True

    def outline(self, node: Node) -> Outline:
        return Outline("Bytes")

    def shape(self, node: Node) -> None:
        return None


class Container(Plain):
    def shortcut(self, layout: Layout) -> Shortcut | None:
        if layout.meta:  # a dict with a class, or with keys that are not text
            return None
        parts = [(key, member.shortcut()) for key, member in layout.members.items()]
        if layout.typename == "crossdock::Dict":
            return lambda data: {key: part(data) for key, part in parts}
        cls = list if layout.typename == "crossdock::List" else tuple
        return lambda data: cls([part(data) for _, part in parts])


KINDS: dict[str, Kind] = {
    "crossdock::Scalar": Scalar(),
    "crossdock::Bytes": Bytes(),
    "crossdock::Set": Plain(),
    **dict.fromkeys(("crossdock::Tuple", "crossdock::List", "crossdock::Dict"), Container()),
}
