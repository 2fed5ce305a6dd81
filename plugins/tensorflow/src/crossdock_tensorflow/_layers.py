"""The layers and variables of a Keras model, under keys that are the same in every process.

Keras numbers unnamed layers across a whole process, so `variable.path` depends on what was built before.
Here a layer that was given a name keeps it, and the others are numbered among their siblings.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import keras
import tensorflow as tf

from crossdock_tensorflow._internals import children_of


def join(parent: str, name: str) -> str:
    return f"{parent}.{name}" if parent else name


def _unique(key: str, taken: dict[str, Any]) -> str:
    candidate, number = key, 0
    while candidate in taken:
        number += 1
        candidate = f"{key}_{number}"
    return candidate


def _name_of(layer: Any) -> str:
    stem = re.sub(r"_\d+$", "", layer.name)
    is_automatic = stem.replace("_", "") == type(layer).__name__.replace("_", "").lower()
    return str(stem if is_automatic else layer.name)


def layers_of(model: Any) -> dict[str, Any]:
    """Every layer once, parents first. The model itself has the key ""."""
    found: dict[str, Any] = {}
    seen: set[int] = set()

    def visit(key: str, layer: Any) -> None:
        found[key] = layer
        seen.add(id(layer))
        for child in children_of(layer):
            if id(child) not in seen and not isinstance(child, keras.layers.InputLayer):
                visit(_unique(join(key, _name_of(child)), found), child)

    visit("", model)
    return found


def _keyed(model: Any, attribute: str, skip: Iterable[Any] = ()) -> dict[str, Any]:
    """Each variable once, under the first layer that has it as its own: a tied one has one key."""
    found: dict[str, Any] = {}
    seen = set(map(id, skip))
    for key, layer in layers_of(model).items():
        inner = {id(variable) for child in children_of(layer) for variable in getattr(child, attribute)}
        for variable in getattr(layer, attribute):
            if id(variable) not in seen and id(variable) not in inner:
                seen.add(id(variable))
                name = re.sub(r"^variable_\d+$", "variable", variable.name)
                found[_unique(join(key, name), found)] = variable
    return found


def weights_of(model: Any) -> dict[str, Any]:
    found = _keyed(model, "weights")
    for key, layer in layers_of(model).items():
        if not is_keras_own(type(layer)):  # Keras overlooks a plain tf.Variable in a layer
            own = {name: value for name, value in vars(layer).items() if isinstance(value, tf.Variable)}
            found |= {_unique(join(key, name), found): variable for name, variable in own.items()}
    return found


def ties_of(model: Any) -> dict[str, str]:
    """Each attribute that holds a weight which an earlier layer holds too, and the key of that weight."""
    keys = {id(variable): key for key, variable in weights_of(model).items()}
    ties: dict[str, str] = {}
    holders: dict[int, str] = {}
    for key, layer in layers_of(model).items():
        for name, value in vars(layer).items():
            if id(value) in keys and holders.setdefault(id(value), key) != key:
                ties[join(key, name)] = keys[id(value)]
    return ties


def running_state_of(model: Any) -> dict[str, Any]:
    """What changes from step to step, but is no weight: seed generators, and the states of stateful RNNs."""
    found = _keyed(model, "variables", skip=model.weights)
    for key, layer in layers_of(model).items():
        if isinstance(layer, keras.layers.RNN) and layer.stateful and layer.built:
            states = keras.tree.flatten(layer.states)
            found |= {join(key, f"state_{at}"): state for at, state in enumerate(states)}
    return found


def is_keras_own(code: Any) -> bool:
    return str(code.__module__).partition(".")[0] == "keras"
