"""What preprocessing layers learn outside their variables: vocabularies and bin boundaries."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np

import crossdock as cd
from crossdock_tensorflow._layers import is_keras_own, join, layers_of
from crossdock_tensorflow._tensors import Array, to_numpy

Change = Callable[[], object]

_LOOKUPS = (keras.layers.StringLookup, keras.layers.IntegerLookup)
_SAVING_METHODS = ("save_own_variables", "load_own_variables", "save_assets", "load_assets")


def _names(layer: Any) -> tuple[str, ...]:
    if isinstance(layer, _LOOKUPS):
        return ("vocabulary", "idf_weights") if layer.output_mode == "tf_idf" else ("vocabulary",)
    return ("bin_boundaries",) if isinstance(layer, keras.layers.Discretization) else ()


def _learned(layer: Any) -> dict[str, Array]:
    if isinstance(layer, keras.layers.Discretization) and layer.bin_boundaries is not None:
        return {"bin_boundaries": np.array(layer.bin_boundaries, np.float64)}
    if not isinstance(layer, _LOOKUPS) or not layer.get_vocabulary(include_special_tokens=False):
        return {}
    tokens = [token.item() if isinstance(token, np.generic) else token for token in layer.get_vocabulary()]
    learned = {"vocabulary": np.array(tokens, object if isinstance(layer, _LOOKUPS[0]) else np.int64)}
    if layer.output_mode == "tf_idf":
        learned["idf_weights"] = to_numpy(layer.idf_weights_const)
    return learned


def check_no_hidden_state(model: Any) -> None:
    for key, layer in layers_of(model).items():
        for name in _SAVING_METHODS:
            if hasattr(layer, name) and not is_keras_own(getattr(layer, name)):
                raise cd.ConversionError(
                    f"the layer {key or layer.name!r} has its own {name}(), so its variables may not be all "
                    "of its state. Keep that state in add_weight() variables or in get_config()."
                )


def adapted_state_of(model: Any) -> dict[str, Array]:
    layers = layers_of(model).items()
    return {join(key, name): array for key, layer in layers for name, array in _learned(layer).items()}


def adaptable_keys(model: Any) -> set[str]:
    return {join(key, name) for key, layer in layers_of(model).items() for name in _names(layer)}


def _teach(layer: Any, learned: Mapping[str, Array]) -> None:
    if "bin_boundaries" in learned:
        layer.bin_boundaries = learned["bin_boundaries"].tolist()
    else:
        tokens, weights = learned["vocabulary"].tolist(), learned.get("idf_weights")
        layer.set_vocabulary(tokens, idf_weights=None if weights is None else weights[: len(tokens)])


def plan_adapted(model: Any, stored: Mapping[str, Array]) -> list[Change]:
    """The changes that give `model` the stored state, to be made after its variables are assigned."""
    changes: list[Change] = []
    for key, layer in layers_of(model).items():
        if isinstance(layer, keras.layers.Normalization):
            changes.append(layer.finalize_state)  # it computes with copies of its variables
        learned = {name: stored[join(key, name)] for name in _names(layer) if join(key, name) in stored}
        own = _learned(layer) if learned else {}
        if all(name in own and np.array_equal(own[name], array) for name, array in learned.items()):
            continue
        try:
            _teach(type(layer).from_config(layer.get_config()), learned)  # a trial, on a copy
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise cd.ConversionError(
                f"{join(key, next(iter(learned)))!r} does not fit the model: {error} The model is unchanged."
            ) from error
        changes.append(functools.partial(_teach, layer, learned))
    if changes:
        changes.append(functools.partial(_forget_traces, model))
    return changes


def _forget_traces(model: Any) -> None:
    """A traced step has the old tables and means in it as constants."""
    for layer in layers_of(model).values():
        if isinstance(layer, keras.Model):
            layer.train_function = layer.test_function = layer.predict_function = None
