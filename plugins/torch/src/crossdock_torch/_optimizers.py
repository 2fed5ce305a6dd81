"""Loading a state dict into an optimizer, without the casts that torch makes."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import torch
from torch.optim import LBFGS, Optimizer

import crossdock as cd
from crossdock_torch._cuda import CPU
from crossdock_torch._overwriting import is_shared, overwrite, stays
from crossdock_torch._placing import Memory, Weight


def load_optimizer(optimizer: Optimizer, state: dict[Any, Any], memory: Memory, undo: ExitStack) -> None:
    kind = type(optimizer).__name__
    if not {"state", "param_groups"} <= state.keys():
        raise cd.ConversionError(
            f"what is stored is not the state of an optimizer, so {kind} cannot load it."
        )
    undo.callback(vars(optimizer).update, dict(vars(optimizer)))
    for kept in state["state"].values():
        # torch leaves a step where it finds it, unless the optimizer wants it beside its parameter.
        if isinstance(kept, dict) and isinstance(kept.get("step"), torch.Tensor):
            kept["step"] = kept["step"].cpu()
    before, groups = optimizer.state, optimizer.param_groups
    optimizer.load_state_dict(state)  # which checks the number of parameters
    for old, group, stored in zip(groups, optimizer.param_groups, state["param_groups"], strict=True):
        if lacking := sorted(optimizer.defaults.keys() - group.keys() - {"differentiable"}):
            raise cd.ConversionError(f"the stored optimizer is no {kind}: it lacks the settings {lacking}.")
        for parameter, index in zip(group["params"], stored["params"], strict=True):
            for name, value in state["state"].get(index, {}).items():
                loaded = optimizer.state[parameter].get(name)
                if isinstance(value, torch.Tensor) and isinstance(loaded, torch.Tensor) and name != "step":
                    weight = Weight(f"{name!r} of parameter {index}", parameter.detach(), value)
                    _check_fit(optimizer, weight)
                    optimizer.state[parameter][name] = _uncast(weight, memory)
            _keep_memory(before.get(parameter, {}), optimizer.state.get(parameter, {}), undo)
        _keep_rate(old.get("lr"), group, undo)


def _keep_memory(before: dict[str, Any], loaded: dict[str, Any], undo: ExitStack) -> None:
    for name, old in before.items():
        new = loaded.get(name)
        if isinstance(new, torch.Tensor) and stays(old, new.device):
            if (old.shape, old.dtype, old.layout) == (new.shape, new.dtype, new.layout):
                overwrite([Weight(name, old, new)], undo)
                loaded[name] = old
            elif is_shared(old):
                loaded[name] = new.clone().share_memory_()  # type: ignore[no-untyped-call]


def _keep_rate(old: Any, group: dict[str, Any], undo: ExitStack) -> None:
    """A CUDA graph reads its learning rate from a tensor, which a scheduler fills."""
    if stays(old, group["params"][0].device if group["params"] else CPU):
        new = torch.as_tensor(group["lr"], dtype=old.dtype).reshape(old.shape)
        overwrite([Weight("lr", old, new)], undo)
        group["lr"] = old


def _check_fit(optimizer: Optimizer, weight: Weight) -> None:
    key, parameter, value, _ = weight
    if parameter.is_meta:
        raise cd.ConversionError(f"{key} would be lost on the meta device. Load the model too, or first.")
    # torch's own keep scalars, and tensors like the parameter or reduced along an axis. Others keep anything.
    if not type(optimizer).__module__.startswith("torch.optim.") or isinstance(optimizer, LBFGS):
        return
    lengths = zip(value.shape, parameter.shape, strict=False)
    reduces = isinstance(optimizer, torch.optim.Adafactor)
    fits = value.ndim == parameter.ndim and all(a == b or (reduces and a == 1) for a, b in lengths)
    if value.ndim and not (fits and value.dtype == parameter.dtype):
        raise cd.ConversionError(
            f"{key} is stored as {value.dtype} of shape {tuple(value.shape)}, but the parameter is "
            f"{parameter.dtype} of shape {tuple(parameter.shape)}. Give it the same parameters."
        )


def _uncast(weight: Weight, memory: Memory) -> torch.Tensor:
    """torch casts all state to the parameter's dtype, which rounds NAdam's beside 16-bit weights."""
    _, parameter, value, _ = weight
    if not value.ndim:
        return value.to(parameter.device, copy=True)
    if value.shape == parameter.shape and value.layout == parameter.layout == torch.strided:
        like = torch.empty_like(parameter, dtype=value.dtype)  # never touched: it only lends its strides
        return memory.place([weight._replace(target=like)])[0]
    return value.to(parameter.device, copy=not memory.take(value))
