"""Models, optimizers and tensors of which each rank has a part. One part must never pass for the whole."""

from __future__ import annotations

from typing import Any

import torch

import crossdock as cd
from crossdock_torch._internals import sharded_by

KINDS = (torch.Tensor, torch.nn.Module, torch.optim.Optimizer)

_DCP = "torch.distributed.checkpoint"
_STATE = f"from {_DCP}.state_dict.get_state_dict(model, optimizer)"


def refuse_put(value: Any, builders: object = None) -> None:
    if how := _sharding(value):
        way = f"with {_DCP}.save(state, storage_writer=crossdock_torch.StoreWriter(name)) on every rank"
        if how == "ZeroRedundancyOptimizer":
            way = "instead: optimizer.state_dict() on rank 0, after consolidate_state_dict() on every rank"
        elif how == "DeepSpeed":
            way = "instead: the state dict that you take inside deepspeed.zero.GatheredParameters"
        elif how != "DTensor" or not isinstance(value, torch.Tensor):
            way += f", with the state {_STATE}"
        raise _refusal(value, how, f"Store the whole {way}")


def refuse_into(target: Any) -> None:
    if how := _sharding(target):
        way = (
            f"Load it with {_DCP}.load(state, storage_reader=crossdock_torch.StoreReader(name)) on every "
            f"rank, with the state {_STATE}"
        )
        if how == "ZeroRedundancyOptimizer":
            way = "Get its state without into=, and pass that to its load_state_dict on every rank"
        elif how == "DeepSpeed":
            way = "Load the model before you shard it"
        raise _refusal(target, how, way)


def _sharding(value: Any) -> str | None:
    if isinstance(value, torch.nn.Module):
        parts = [*value.modules(), *value.parameters(), *value.buffers()]
    elif isinstance(value, torch.optim.Optimizer):
        parts = [value, *(parameter for group in value.param_groups for parameter in group["params"])]
    else:
        parts = [value]
    return next(filter(None, map(sharded_by, parts)), None)


def _refusal(value: Any, how: str, remedy: str) -> cd.ConversionError:
    kind = type(value).__name__
    means = "" if how == kind else f" ({how})"
    return cd.ConversionError(f"this {kind} is sharded{means}, so one rank has only a part of it. {remedy}.")
