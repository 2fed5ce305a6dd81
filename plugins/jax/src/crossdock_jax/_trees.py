"""Pytrees. Each node of a class that crossdock does not know is stored as a dict of its children."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, KeysView, Mapping
from typing import Any

import jax

import crossdock as cd

_LIBRARIES = ("flax", "jax", "optax")


def build_tree(value: Any, builders: cd.BuilderContext) -> Any:
    try:
        plain = _plain(value) if is_node(value) and _is_of_jax(value) else None
    except (RecursionError, TypeError, ValueError):  # it contains itself, or has keys that JAX cannot sort
        plain = None
    return NotImplemented if plain is None else builders(plain)


def _is_of_jax(node: Any) -> bool:
    """To JAX every named tuple is a pytree, also one that has nothing to do with it."""
    if not isinstance(node, tuple | dict) or type(node).__module__.partition(".")[0] in _LIBRARIES:
        return True
    leaves = [leaf for _, leaf in cd.tabular.named_fields(_plain(node)) if leaf is not None]
    return not leaves or any(isinstance(leaf, jax.Array) for leaf in leaves)


def is_node(value: Any) -> bool:
    return bool(jax.tree_util.is_tree_node(type(value)))


def _plain(value: Any) -> Any:
    """The named tuples inside a pytree belong to it, whatever they hold."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if value is None or not is_node(value):
        return value
    return {name: _plain(child) for name, child in children(value).items()}


def children(node: Any) -> dict[Any, Any]:
    return node if type(node) is dict else opened(node)[0]


def opened(node: Any) -> tuple[dict[Any, Any], Any]:
    """The children by name, and the structure that they fill."""
    pairs, structure = jax.tree.flatten_with_path(node, is_leaf=lambda child: child is not node)
    names = [getattr(key, "key", getattr(key, "name", getattr(key, "idx", str(key)))) for (key,), _ in pairs]
    values = [child for _, child in pairs]
    if len(set(names)) < len(names) or is_unnamed(node):
        names = _listed_keys(node, structure, values) or list(range(len(names)))
    return dict(zip(names, values, strict=True)), structure


def is_unnamed(node: Any) -> bool:
    """Whether its class gives JAX no names for its children."""
    pairs, _ = jax.tree.flatten_with_path(node, is_leaf=lambda child: child is not node)
    return all(isinstance(key, jax.tree_util.FlattenedIndexKey) for (key,), _ in pairs)


def _listed_keys(node: Any, structure: Any, values: list[Any]) -> list[Any] | None:
    """A class that gives JAX no names may list its keys in its static data, in an order of each instance."""
    attributes = getattr(node, "__dict__", {})
    holders = [each for each in (node, attributes, *attributes.values()) if isinstance(each, Mapping)]
    for keys in _sequences(structure.node_data()[1]):
        with contextlib.suppress(TypeError):  # they are no keys
            if len(set(keys)) == len(keys) == len(values) and any(
                all(key in holder and holder[key] is value for key, value in zip(keys, values, strict=True))
                for holder in holders
            ):
                return list(keys)
    return None


def _sequences(static: Any) -> Iterator[Any]:
    if isinstance(static, tuple | list | KeysView):
        yield static
        for inner in static:
            yield from _sequences(inner)
