"""The option `device=`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import torch

import crossdock as cd
from crossdock_torch import _cuda

T = TypeVar("T")


def is_several(option: Any) -> bool:
    return isinstance(option, list | tuple)


def one_device(option: Any) -> torch.device:
    try:
        device = torch.device("cuda", option) if type(option) is int else torch.device(option)
    except (RuntimeError, TypeError, ValueError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise cd.ConversionError(
            f"device= takes 'cpu' or a CUDA device, such as 'cuda', 'cuda:1' or 1, not {option!r:.80}."
        )
    return _cuda.CPU if device.type == "cpu" else _cuda.numbered(device)


def all_devices(option: Any) -> list[torch.device]:
    if not is_several(option):
        return [one_device(option)]
    if not option:
        raise cd.ConversionError("device= is an empty list. Name at least one device.")
    return list(map(one_device, option))


def on_each(option: Any, make: Callable[[torch.device], T]) -> T | list[T]:
    """What `make` returns for the device, or a list of that for a list of devices."""
    made = list(map(make, all_devices(option)))
    return made if is_several(option) else made[0]
