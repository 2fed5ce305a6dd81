"""`into=`: the stored leaves in the structure, and on the devices, of a template."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from typing import Any

import jax
import numpy as np

import crossdock as cd
from crossdock_jax._arrays import as_jax, is_key, is_spread, on_the_host, to_jax
from crossdock_jax._trees import children, is_node, is_unnamed, opened

_NUMBER = bool | int | float | complex
_ARRAY = jax.Array | jax.ShapeDtypeStruct | np.ndarray | np.generic


def resolve_tree(node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None, **options: Any) -> Any:
    if into is None:
        return resolvers.fallback(node, **options)
    # The template says where each array goes.
    with cd.resolver_context({"crossdock::Tensor": on_the_host}, base=resolvers) as unplaced:
        return _load(into, unplaced.fallback(node, **options))


def resolve_whole(node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None) -> Any:
    """For typenames that have no members for JAX to convert."""
    stored = resolvers.default(node)
    return stored if into is None else _load(into, stored)


def resolve_tensor(node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None) -> Any:
    stored = on_the_host(node, resolvers)
    return as_jax(stored) if into is None else _load(into, stored)


def _load(into: Any, stored: Any) -> Any:
    # A dict of pytrees may name only some members. One that holds arrays itself is a set of weights.
    is_checkpoint = (
        type(into) is dict
        and isinstance(stored, dict)
        and into.keys() < stored.keys()
        and not any(isinstance(target, _ARRAY) for target in into.values())
    )
    with ExitStack() as undo:
        if is_checkpoint:
            result = {
                key: _fit(into[key], value, f"into[{key!r}]", undo) if key in into else _unfitted(value)
                for key, value in stored.items()
            }
        else:
            result = _fit(into, stored, "into", undo)
        undo.pop_all()
    return result


def _unfitted(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_unfitted, value))
    if isinstance(value, dict):
        value.update({key: _unfitted(item) for key, item in value.items()})
    return as_jax(value)


def _fit(template: Any, stored: Any, where: str, undo: ExitStack) -> Any:
    if not is_node(template):
        if hasattr(template, "load_state_dict"):  # such as batches, or a Loader
            return cd.pair_into(
                template, stored, state_type=lambda _: None, expected="a pytree", where=where, undo=undo
            )[0]
        return _fit_leaf(template, stored, where)
    if not is_node(stored):
        raise _misfit(where, template, stored)
    (wanted, structure), found = opened(template), children(stored)
    if wanted.keys() != found.keys() and list(found) == list(range(len(wanted))) and is_unnamed(template):
        found = dict(zip(wanted, found.values(), strict=True))  # it was stored by position
    if wanted.keys() != found.keys():
        raise cd.ConversionError(
            f"{where} has other members than the stored tree. It lacks "
            f"{cd.shortlist(key for key in found if key not in wanted)}, and the stored one lacks "
            f"{cd.shortlist(key for key in wanted if key not in found)}."
        )
    loaded = structure.unflatten(
        _fit(child, found[key], f"{where}[{key!r}]", undo) for key, child in wanted.items()
    )
    nnx = sys.modules.get("flax.nnx")
    return _updated(nnx, template, loaded, undo) if nnx and isinstance(template, nnx.Pytree) else loaded


def _updated(nnx: Any, template: Any, loaded: Any, undo: ExitStack) -> Any:
    """NNX objects change in place, and share variables, which rebuilding them as a tree would untie."""
    if any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in jax.tree.leaves(template)):
        template = nnx.clone(template)
    else:
        undo.callback(nnx.update, template, jax.tree.map(lambda leaf: leaf, nnx.state(template)))
    nnx.update(template, nnx.state(loaded))
    return template


def _fit_leaf(template: Any, stored: Any, where: str) -> Any:
    if not isinstance(stored, _ARRAY | _NUMBER) or not isinstance(template, _ARRAY | _NUMBER):
        if type(stored) is not type(template):
            raise _misfit(where, template, stored)
        return stored
    if getattr(stored, "shape", ()) != getattr(template, "shape", ()):
        raise _misfit(where, template, stored)
    if isinstance(template, np.ndarray | np.generic):
        value: Any = stored if is_key(stored) or isinstance(stored, np.generic) else np.asarray(stored)
    elif isinstance(template, _NUMBER) and isinstance(stored, _NUMBER | np.generic):
        return stored
    else:
        try:
            value = _placed(template, stored)
        except (OverflowError, ValueError) as error:
            raise cd.ConversionError(f"{where} was not loaded: {error}") from error
    if value.dtype != getattr(template, "dtype", value.dtype):
        raise _misfit(where, template, stored)
    return value


def _placed(template: Any, stored: Any) -> Any:
    sharding = _sharding(template)
    if isinstance(stored, np.ndarray | np.generic):
        return to_jax(np.asarray(stored), sharding)
    return jax.device_put(jax.numpy.asarray(stored), sharding)


def _sharding(template: Any) -> Any:
    sharding: Any = getattr(template, "sharding", None) if getattr(template, "committed", True) else None
    if isinstance(getattr(sharding, "mesh", None), jax.sharding.AbstractMesh):  # as eval_shape gives it
        mesh = jax.sharding.get_mesh()
        if sharding.mesh.empty:
            return None
        if mesh.shape_tuple != sharding.mesh.shape_tuple:
            raise cd.ConversionError(
                f"its mesh {dict(sharding.mesh.shape)} names no devices. Get it inside jax.set_mesh(mesh)."
            )
        sharding = sharding.update(mesh=mesh.update(axis_types=sharding.mesh.axis_types))
    if sharding is not None and is_spread(sharding):
        raise cd.ConversionError(
            "it is sharded over several processes, so this one has only a part of it. Load a template "
            "without that sharding, and pass the result to jax.device_put in every process."
        )
    return sharding


def _misfit(where: str, template: Any, stored: Any) -> cd.ConversionError:
    ours, theirs = (
        f"{each.dtype}{list(each.shape)}" if isinstance(each, _ARRAY) else f"a {type(each).__name__}"
        for each in (template, stored)
    )
    return cd.ConversionError(f"{where} is {ours}, but what is stored there is {theirs}.")
