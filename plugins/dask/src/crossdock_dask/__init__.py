"""Dask for crossdock: collections are put and got where their partitions lie, and Plans place objects."""

from __future__ import annotations

import dask.array as da
import dask.dataframe as dd

import crossdock as cd
from crossdock_dask import _arrays, _publishing, _storing, _surveying, _tables, _views
from crossdock_dask._hosts import Host
from crossdock_dask._plans.instructions import PlanError, Value
from crossdock_dask._plans.plan import Plan
from crossdock_dask._view_nodes import VIEWS

__all__ = ["Host", "Plan", "PlanError", "Value"]


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(da.Array, _storing.build_array)
    builders.register(dd.DataFrame, _storing.build_frame)
    builders.register(dd.Series, _storing.build_frame)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    resolvers.register("crossdock::Tensor", _arrays.resolve_tensor)
    resolvers.register("crossdock::Dataset", _arrays.resolve_dataset)
    resolvers.register("crossdock::GlobalTensor", _arrays.resolve_global_tensor)
    for typename in (*cd.tabular.TABLES, "crossdock::Series"):
        resolvers.register(typename, _tables.resolve_table)
    resolvers.register("crossdock::GlobalDataFrame", _tables.resolve_global_frame)
    for typename in VIEWS:
        resolvers.register(typename, _views.resolve_view)
    resolvers.provide(cd.tabular.Hosts(_surveying.survey))
    # The chunks of a stream come and go, so they are not made lazy.
    resolvers.register(
        "crossdock::Stream", lambda node, resolvers, **options: resolvers.default(node, **options)
    )


@cd.hookimpl
def crossdock_deleted(store: cd.Store, id: cd.ObjectID) -> None:
    _publishing.delete_elsewhere(store, id)
