"""Tensors that must keep their memory, and copying values into them."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import torch

from crossdock_torch._placing import Weight, equal, fill, not_tied, steps


def is_shared(target: Any) -> bool:
    """Whether other processes may see its memory, as after share_memory()."""
    on_the_cpu = isinstance(target, torch.Tensor) and target.is_cpu and target.layout == torch.strided
    return bool(on_the_cpu and target.untyped_storage().is_shared())


def stays(target: Any, device: torch.device) -> bool:
    """Whether it keeps its memory, if it is to be on `device`. A CUDA graph or cuDNN may hold its address."""
    if not isinstance(target, torch.Tensor) or target.device != device or target.layout != torch.strided:
        return False
    return is_shared(target) if target.is_cpu else not target.is_meta


def overwrite(group: list[Weight], undo: ExitStack) -> None:
    """Give tensors that share memory their stored values."""
    for weight in group:  # the old values wait on the host, since the device may have no room for them
        undo.callback(fill, weight.target, weight.target.detach().to("cpu", copy=True))
    for weight in group:
        fill(weight.target, weight.stored)
    overlap = len(group) > 1 or 0 in steps(group[0].target)
    if overlap and not all(equal(weight.target, weight.stored) for weight in group):
        raise not_tied(group)
