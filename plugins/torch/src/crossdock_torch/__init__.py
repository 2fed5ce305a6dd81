"""PyTorch for crossdock: `with crossdock.for_torch():` gets tensors, Datasets and models."""

from __future__ import annotations

import importlib as _importlib
import typing as _typing

import torch
from torch.utils.data import Dataset

import crossdock as cd
from crossdock_torch import (
    _checkpoints,
    _collecting,
    _resolving,
    _shards,
    _sparse,
    _streams,
    _tensors,
    _values,
)
from crossdock_torch._pinning import pinned

if _typing.TYPE_CHECKING:
    from crossdock_torch._sharded_reader import StoreReader
    from crossdock_torch._sharded_writer import StoreWriter

__all__ = ["StoreReader", "StoreWriter", "pinned"]

# torch.distributed.checkpoint takes a second to import.
_ON_FIRST_USE = {"StoreReader": "_sharded_reader", "StoreWriter": "_sharded_writer"}

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_ON_FIRST_USE})


@cd.hookimpl
def crossdock_register_builders(builders: cd.BuilderContext) -> None:
    builders.register(torch.Tensor, _build_tensor)
    builders.register(torch.nn.Parameter, _build_tensor)
    builders.register(Dataset, _collecting.build_dataset, subclasses=True)  # a dataset is its samples
    for cls in _checkpoints.STATEFUL:  # and each of these is its state dict
        builders.register(cls, _checkpoints.build_state, subclasses=True)
    for kind in _shards.KINDS:
        builders.register_check(kind, _shards.refuse_put)
    for plain, builder in _values.BUILDERS.items():
        builders.register(plain, builder)


@cd.hookimpl
def crossdock_register_resolvers(resolvers: cd.ResolverContext) -> None:
    cd.tabular.register(
        resolvers,
        _tensors.to_torch,
        tensor=_tensors.resolve_tensor,
        column=_resolving.resolve_column,
        dataset=_resolving.resolve_dataset,
        stream=_streams.resolve_stream,
    )
    resolvers.register("crossdock::Dict", _checkpoints.resolve_dict)
    resolvers.register(_sparse.SPARSE_MATRIX, _sparse.resolve_sparse)
    resolvers.register(_sparse.SPARSE_TENSOR, _sparse.resolve_sparse)
    for typename, resolver in _values.RESOLVERS.items():
        resolvers.register(typename, resolver)


def _build_tensor(tensor: torch.Tensor, builders: cd.BuilderContext) -> cd.Node:
    if vars(tensor):  # FSDP and DeepSpeed mark the plain parameters that they shard
        _shards.refuse_put(tensor)
    build = _sparse.build_sparse if tensor.layout in _sparse.FORMATS else _tensors.build_tensor
    return build(tensor, builders)
