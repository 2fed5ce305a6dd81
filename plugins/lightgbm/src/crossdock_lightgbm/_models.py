"""Boosters and scikit-learn-style estimators, in LightGBM's own model format."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import lightgbm
from lightgbm.basic import LightGBMError

import crossdock as cd

BOOSTER, ESTIMATOR = "lightgbm::Booster", "lightgbm::Estimator"

# A manifest chooses among these. It cannot name any other code.
ESTIMATORS: dict[str, Any] = {
    "model": lightgbm.LGBMModel,
    "classifier": lightgbm.LGBMClassifier,
    "regressor": lightgbm.LGBMRegressor,
    "ranker": lightgbm.LGBMRanker,
}
_KINDS = {cls: kind for kind, cls in ESTIMATORS.items()}
_BESIDE_THE_MODEL = ("best_iteration", "best_score", "params")
_ENCODER = "_le"  # a classifier's LabelEncoder, which its classes are enough to make again


def build_booster(booster: lightgbm.Booster, builders: cd.BuilderContext) -> cd.Node:
    state = {name: getattr(booster, name) for name in _BESIDE_THE_MODEL}
    model = booster.model_to_string(num_iteration=-1).encode()  # also the trees after the best
    return cd.Node(BOOSTER, buffers={"model": model}, members={"state": _built(booster, state, builders)})


def resolve_booster(node: cd.Node, resolvers: cd.ResolverContext) -> lightgbm.Booster:
    try:
        booster = lightgbm.Booster(model_str=bytes(node.buffers["model"]).decode())
    except (LightGBMError, KeyError, ValueError) as error:
        raise cd.ConversionError(
            f"LightGBM {lightgbm.__version__} cannot load this model: {str(error).strip():.300}. If a newer "
            "LightGBM put it, upgrade."
        ) from error
    state = resolvers.default(node.members["state"])
    vars(booster).update({name: state[name] for name in _BESIDE_THE_MODEL})
    return booster


def build_estimator(estimator: lightgbm.LGBMModel, builders: cd.BuilderContext) -> cd.Node:
    """Its attributes are its parameters and all that it has learned, its Booster too."""
    state = {name: value for name, value in vars(estimator).items() if name != _ENCODER}
    members = {"state": _built(estimator, state, builders)}
    return cd.Node(ESTIMATOR, {"kind": _KINDS[type(estimator)]}, members=members)


def resolve_estimator(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    if (cls := ESTIMATORS.get(kind := str(node.meta.get("kind")))) is None:
        raise cd.ConversionError(f"{kind!r} is no known estimator. Upgrade crossdock-lightgbm.")
    try:
        from sklearn.preprocessing import LabelEncoder
    except ImportError as error:
        raise cd.ConversionError(f"an {cls.__name__} needs scikit-learn: pip install scikit-learn") from error
    estimator = cls()  # gives the parameters that a newer LightGBM has their defaults
    vars(estimator).update(resolvers.default(node.members["state"]))
    if kind == "classifier" and estimator.__sklearn_is_fitted__():
        encoder = vars(estimator)[_ENCODER] = LabelEncoder()
        encoder.classes_ = estimator.classes_
    return estimator


def _built(model: object, state: Mapping[str, Any], builders: cd.BuilderContext) -> cd.Node:
    members = {}
    for name, value in state.items():
        try:
            members[name] = builders(_plain(value))
        except cd.ConversionError as error:
            raise cd.ConversionError(
                f"the {name.lstrip('_')} of this {type(model).__name__} is {value!r:.80}, which is not plain "
                "data. Put its booster_ instead, or pass allow_pickle=True to both put and get."
            ) from error
    return cd.Node("crossdock::Dict", members=members)


def _plain(value: Any) -> Any:
    """LightGBM keeps scores in defaultdicts, whose factory is code."""
    return {key: _plain(each) for key, each in value.items()} if isinstance(value, dict) else value
