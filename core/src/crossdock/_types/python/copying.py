"""What a put or save stores of a Node that is stored already."""

from __future__ import annotations

from crossdock._kernel.active import default_resolver_context, kind_of, registry
from crossdock._kernel.builders import BuilderContext
from crossdock._node import Handle, Node


def copy_of(node: Node, builders: BuilderContext) -> Node:
    is_ours = node.typename.startswith("crossdock::") and not registry.is_known(node.typename)
    if is_ours and any(isinstance(member, Handle) for member in node.members.values()):
        default_resolver_context.converter(node.typename)  # only its plugin knows how much it shows of those
    return kind_of(node).copy(node, builders)
