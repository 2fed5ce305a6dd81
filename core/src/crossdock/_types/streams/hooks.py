from __future__ import annotations

from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._types.streams.reader import resolve_stream
from crossdock._types.typenames import STREAM


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(STREAM, resolve_stream)
