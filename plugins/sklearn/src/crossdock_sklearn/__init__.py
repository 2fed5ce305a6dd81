"""scikit-learn for crossdock: estimators without pickle, and `with crossdock.for_sklearn():` for X and y."""

from __future__ import annotations

import numpy as np
from sklearn.base import BaseEstimator

import crossdock as cd
from crossdock_sklearn import _estimators
from crossdock_sklearn._coder import Coder
from crossdock_sklearn._folds import Folds

__all__ = ["Coder", "Folds"]

_OWN: dict[str, type] = {"sklearn::Coder": Coder, "sklearn::Folds": Folds}


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(BaseEstimator, _estimators.build_estimator, subclasses=True)
    for cls in _OWN.values():
        builders.register(cls, _build_own)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    resolvers.register(_estimators.ESTIMATOR, _estimators.resolve_estimator)
    cd.tabular.register(resolvers, lambda array: array)
    for typename in _OWN:
        resolvers.register(typename, _resolve_own)


def _build_own(value: object, builders: cd.BuilderContext) -> cd.Node:
    # A dtype may be given as a class, which is no data.
    state = {
        name: np.dtype(each).name if isinstance(each, type | np.dtype) else each
        for name, each in vars(value).items()
    }
    return cd.Node(f"sklearn::{type(value).__name__}", members={"state": builders(state)})


def _resolve_own(node: cd.Node, resolvers: cd.ResolverContext) -> object:
    value = _OWN[node.typename]()  # gives the parameters that a newer release has their defaults
    vars(value).update(resolvers.default(node.members["state"]))
    return value
