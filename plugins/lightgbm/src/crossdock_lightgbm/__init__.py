"""LightGBM for crossdock: `with crossdock.for_lightgbm():` gets a table as a Dataset."""

from __future__ import annotations

import lightgbm

import crossdock as cd
from crossdock_lightgbm import _datasets, _models

__all__: list[str] = []


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(lightgbm.Dataset, _datasets.refuse_dataset, subclasses=True)
    builders.register(lightgbm.Booster, _models.build_booster)
    for estimator in _models.ESTIMATORS.values():
        builders.register(estimator, _models.build_estimator)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    cd.tabular.register(resolvers, None, dataset=_datasets.resolve_table, default_missing="nan")
    resolvers.register(_models.BOOSTER, _models.resolve_booster)
    resolvers.register(_models.ESTIMATOR, _models.resolve_estimator)
