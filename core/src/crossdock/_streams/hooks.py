from __future__ import annotations

from crossdock._contexts.resolvers import ResolverContext
from crossdock._hooks.specs import hookimpl
from crossdock._streams.reader import STREAM, resolve_stream


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(STREAM, resolve_stream)
