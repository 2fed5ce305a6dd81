"""Hugging Face datasets for crossdock: `with crossdock.for_datasets():` gets tables as Datasets."""

from __future__ import annotations

import datasets

import crossdock as cd
from crossdock_datasets import _resolving, _storing

__all__: list[str] = []


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(datasets.Dataset, _storing.build_dataset)
    builders.register(datasets.DatasetDict, _storing.build_splits)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    for typename in (*cd.tabular.TABLES, "crossdock::GlobalDataFrame"):
        resolvers.register(typename, _resolving.resolve_table)
    resolvers.register("crossdock::Dict", _resolving.resolve_dict)
    # It holds plain values only, so it need not be taken apart for the resolver of dicts.
    resolvers.register("crossdock::Packed", lambda node, resolvers: resolvers.default(node))
