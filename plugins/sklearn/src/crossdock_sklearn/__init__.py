"""scikit-learn for crossdock: estimators without pickle, and `with crossdock.for_sklearn():` for X and y."""

from __future__ import annotations

from sklearn.base import BaseEstimator

import crossdock as cd
from crossdock_sklearn import _estimators

__all__: list[str] = []


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(BaseEstimator, _estimators.build_estimator, subclasses=True)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    resolvers.register(_estimators.ESTIMATOR, _estimators.resolve_estimator)
    cd.tabular.register(resolvers, lambda array: array)
