"""A model's weights as a Dict, and loading them into a model: first every check, then every change."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

import crossdock as cd
from crossdock_tensorflow._adapted import (
    Change,
    adaptable_keys,
    adapted_state_of,
    check_no_hidden_state,
    plan_adapted,
)
from crossdock_tensorflow._layers import ties_of, weights_of
from crossdock_tensorflow._tensors import to_numpy, to_tensor

DICT = "crossdock::Dict"


def build_weights(model: Any, builders: cd.BuilderContext) -> cd.Node:
    check_no_hidden_state(model)
    node = build_variables(weights_of(model) | adapted_state_of(model), builders)
    node.meta["keras_ties"] = ties_of(model)
    return node


def build_variables(variables: Mapping[str, Any], builders: cd.BuilderContext) -> cd.Node:
    # A Node of its own: the builder for dicts may pack a long one, which into= would not recognise.
    arrays = {key: v if isinstance(v, np.ndarray) else to_numpy(v) for key, v in variables.items()}
    return cd.Node(DICT, members={key: builders(array) for key, array in arrays.items()})


def apply(changes: Iterable[Change]) -> None:
    for change in changes:
        change()


def misfit(problem: str) -> cd.ConversionError:
    return cd.ConversionError(f"{problem} The model is unchanged.")


def plan_weights(model: Any, node: cd.Node | cd.Handle, resolvers: cd.ResolverContext) -> list[Change]:
    check_no_hidden_state(model)
    stored, adaptable = resolvers.default(node), adaptable_keys(model)
    plain = {key: value for key, value in stored.items() if key not in adaptable}
    if plain and not model.built and not model.weights:
        raise misfit("the model has no weights yet. Build it, or call it on a batch, before loading into it.")
    variables = _by_path(model, list(plain)) or weights_of(model)
    changes = plan_variables(variables, plain, resolvers) + plan_adapted(model, stored)
    ties = ties_of(model)
    for attribute, key in sorted(node.open().meta.get("keras_ties", ties).items() ^ ties.items()):
        raise misfit(f"{attribute!r} is tied to {key!r} in one model, but not in the other.")
    return changes


def plan_variables(
    variables: Mapping[str, Any], stored: Mapping[Any, Any], resolvers: cd.ResolverContext
) -> list[Change]:
    # Without a store the arrays are the caller's, who may write to them later.
    tensors = checked_values(variables, stored, copy=resolvers.borrowed)
    return [functools.partial(variables[key].assign, tensor) for key, tensor in tensors.items()]


def checked_values(variables: Mapping[str, Any], stored: Mapping[Any, Any], *, copy: bool) -> dict[str, Any]:
    _check_keys(variables, stored)
    tensors = {}
    for key, variable in variables.items():
        if not isinstance(stored[key], np.ndarray | np.generic):
            raise misfit(f"{key!r} is a {type(stored[key]).__name__}, not a tensor.")
        tensor = tensors[key] = to_tensor(np.asarray(stored[key]), repr(key), copy=copy)
        dtype, shape = tf.as_dtype(variable.dtype), tuple(variable.shape)
        if tuple(tensor.shape) != shape:
            raise misfit(f"{key!r} is stored with shape {tuple(tensor.shape)}, but has {shape} in the model.")
        if tensor.dtype != dtype:
            raise misfit(
                f"{key!r} is stored as {tensor.dtype.name}, but is {dtype.name} in the model. "
                "Build the model with that dtype, or cast the weights before the put."
            )
    return tensors


def _check_keys(variables: Mapping[str, Any], stored: Mapping[Any, Any]) -> None:
    missing = [key for key in variables if key not in stored]
    surplus = [key for key in stored if key not in variables]
    problems = [
        f"{words} {cd.shortlist(keys, 5)}"
        for words, keys in (("nothing is stored for", missing), ("the model has no place for", surplus))
        if keys
    ]
    if problems:
        raise misfit(f"{', and '.join(problems)}. Load into a model of the same architecture.")


def _by_path(model: Any, keys: list[Any]) -> dict[str, Any] | None:
    """The model's weights under `keys`, if those are from `{weight.path: weight for weight in weights}`."""
    if not all(isinstance(key, str) for key in keys) or not any("/" in key for key in keys):
        return None
    paths = [weight.path for weight in model.weights]
    if len(set(paths)) < len(paths):
        raise misfit("several weights of the model have one path. Put the source with weights_only=True.")
    is_renumbered = set(keys) != set(paths) and _ranked(keys) == _ranked(paths)
    return dict(zip(keys if is_renumbered else paths, model.weights, strict=True))


def _ranked(paths: list[str]) -> list[list[tuple[str, int]]]:
    """The paths with each number replaced by its rank, so that dense_7, dense_8 equals dense, dense_1."""
    split = [[_stem_and_number(name) for name in path.split("/")] for path in paths]
    numbers: dict[str, set[int]] = {}
    for stem, number in (name for path in split for name in path):
        numbers.setdefault(stem, set()).add(number)
    ranks = {stem: {number: at for at, number in enumerate(sorted(used))} for stem, used in numbers.items()}
    return [[(stem, ranks[stem][number]) for stem, number in path] for path in split]


def _stem_and_number(name: str) -> tuple[str, int]:
    found = re.fullmatch(r"(.*)_(\d+)", name)
    return (found[1], int(found[2])) if found else (name, 0)
