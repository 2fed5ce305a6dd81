"""XGBoost for crossdock: `with crossdock.for_xgboost():` gets a DMatrix."""

from __future__ import annotations

import xgboost

import crossdock as cd
from crossdock_xgboost import _guard, _models, _resolving, _storing

__all__: list[str] = []

# Before 3.2, a label of two dimensions is read back flat, and pandas 3 is not recognised.
if tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 2):
    raise ImportError(f"XGBoost 3.2 or later is needed, not {xgboost.__version__}. Upgrade it.")


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    for matrix in (xgboost.DMatrix, _guard.DMatrix):
        builders.register(matrix, _storing.build_matrix)
    for binned in (
        xgboost.QuantileDMatrix,
        xgboost.ExtMemQuantileDMatrix,
        _guard.QuantileDMatrix,
        _guard.ExtMemQuantileDMatrix,
    ):
        builders.register(binned, _storing.refuse_bins, subclasses=True)
    builders.register(xgboost.Booster, _models.build_booster)
    for estimator in _models.ESTIMATORS.values():
        builders.register(estimator, _models.build_estimator)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    for name in ("Tensor", "MaskedTensor", "SparseMatrix", "GlobalTensor"):
        resolvers.register(f"crossdock::{name}", _resolving.resolve_array)
    cd.tabular.register(resolvers, None, dataset=_resolving.resolve_table, default_missing="nan")
    resolvers.register("crossdock::Dataset", _resolving.resolve_dataset)
    resolvers.register("crossdock::Tuple", _resolving.resolve_tuple)
    resolvers.register(_models.BOOSTER, _models.resolve_booster)
    resolvers.register(_models.ESTIMATOR, _models.resolve_estimator)
