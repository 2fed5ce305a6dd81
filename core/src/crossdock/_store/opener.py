"""Opening many members of a few objects, without reading an object again for each."""

from __future__ import annotations

from crossdock._node import Handle, Node


class Opener:
    """The Nodes that it gives of one object share one mapping, so it serves a single get."""

    def __init__(self) -> None:
        self._roots: dict[str, Node] = {}

    def open(self, member: Node | Handle) -> Node:
        if isinstance(member, Node):
            return member
        from crossdock._store.handles import StoredHandle  # which needs POSIX

        if not isinstance(member, StoredHandle):
            return member.open()
        if member.id not in self._roots:
            self._roots[member.id] = StoredHandle(member._directory, (member.id, ()), member._holder).open()
        node = self._roots[member.id]
        for step in member._reference[1]:
            if not isinstance(inner := node.members.get(step), Node):
                return member.open()  # which says what is wrong
            node = inner
        return node
