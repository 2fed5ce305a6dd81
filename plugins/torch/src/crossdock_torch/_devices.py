"""The option `device=`, and what a device tells of its memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import torch

import crossdock as cd
from crossdock_torch import _cuda

T = TypeVar("T")

_ADDRESSED = ("cpu", "cuda")


def is_several(option: Any) -> bool:
    return isinstance(option, list | tuple)


def one_device(option: Any) -> torch.device:
    try:
        device = torch.device("cuda", option) if type(option) is int else torch.device(option)
    except (RuntimeError, TypeError, ValueError):
        device = None
    if device is None or device.type == "meta":
        raise cd.ConversionError(
            "device= takes a device that holds values, such as 'cpu', 'cuda:1', 1 or 'mps', "
            f"not {option!r:.80}."
        )
    if device.type in _ADDRESSED:
        return _cuda.CPU if device.type == "cpu" else _cuda.numbered(device)
    try:
        return torch.empty(0, device=device).device  # with its index
    except (AssertionError, ImportError, RuntimeError) as error:
        raise cd.ConversionError(
            f"this torch cannot use device='{device}' here. Pass device='cpu', or none."
        ) from error


def is_addressed(device: torch.device) -> bool:
    """Whether `data_ptr()` is an address there. Elsewhere even offsets and strides may be made up."""
    return device.type in _ADDRESSED


def memory_of(tensor: torch.Tensor) -> Any:
    """Equal for tensors that start at the same place. Without addresses, for all views of one storage."""
    return (tensor.device, tensor.data_ptr()) if is_addressed(tensor.device) else tensor.untyped_storage()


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
