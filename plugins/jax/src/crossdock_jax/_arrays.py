"""Arrays and PRNG keys."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

import crossdock as cd

KEY = "jax::Key"


def is_key(value: Any) -> bool:
    return isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)


def is_spread(sharding: Any) -> bool:
    """Whether only other processes have some of the values."""
    return not (sharding.is_fully_addressable or sharding.is_fully_replicated)


def refuse_shard(array: Any, builders: cd.BuilderContext) -> None:
    if not isinstance(array, jax.core.Tracer) and is_spread(array.sharding):
        raise cd.ConversionError(
            "this jax.Array is sharded over several processes, so this one has only a part of it. Store the "
            "whole instead: jax.experimental.multihost_utils.process_allgather(tree, tiled=True)."
        )


def build_array(array: Any, builders: cd.BuilderContext) -> cd.Node:
    refuse_shard(array, builders)
    try:
        values = np.asarray(jax.random.key_data(array) if is_key(array) else array)
    except RuntimeError as error:  # it was donated
        raise cd.ConversionError(
            f"this jax.Array has no values here: {str(error).splitlines()[0]}"
        ) from error
    if not is_key(array):
        node = builders(values)
        node.meta |= {"weak": True} if array.weak_type else {}
        return node
    if not isinstance(generator := jax.random.key_impl(array), str):
        raise cd.ConversionError("this key has a generator of your own. Put its jax.random.key_data().")
    return cd.Node(KEY, {"impl": generator}, members={"data": builders(values)})


def on_the_host(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    """A Tensor as numpy, unless it was weakly typed: that decides the dtype of what is computed from it."""
    array = resolvers.default(node)
    if node.meta.get("weak"):
        exact = to_jax(array)
        weak = jax.numpy.full(array.shape, array.dtype.type(0).item())
        return weak.at[...].set(exact) if weak.dtype == exact.dtype else exact
    return array


def as_jax(value: Any) -> Any:
    """Text stays numpy."""
    return (
        to_jax(np.asarray(value))
        if isinstance(value, np.ndarray) and value.dtype.kind not in "OSTU"
        else value
    )


def resolve_key(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    try:
        return jax.random.wrap_key_data(resolvers.default(node.members["data"]), impl=node.meta["impl"])
    except (KeyError, TypeError, ValueError) as error:
        raise cd.ConversionError(f"JAX {jax.__version__} cannot make its key: {error}") from error


def to_jax(array: Any, sharding: Any = None) -> jax.Array:
    """On the CPU it views an array that is aligned and in C order."""
    array = array.astype(array.dtype.newbyteorder("="), copy=False) if not array.dtype.isnative else array
    try:
        narrow = jax.dtypes.canonicalize_dtype(array.dtype)
        result: jax.Array = jax.device_put(
            array if narrow == array.dtype else _exactly(array, narrow), sharding
        )
    except TypeError as error:
        raise cd.ConversionError(
            f'JAX has no dtype like {array.dtype}. Convert it, or get it with framework="default".'
        ) from error
    return result


def _exactly(array: Any, dtype: Any) -> Any:
    with np.errstate(over="ignore"):
        narrowed = array.astype(dtype)
    changed = (narrowed != array) & (array == array)
    if changed.any():
        raise cd.ConversionError(
            f"JAX would narrow {array.dtype} to {dtype}, and so make {narrowed[changed][0].item()!r} of "
            f"{array[changed][0].item()!r}. Call jax.config.update('jax_enable_x64', True) first, or "
            "convert it yourself: before the put, or with dtype= for the features of a table."
        )
    return narrowed
