"""The state of a model's optimizers, which Keras's own config and variable lists hold only in part."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

import crossdock as cd
from crossdock_tensorflow._adapted import Change
from crossdock_tensorflow._internals import is_exempt, trained_by
from crossdock_tensorflow._layers import join, layers_of, weights_of
from crossdock_tensorflow._tensors import Array
from crossdock_tensorflow._weights import checked_values, misfit

_REMEDY = "Compile it as the stored model was, or pass weights_only=True."


def optimizers_of(model: Any) -> dict[str, Any]:
    """Not only `model.optimizer`: a GAN has two, and a part of a model may be compiled by itself."""
    return {
        join(key, name): value
        for key, layer in layers_of(model).items()
        for name, value in vars(layer).items()
        if isinstance(value, keras.Optimizer)
    }


def _innermost(optimizer: Any) -> Any:
    return getattr(optimizer, "inner_optimizer", optimizer)


def describe(optimizer: Any, model: Any) -> dict[str, Any]:
    weights, inner = weights_of(model), _innermost(optimizer)
    keys = {id(variable): key for key, variable in weights.items()}
    trained = [keys.get(id(variable)) for variable in trained_by(optimizer)]
    if None in trained:
        raise cd.ConversionError(
            f"the optimizer {optimizer.name!r} trains variables that are not the model's. "
            "Make them weights of the model, or pass weights_only=True."
        )
    return {
        "class": type(inner).__name__,
        "trains": trained if optimizer.built else None,
        "no_decay": [
            key
            for key, each in weights.items()
            if isinstance(each, keras.Variable) and is_exempt(inner, each)
        ],
    }


def variables_of(key: str, optimizer: Any) -> dict[str, Any]:
    return {join(key, str(at)): variable for at, variable in enumerate(optimizer.variables)}


def prepare(optimizer: Any, model: Any, description: Mapping[str, Any]) -> None:
    """Give an optimizer that is not built yet the variables that the described one had."""
    if optimizer.built:
        return
    weights = weights_of(model)
    if description["no_decay"]:
        exempt = [weights[key] for key in description["no_decay"]]
        _innermost(optimizer).exclude_from_weight_decay(var_list=exempt)
    if description["trains"] is not None:
        with _scope_of(model):
            optimizer.build([weights[key] for key in description["trains"]])


def _scope_of(model: Any) -> Any:
    """That of the strategy which distributes the model. Variables that are made outside it cannot train."""
    found = (getattr(weight.value, "distribute_strategy", None) for weight in model.weights)
    strategy = next(filter(None, found), None)
    return contextlib.nullcontext() if strategy in (None, tf.distribute.get_strategy()) else strategy.scope()


def plan_optimizer(
    key: str,
    optimizer: Any,
    model: Any,
    description: Mapping[str, Any],
    stored: Mapping[str, Array],
    copy: bool,
) -> list[Change]:
    found = describe(optimizer, model)
    if found["class"] != description["class"]:
        raise misfit(f"{key!r} is stored as {description['class']}, but is {found['class']} here. {_REMEDY}")
    if optimizer.built and found != description:
        raise misfit(f"{key!r} trains or decays other weights than the stored one did. {_REMEDY}")
    # Building cannot be undone, so the check is made on a copy.
    with _scope_of(model):
        trial = optimizer if optimizer.built else type(optimizer).from_config(optimizer.get_config())
    prepare(trial, model, description)
    try:
        tensors = checked_values(variables_of(key, trial), stored, copy=copy)
    except cd.ConversionError as error:
        raise cd.ConversionError(f"the state of {key!r} does not fit. {_REMEDY} In detail: {error}") from None
    return [
        functools.partial(prepare, optimizer, model, description),
        functools.partial(_assign, key, optimizer, tensors),
    ]


def _assign(key: str, optimizer: Any, tensors: Mapping[str, Any]) -> None:
    for name, variable in variables_of(key, optimizer).items():
        variable.assign(tensors[name])
