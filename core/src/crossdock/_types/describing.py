"""What the Kinds of pieces tell of the object that they make."""

from __future__ import annotations

from crossdock._kernel.active import default_resolver_context, kind_of, registry
from crossdock._kernel.describing import describe
from crossdock._kernel.kinds import Description, Outline
from crossdock._node import Node
from crossdock._types.checks import checked


def is_known(node: Node) -> bool:
    """Whether all of it lies in one object, and is of the core's types or of those that have a Kind."""
    members = node.members.values()
    return registry.is_known(node.typename) and all(isinstance(m, Node) and is_known(m) for m in members)


def of_piece(piece: Node | None, rows: int | None, **facts: object) -> Description:
    """For an object in pieces: the description of one."""
    found = Description() if piece is None else describe(piece, rows)
    if found.rows and not found.remark:
        found.remark = f"From the first {'chunk' if 'chunks' in facts else 'partition'} that is here."
    found.facts |= facts
    return found


@checked
def outline(node: Node) -> Outline:
    """Where its Kind gives none, it has only a family."""
    if not registry.is_known(node.typename) and node.typename.startswith("crossdock::"):
        default_resolver_context.converter(node.typename)  # which says what to install
    return kind_of(node).outline(node) or Outline(node.typename.removeprefix("crossdock::"))
