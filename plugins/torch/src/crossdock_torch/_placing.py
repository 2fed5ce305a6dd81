"""The memory that a model's tensors get: the store's where that is safe, else a copy laid out as before."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch

import crossdock as cd


class Weight(NamedTuple):
    key: str
    target: torch.Tensor  # in the model
    stored: torch.Tensor
    device: torch.device | None = None  # where the target is to move

    @property
    def home(self) -> torch.device:
        return self.device or (torch.device("cpu") if self.target.is_meta else self.target.device)


def _start(tensor: torch.Tensor) -> int:
    return int(tensor.storage_offset()) * tensor.element_size() if tensor.is_meta else tensor.data_ptr()


def _stop(tensor: torch.Tensor) -> int:
    last = sum((length - 1) * step for length, step in zip(tensor.shape, tensor.stride(), strict=True))
    return _start(tensor) + (last + 1) * tensor.element_size() * bool(tensor.numel())


def _steps(tensor: torch.Tensor) -> list[int]:
    """The strides that matter."""
    return [step for length, step in zip(tensor.shape, tensor.stride(), strict=True) if length > 1]


def _view(tensor: torch.Tensor) -> tuple[Any, ...]:
    return _start(tensor), tensor.dtype, tensor.shape, *_steps(tensor)


def _equal(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Bit for bit, since a NaN is not equal to itself."""
    if first is second or (first.device == second.device and _view(first) == _view(second)):
        return True
    bits = (each.cpu().contiguous().view(-1).view(torch.uint8) for each in (first, second))
    return torch.equal(*bits)


def tied_groups(weights: list[Weight]) -> Iterator[list[Weight]]:
    """The weights, in groups whose targets share memory."""
    spaces: dict[Any, list[Weight]] = {}
    for weight in weights:
        target = weight.target
        if not target.numel():
            yield [weight]
        else:  # meta tensors have no address, but do have a storage
            spaces.setdefault(target.untyped_storage() if target.is_meta else target.device, []).append(
                weight
            )
    for space in spaces.values():
        group: list[Weight] = []
        stop = 0
        for weight in sorted(space, key=lambda weight: _start(weight.target)):
            if group and _start(weight.target) >= stop:
                yield group
                group = []
            group.append(weight)
            stop = max(stop, _stop(weight.target))
        yield group


class Memory:
    """Hands out each stored buffer once, so that what is separate in the models stays separate."""

    def __init__(self, *, borrowed: bool) -> None:
        """With `borrowed`, the stored tensors belong to someone else, and are always copied."""
        self._borrowed = borrowed
        self._taken: set[int] = set()

    def take(self, stored: torch.Tensor) -> bool:
        """Whether `stored` was still free to be used as it is."""
        if stored.layout != torch.strided:
            return False
        address = stored.data_ptr()
        free = not self._borrowed and address not in self._taken
        self._taken.add(address)
        return free

    def place(self, group: list[Weight], *, copy: bool = False) -> list[torch.Tensor]:
        """The stored values of a tied group, with the device, strides and ties of their targets."""
        views: dict[Any, Weight] = {}
        for weight in group:
            twin = views.setdefault(_view(weight.target), weight)
            if not _equal(twin.stored, weight.stored):
                raise _not_tied([twin, weight])
        distinct = list(views.values())
        if not copy and _laid_out_alike(distinct) and self.take(distinct[0].stored):
            # Even the strides of no consequence decide which kernel a convolution gets.
            placed = [each.stored.as_strided(each.target.shape, each.target.stride()) for each in distinct]
        else:
            placed = _copied(distinct)
        by_view = dict(zip(views, placed, strict=True))
        return [by_view[_view(weight.target)] for weight in group]


def is_shared(target: Any) -> bool:
    """Whether other processes may see its memory, as after share_memory(). It must then keep that."""
    on_the_cpu = isinstance(target, torch.Tensor) and target.is_cpu and target.layout == torch.strided
    return bool(on_the_cpu and target.is_shared())


def overwrite(target: torch.Tensor, values: torch.Tensor, undo: ExitStack) -> None:
    undo.callback(_fill, target, target.detach().clone())
    _fill(target, values)


def _fill(target: torch.Tensor, values: torch.Tensor) -> None:
    once = tuple(slice(None) if step else slice(1) for step in target.stride())  # of an expanded tensor
    target.detach()[once] = values[once]


def _laid_out_alike(group: list[Weight]) -> bool:
    shifts = {_start(each.target) - _start(each.stored) for each in group}
    return len(shifts) == 1 and all(
        each.stored.device == each.home and _steps(each.stored) == _steps(each.target) for each in group
    )


def _copied(group: list[Weight]) -> list[torch.Tensor]:
    start, device = _start(group[0].target), group[0].home
    size = max(_stop(weight.target) for weight in group) - start
    block = torch.empty(size, dtype=torch.uint8, device=device).untyped_storage()
    views = []
    for _, target, stored, _ in group:
        offset = (_start(target) - start) // target.element_size()
        view = torch.empty(0, dtype=target.dtype, device=device)
        view.set_(block, offset, target.shape, target.stride())
        _fill(view, stored)
        views.append(view)
    overlap = len(group) > 1 or 0 in _steps(views[0])
    if overlap and not all(_equal(view, weight.stored) for view, weight in zip(views, group, strict=True)):
        raise _not_tied(group)
    return views


def _not_tied(group: list[Weight]) -> cd.ConversionError:
    keys = " and ".join(repr(weight.key) for weight in group)
    return cd.ConversionError(
        f"{keys if len(group) > 1 else f'the rows of {keys}'} share memory in the model, but their stored "
        "values differ. Untie them in the model."
    )
