from __future__ import annotations

from crossdock._contexts.builders import BuilderContext
from crossdock._contexts.resolvers import ResolverContext
from crossdock._hooks.specs import hookimpl
from crossdock._tabular.coding import CODING, Coding, build_coding, resolve_coding
from crossdock._tabular.datasets import DATASET, resolve_dataset


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    builders.register(Coding, build_coding)


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(CODING, resolve_coding)
    resolvers.register(DATASET, resolve_dataset)
