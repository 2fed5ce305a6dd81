"""Boosters and scikit-learn-style estimators, in XGBoost's own model format."""

from __future__ import annotations

import copy
import json
from typing import Any

import xgboost
from xgboost.core import XGBoostError

import crossdock as cd
from crossdock_xgboost._failures import reason

BOOSTER, ESTIMATOR = "xgboost::Booster", "xgboost::Estimator"

# A manifest chooses among these. It cannot name any other code.
ESTIMATORS: dict[str, Any] = {
    "model": xgboost.XGBModel,
    "classifier": xgboost.XGBClassifier,
    "regressor": xgboost.XGBRegressor,
    "ranker": xgboost.XGBRanker,
    "forest classifier": xgboost.XGBRFClassifier,
    "forest regressor": xgboost.XGBRFRegressor,
}
_KINDS = {cls: kind for kind, cls in ESTIMATORS.items()}
_FITTED = "_Booster"  # an estimator has no public way to take a Booster as it is
_FROM_FIT = (_FITTED, "evals_result_", "n_classes_")
_REMEDIES = {
    "objective": "Put get_booster() instead, or set_params(objective=) to the name of a built-in one",
    "random_state": "Use an integer: set_params(random_state=0)",
}


def build_booster(booster: xgboost.Booster, builders: cd.BuilderContext) -> cd.Node:
    try:
        buffers = {"model": booster.save_raw("ubj"), "config": booster.save_config().encode()}
    except XGBoostError as error:
        raise cd.ConversionError(
            f"XGBoost cannot save this Booster: {reason(error)}. Train it first."
        ) from error
    return cd.Node(BOOSTER, buffers=buffers, members={"state": _build_state(booster, "handle", builders)})


def build_estimator(estimator: xgboost.XGBModel, builders: cd.BuilderContext) -> cd.Node:
    members = {"state": _build_state(estimator, _FITTED, builders)}
    if estimator.__sklearn_is_fitted__():
        members["booster"] = builders(estimator.get_booster())
    return cd.Node(ESTIMATOR, {"kind": _KINDS[type(estimator)]}, members=members)


def _build_state(model: Any, but: str, builders: cd.BuilderContext) -> cd.Node:
    """The Python attributes of `model`. get_params() lacks the fitted ones, and draws from random_state."""
    members = {}
    for name, value in vars(model).items():
        if name == but:
            continue
        try:
            members[name] = builders(value)
        except cd.ConversionError as error:
            remedy = _REMEDIES.get(name, f"Set {name} to None before the put, and set it again after the get")
            raise cd.ConversionError(
                f"the {name} of this {type(model).__name__} is {value!r:.80}, which is not plain data and "
                f"cannot be stored. {remedy}."
            ) from error
    return cd.Node("crossdock::Dict", members=members)


def resolve_booster(
    node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None, weights_only: bool = False
) -> Any:
    booster = xgboost.Booster()
    _load(node, booster)
    if not weights_only:
        _configure(booster, node)
    vars(booster).update(resolvers.default(node.members["state"]) | {"handle": booster.handle})
    if into is None:
        return booster
    if isinstance(into, xgboost.Booster):
        return _replace(into, booster)
    if not isinstance(into, xgboost.XGBModel):
        raise cd.ConversionError(
            f"into= takes a Booster or an XGBoost estimator, not a {type(into).__name__}."
        )
    estimator: Any = copy.copy(into)
    for name in _FROM_FIT:
        vars(estimator).pop(name, None)
    _load(node, estimator)  # which also sets what the model implies, such as the objective and classes
    if not _suits(str(estimator.objective), into):
        raise cd.ConversionError(
            f"the stored Booster has the objective {estimator.objective!r}, which is not that of an "
            f"{type(into).__name__}. Pass another estimator as into=, or a Booster."
        )
    setattr(estimator, _FITTED, booster)
    return _replace(into, estimator)


def _suits(objective: str, estimator: xgboost.XGBModel) -> bool:
    """A classifier would cut any prediction at 0.5, and call that a class."""
    is_classifier = isinstance(estimator, xgboost.XGBClassifier)
    return not is_classifier or objective.startswith(("binary:", "multi:", "reg:logistic"))


def _configure(booster: xgboost.Booster, node: cd.Node) -> None:
    try:
        config = json.loads(bytes(node.buffers["config"]))
        # XGBoost ignores a configuration from any other release, and would train on with its defaults.
        config["version"] = json.loads(booster.save_config())["version"]
        booster.load_config(json.dumps(config))
        method = config["learner"]["gradient_booster"]
        if method["name"] == "gblinear":  # it would replace the updater just loaded with a default one
            for params in method["updater"].values():
                booster.set_param(params)
    except (KeyError, TypeError, ValueError) as error:
        raise cd.ConversionError(
            f"XGBoost {xgboost.__version__} cannot read the training parameters of this model "
            f"({reason(error):.300}), so it would train on with its defaults. Pass weights_only=True for "
            "a model that predicts as before."
        ) from error


def _load(node: cd.Node, model: xgboost.Booster | xgboost.XGBModel) -> None:
    try:
        model.load_model(bytearray(node.buffers["model"]))
    except (KeyError, TypeError, ValueError) as error:
        raise cd.ConversionError(
            f"XGBoost {xgboost.__version__} cannot load this model as a {type(model).__name__}: "
            f"{reason(error):.300}. If a newer XGBoost put it, upgrade."
        ) from error


def resolve_estimator(
    node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None, weights_only: bool = False
) -> Any:
    cls = ESTIMATORS.get(str(node.meta.get("kind")))
    if cls is None:
        raise cd.ConversionError(
            f"{node.meta.get('kind')!r} is no known estimator. Upgrade crossdock-xgboost."
        )
    booster = node.members.get("booster")
    if isinstance(into, xgboost.Booster):
        if booster is None:
            raise cd.ConversionError(
                f"the stored {cls.__name__} is not fitted, so it has no Booster to load."
            )
        return resolvers.default(booster, into=into, weights_only=weights_only)
    # By its nearest XGBoost class: a forest is a subclass of a boosted model, but reads parameters otherwise.
    if into is not None and next((base for base in type(into).__mro__ if base in _KINDS), None) is not cls:
        raise cd.ConversionError(
            f"the stored model is an {cls.__name__}, so into= takes one of those or a Booster, not a "
            f"{type(into).__name__}."
        )
    try:
        estimator = cls()  # gives the parameters that a newer XGBoost has their defaults
    except ImportError as error:
        raise cd.ConversionError(
            f"an {cls.__name__} needs scikit-learn: pip install scikit-learn. Or get its Booster with "
            "into=xgboost.Booster()."
        ) from error
    vars(estimator).update(resolvers.default(node.members["state"]))
    if booster is not None:
        setattr(estimator, _FITTED, resolvers.default(booster, weights_only=weights_only))
    return estimator if into is None else _replace(into, estimator)


def _replace(into: Any, loaded: Any) -> Any:
    """Nothing here can fail, so `into` is either wholly loaded or untouched."""
    if isinstance(into, xgboost.Booster):  # `loaded` frees the old model when it goes
        into.handle, loaded.handle = loaded.handle, into.handle
    for name in (*_FROM_FIT, "kwargs"):
        vars(into).pop(name, None)
    vars(into).update({name: value for name, value in vars(loaded).items() if name != "handle"})
    return into
