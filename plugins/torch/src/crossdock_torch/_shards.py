"""Models, optimizers and tensors of which each rank has a part. One part must never pass for the whole."""

from __future__ import annotations

from typing import Any

import torch

import crossdock as cd
from crossdock_torch._internals import sharded_by

KINDS = (torch.Tensor, torch.nn.Module, torch.optim.Optimizer)

_FULL = "options=StateDictOptions(full_state_dict=True), from torch.distributed.checkpoint.state_dict"


def refuse_put(value: Any, builders: object = None) -> None:
    if how := _sharding(value):
        if isinstance(value, torch.Tensor):
            whole = "tensor.full_tensor()" if how == "DTensor" else "the gathered tensor"
        elif isinstance(value, torch.nn.Module):
            whole = f"get_model_state_dict(model) with {_FULL}"
        else:
            whole = f"get_optimizer_state_dict(model, optimizer) with {_FULL}"
        if how == "ZeroRedundancyOptimizer":
            whole = "optimizer.state_dict() on rank 0, after consolidate_state_dict() on every rank"
        elif how == "DeepSpeed":
            whole = "the state dict that you take inside deepspeed.zero.GatheredParameters"
        raise _refusal(value, how, f"Store the whole instead: {whole}")


def refuse_into(target: Any) -> None:
    if how := _sharding(target):
        if how == "ZeroRedundancyOptimizer":
            way = "Get its state without into=, and pass that to its load_state_dict on every rank"
        elif isinstance(target, torch.nn.Module):
            way = "Load the model before you shard it"
        else:
            way = f"Get its state without into=, and pass that to set_optimizer_state_dict with {_FULL}"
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
