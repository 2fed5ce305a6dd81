"""JAX for crossdock: `with crossdock.for_jax():` gets `jax.Array`s, and batches of them."""

from __future__ import annotations

import jax

import crossdock as cd
from crossdock_jax import _arrays, _into, _trees

__all__: list[str] = []


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(jax.Array, _arrays.build_array, subclasses=True)
    builders.register_check(jax.Array, _arrays.refuse_shard)
    builders.register_container(_trees.build_tree)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    cd.tabular.register(resolvers, _arrays.to_jax, tensor=_into.resolve_tensor)
    resolvers.register(_arrays.KEY, _arrays.resolve_key)
    for name in ("Dict", "List", "Tuple"):
        resolvers.register(f"crossdock::{name}", _into.resolve_tree)
    for name in ("Packed", "Pickle"):
        resolvers.register(f"crossdock::{name}", _into.resolve_whole)
