"""Looking at a Node through its Kind, without loading a framework or a pickle."""

from __future__ import annotations

import itertools
from typing import Any

from crossdock._errors import ArgumentTypeError, ConversionError
from crossdock._kernel.active import default_resolver_context, kind_of, offered, registry
from crossdock._kernel.kinds import Description, Kind
from crossdock._node import Node

SEQUENCES = ("crossdock::List", "crossdock::Tuple")
CONTAINERS = (*SEQUENCES, "crossdock::Dict")
_PACKED = ("crossdock::Packed", "crossdock::Records")
_WHOLES = ("crossdock::GlobalTensor", "crossdock::GlobalDataFrame")


def reader(node: Node, method: str) -> tuple[Kind, Node]:
    """The Kind whose `method` speaks for `node`, and the Node to give it."""
    if kind_of(node).defines(method):
        return kind_of(node), node
    node = offered(node)
    return registry.kind(node.meta["of"] if node.typename in _WHOLES else node.typename), node


def short_type(node: Node) -> str:
    """Packing is invisible."""
    typename = str(node.meta.get("class")).title() if node.typename in _PACKED else node.typename
    return typename.removeprefix("crossdock::")


def describe(node: Node, rows: int | None) -> Description:
    """What its Kind says, but without rows if they cannot be read here."""
    kind = kind_of(node)
    if node.typename == "crossdock::GlobalDataFrame" and registry.kind(node.meta["of"]).defines("head"):
        kind = registry.kind(node.meta["of"])  # which reads across partitions
    try:
        return kind.describe(node, rows if _has_kinds_inside(node) else None)
    except ConversionError as error:  # such as a pickled cell
        found = kind.describe(node, None)
        found.remark = f"The rows cannot be shown: {error}"
        return found


def _has_kinds_inside(node: Node) -> bool:
    inner = (member for member in node.members.values() if isinstance(member, Node))
    return all(registry.is_known(member.typename) and _has_kinds_inside(member) for member in inner)


def items_in(node: Node) -> int | None:
    """The length of a container, unless all of it would have to be read for that."""
    if node.typename in CONTAINERS:
        return len(node.members)
    if node.typename not in (*_PACKED, "crossdock::Set"):
        return None
    run = node.members["items"].open()
    while run.meta["layout"] == "fields":
        run = run.members["0"].open()
    each = next(
        (run.members[key] for key in ("lengths", "shapes", "kinds", "values") if key in run.members), None
    )
    return None if each is None else int(each.open().meta["shape"][0])


def length(node: Node) -> int:
    if shape := kind_of(node).shape(node):
        return shape[0]
    if (found := items_in(node)) is not None:
        return found
    if node.typename in (*_PACKED, "crossdock::Set", "crossdock::Bytes"):
        return len(default_resolver_context(node))
    raise ArgumentTypeError(f"this {short_type(node)} has no len(), since it has no fixed rows or items.")


def head(node: Node, rows: int) -> Any:
    kind, node = reader(node, "head")
    if kind.defines("head"):
        return kind.head(node, rows)
    if node.typename in SEQUENCES:
        node = Node(node.typename, members=dict(itertools.islice(node.members.items(), rows)))
    elif short_type(node) not in ("List", "Tuple") and not (kind.is_self_contained and kind.shape(node)):
        raise ArgumentTypeError(f"this {short_type(node)} has no head(), since it has no fixed rows.")
    value = default_resolver_context(node)
    return (value.tocsr() if hasattr(value, "tocsr") else value)[:rows]
