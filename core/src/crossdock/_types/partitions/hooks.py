from __future__ import annotations

from typing import Any

from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._node import Node
from crossdock._types.partitions.frames import resolve_global_frame
from crossdock._types.partitions.layout import Partitions, chosen
from crossdock._types.partitions.tensors import resolve_global_tensor
from crossdock._types.typenames import GLOBAL_FRAME, GLOBAL_TENSOR, PARALLEL_STREAM


def resolve_parallel(
    node: Node, resolvers: ResolverContext, *, local: bool = False, **options: Any
) -> list[Any]:
    """Each stream learns of the first, so that a model can have all coded like that one."""
    streams = []
    for member in chosen(Partitions(node), local).values():
        stream = member.open()
        stream.members["parallel"] = node
        streams.append(resolvers(stream, **options))
    return streams


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(GLOBAL_TENSOR, resolve_global_tensor)
    resolvers.register(GLOBAL_FRAME, resolve_global_frame)
    resolvers.register(PARALLEL_STREAM, resolve_parallel)
