from __future__ import annotations

from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._tabular.coding import CODING, CODING_WITH_STEPS, Coding, build_coding, resolve_coding


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    builders.register(Coding, build_coding)


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(CODING, resolve_coding)
    resolvers.register(CODING_WITH_STEPS, resolve_coding)
