from __future__ import annotations

from crossdock._errors import ConversionError
from crossdock._kernel.active import default_resolver_context, kind_of, registry
from crossdock._kernel.builders import BuilderContext, Opaque
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._node import Handle, Node
from crossdock._types.python import containers, foreign, inline, items, pickles, records, scalars
from crossdock._types.python.kinds import KINDS, Plain


def copy_of(node: Node, builders: BuilderContext) -> Node:
    """What a put or save stores of a Node that is stored already."""
    if node.typename == "crossdock::Stream" and builders.store is not None:
        raise ConversionError("the Node of a stream does not hold its chunks. Write them to a new stream.")
    is_ours = node.typename.startswith("crossdock::") and not registry.is_known(node.typename)
    if is_ours and any(isinstance(member, Handle) for member in node.members.values()):
        default_resolver_context.converter(node.typename)  # only its plugin knows how much it shows of those
    return kind_of(node).copy(node, builders)


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    for cls in inline.BUILT_IN:
        builders.register(cls, scalars.build_scalar)
    for cls, builder in containers.PLAIN_BUILDERS.items():
        builders.register(cls, builder, is_container=builder is containers.build_container)
    builders.register(memoryview, scalars.build_memoryview)
    builders.register(Node, copy_of)
    builders.register(Handle, lambda handle, _: copy_of(handle.open(), _), subclasses=True)
    builders.register(object, foreign.build_by_protocol, subclasses=True)
    builders.register(Opaque, pickles.build_pickle)


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    for typename, resolver in containers.PLAIN_RESOLVERS.items():
        is_container = typename in (containers.TUPLE, containers.LIST, containers.DICT)
        resolvers.register(typename, resolver, kind=KINDS[typename], is_container=is_container)
    resolvers.register(containers.PACKED, containers.resolve_packed, is_container=True)
    resolvers.register(containers.RECORDS, containers.resolve_packed, is_container=True)
    resolvers.register(records.RUN, records.read_run)
    resolvers.register(items.ITEMS, items.read_items, kind=Plain())
    resolvers.register(pickles.PICKLE, pickles.resolve_pickle)
