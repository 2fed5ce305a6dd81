"""Whole Keras models: architecture, weights, and all else that the next training step depends on."""

from __future__ import annotations

import contextlib
import json
import random
from collections.abc import Iterator
from typing import Any

import keras

import crossdock as cd
from crossdock_tensorflow import _configs, _optimizers
from crossdock_tensorflow._adapted import Change
from crossdock_tensorflow._layers import running_state_of, weights_of
from crossdock_tensorflow._weights import (
    apply,
    build_variables,
    build_weights,
    misfit,
    plan_variables,
    plan_weights,
)

MODEL = "tensorflow::Model"


def build_model(model: Any, builders: cd.BuilderContext, *, weights_only: bool = False) -> cd.Node:
    weights = build_weights(model, builders)
    if weights_only:
        return weights
    with _explained("cannot be stored whole", "Give its classes a complete get_config()"):
        config = _configs.describe(model)
        optimizers = _optimizers.optimizers_of(model)
        meta = {
            "keras": keras.__version__,
            "frozen": [key for key, variable in weights_of(model).items() if not variable.trainable],
            "optimizers": {key: _optimizers.describe(each, model) for key, each in optimizers.items()},
        }
        members = {"weights": weights, "state": build_variables(running_state_of(model), builders)}
        for key, optimizer in optimizers.items():
            members[f"optimizer:{key}"] = build_variables(_optimizers.variables_of(key, optimizer), builders)
        node = cd.Node(MODEL, meta, {"config": json.dumps(config).encode()}, members)
        _rehearse(node, model, config)
    return node


def _rehearse(node: cd.Node, model: Any, config: dict[str, Any]) -> None:
    """Keras writes a config for models that it cannot make again, so only a trial tells."""
    with keras.saving.custom_object_scope(_configs.own_objects(model, config)):
        twin = _restore(node, cd.default_resolver_context)
    _configs.check_alike(model, config, twin)


def check_parts(node: cd.Node) -> None:
    members = {"weights", "state", *(f"optimizer:{key}" for key in node.meta.get("optimizers", ()))}
    if not (members <= node.members.keys() and {"frozen", "optimizers"} <= node.meta.keys()):
        raise cd.CorruptObject(f"its {MODEL} lacks a part.")


def restore(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    versions = f"(put with Keras {node.meta.get('keras')}, read with {keras.__version__})"
    with _explained(f"cannot be rebuilt here {versions}", "Build it yourself and pass into="):
        return _restore(node, resolvers)


def _restore(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    with _random_state_kept():
        model = _configs.create(json.loads(bytes(node.buffers["config"])))
    frozen = set(node.meta["frozen"])
    for key, variable in weights_of(model).items():
        if isinstance(variable, keras.Variable):
            variable.trainable = key not in frozen
    apply(plan_weights(model, node.members["weights"], resolvers))
    optimizers = _optimizers.optimizers_of(model)
    for key, description in node.meta["optimizers"].items():
        if key not in optimizers:
            raise ValueError(f"its config gives a model without the optimizer {key!r}")
        _optimizers.prepare(optimizers[key], model, description)
    apply(_plan_training_state(model, node, resolvers))
    return model


def plan_model(model: Any, node: cd.Node, resolvers: cd.ResolverContext, weights_only: bool) -> list[Change]:
    changes = plan_weights(model, node.members["weights"], resolvers)
    return changes if weights_only else changes + _plan_training_state(model, node, resolvers)


def _plan_training_state(model: Any, node: cd.Node, resolvers: cd.ResolverContext) -> list[Change]:
    state, stored = running_state_of(model), resolvers.default(node.members["state"])
    for key in sorted(state.keys() ^ stored.keys()):
        raise misfit(f"only one of the two models has {key!r}. To load just weights, pass weights_only=True.")
    changes = plan_variables(state, stored, resolvers)
    for key, optimizer in _optimizers.optimizers_of(model).items():
        if key in node.meta["optimizers"]:
            description, values = (
                node.meta["optimizers"][key],
                resolvers.default(node.members[f"optimizer:{key}"]),
            )
            changes += _optimizers.plan_optimizer(
                key, optimizer, model, description, values, copy=resolvers.borrowed
            )
    return changes


@contextlib.contextmanager
def _random_state_kept() -> Iterator[None]:
    """New layers draw their seeds from `random`. A run with checkpoints must draw what one without does."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)


@contextlib.contextmanager
def _explained(problem: str, remedy: str) -> Iterator[None]:
    """Keras and the user's own classes may raise anything."""
    try:
        yield
    except (cd.CorruptObject, MemoryError):
        raise
    except Exception as error:
        cause = str(error).removesuffix(" The model is unchanged.").rstrip(".")
        if len(cause) >= 700:  # Keras quotes whole configs
            cause = f"{cause[:300]} ... {cause[-400:]}"
        advice = "" if "weights_only" in cause else f" {remedy}, or pass weights_only=True."
        raise cd.ConversionError(f"the model {problem}: {cause}.{advice}") from error
