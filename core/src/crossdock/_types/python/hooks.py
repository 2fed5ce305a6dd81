from __future__ import annotations

from crossdock._errors import ConversionError
from crossdock._kernel.builders import BuilderContext, Opaque
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._node import Handle, Node
from crossdock._types.python import containers, foreign, inline, items, pickles, records, scalars
from crossdock._types.typenames import VIEW


def _build_node(node: Node, builders: BuilderContext) -> Node:
    if node.typename == "crossdock::Stream" and builders.store is not None:
        raise ConversionError("the Node of a stream does not hold its chunks. Write them to a new stream.")
    if node.typename == VIEW:
        from crossdock._types.views.copies import build_copy

        return build_copy(node, builders)
    return node


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    for cls in inline.classes():
        builders.register(cls, scalars.build_scalar)
    for cls, builder in containers.PLAIN_BUILDERS.items():
        builders.register(cls, builder)
    builders.register(memoryview, scalars.build_memoryview)
    builders.register(Node, _build_node)
    builders.register(Handle, lambda handle, _: _build_node(handle.open(), _), subclasses=True)
    builders.register(object, foreign.build_by_protocol, subclasses=True)
    builders.register(Opaque, pickles.build_pickle)


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    for typename, resolver in containers.PLAIN_RESOLVERS.items():
        resolvers.register(typename, resolver)
    resolvers.register(containers.PACKED, containers.resolve_packed)
    resolvers.register(containers.RECORDS, containers.resolve_packed)
    resolvers.register(records.RUN, records.read_run)
    resolvers.register(items.ITEMS, items.read_items)
    resolvers.register(pickles.PICKLE, pickles.resolve_pickle)
