"""PyTorch for crossdock: `with crossdock.for_torch():` gets tensors and Datasets."""

from __future__ import annotations

import torch
from torch.utils.data import Dataset

import crossdock as cd
from crossdock_torch import _collecting, _datasets, _tensors

__all__: list[str] = []


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(torch.Tensor, _tensors.build_tensor)
    builders.register(torch.nn.Parameter, _tensors.build_tensor)
    builders.register(Dataset, _collecting.build_dataset, subclasses=True)  # a dataset is its samples


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    resolvers.register("crossdock::Tensor", _tensors.resolve_tensor)
    resolvers.register("crossdock::Dataset", _datasets.resolve_dataset)
    for typename in cd.tabular.TABLES:
        resolvers.register(typename, _datasets.resolve_table)
    for typename in cd.tabular.COLUMNS:
        resolvers.register(typename, _datasets.resolve_column)
