"""Getting models and dicts, and `into=`, which loads all of its targets or none."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import keras

import crossdock as cd
from crossdock_tensorflow._adapted import Change
from crossdock_tensorflow._models import MODEL, check_parts, plan_model, restore
from crossdock_tensorflow._weights import DICT, apply, misfit, plan_weights

_TARGETS = "a Keras model or layer, anything with state_dict() and load_state_dict()"


def resolve_model(
    node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None, weights_only: bool = False
) -> Any:
    check_parts(node)
    if into is not None:
        apply(_plan(node, resolvers, into, weights_only))
        return into
    return resolvers(node.members["weights"]) if weights_only else restore(node, resolvers)


def resolve_dict(node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None, **options: Any) -> Any:
    if into is None:
        return resolvers.fallback(node, **options)
    weights_only = options.pop("weights_only", False)
    if options:
        raise cd.ArgumentTypeError(
            f"into= cannot be given with {', '.join(f'{name}=' for name in sorted(options))}."
        )
    changes = _plan(node, resolvers, into, weights_only)
    with ExitStack() as undo:  # for the targets that are not Keras's, which the core loads
        stored = _beside_layers(node, resolvers, into)
        result, _ = cd.pair_into(into, stored, state_type=_state_type, expected=_TARGETS, undo=undo)
        apply(changes)
        undo.pop_all()
    return result


def _state_type(target: Any) -> Any:
    return keras.Layer if isinstance(target, keras.Layer) else None


def _plan(node: cd.Node, resolvers: cd.ResolverContext, into: Any, weights_only: bool) -> list[Change]:
    if isinstance(into, Mapping):
        keys = list(node.members) if node.typename == DICT and "keys" not in node.meta else []
        changes = []
        for key, target in into.items():
            if key not in keys:
                raise misfit(f"into= has the key {key!r}, but the stored text keys are {keys!r:.200}.")
            changes += _plan(node.members[key].open(), resolvers, target, weights_only)
        return changes
    if not isinstance(into, keras.Layer):
        if node.typename == MODEL:
            raise cd.ConversionError(f"into= takes a Keras model or layer here, not a {type(into).__name__}.")
        return []
    if node.typename == MODEL:
        check_parts(node)
        return plan_model(into, node, resolvers, weights_only)
    if node.typename != DICT:
        raise misfit(f"a {node.typename} cannot be loaded into a model. Put the model, or a dict of weights.")
    for key, member in node.members.items():
        if member.open().typename in (MODEL, DICT):
            raise misfit(f"{key!r} is not a tensor. If it is what to load, pass into={{{key!r}: model}}.")
    return plan_weights(into, node, resolvers)


def _beside_layers(node: cd.Node, resolvers: cd.ResolverContext, into: Any) -> Any:
    """What is stored, with each layer of `into` in the place of its own state."""
    if not isinstance(into, Mapping):
        return into if isinstance(into, keras.Layer) else resolvers(node)
    return {
        key: _beside_layers(member.open(), resolvers, into.get(key)) for key, member in node.members.items()
    }
