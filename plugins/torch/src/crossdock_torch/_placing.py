"""The memory that a model's tensors get: the store's where that is safe, else a copy laid out as before."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

import crossdock as cd
from crossdock_torch._cuda import CPU
from crossdock_torch._devices import is_addressed, memory_of


class Weight(NamedTuple):
    key: str
    target: torch.Tensor  # in the model
    stored: torch.Tensor
    device: torch.device | None = None  # where the target is to move

    @property
    def home(self) -> torch.device:
        return self.device or (CPU if self.target.is_meta else self.target.device)


def _start(tensor: torch.Tensor) -> int:
    if is_addressed(tensor.device):
        return tensor.data_ptr()
    return int(tensor.storage_offset()) * tensor.element_size()


def _stop(tensor: torch.Tensor) -> int:
    last = sum((length - 1) * step for length, step in zip(tensor.shape, tensor.stride(), strict=True))
    return _start(tensor) + (last + 1) * tensor.element_size() * bool(tensor.numel())


def steps(tensor: torch.Tensor) -> list[int]:
    """The strides that matter."""
    return [step for length, step in zip(tensor.shape, tensor.stride(), strict=True) if length > 1]


def _view(tensor: torch.Tensor) -> tuple[Any, ...]:
    return _start(tensor), tensor.dtype, tensor.shape, *steps(tensor)


def equal(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Bit for bit, since a NaN is not equal to itself."""
    is_comparable = first.device == second.device and is_addressed(first.device)
    if first is second or (is_comparable and _view(first) == _view(second)):
        return True
    bits = (each.detach().cpu().contiguous().view(-1).view(torch.uint8) for each in (first, second))
    return torch.equal(*bits)


def tied_groups(weights: list[Weight]) -> Iterator[list[Weight]]:
    """The weights, in groups whose targets share memory."""
    spaces: dict[Any, list[Weight]] = {}
    for weight in weights:
        target = weight.target
        if not target.numel():
            yield [weight]
        else:
            key = target.device if is_addressed(target.device) else target.untyped_storage()
            spaces.setdefault(key, []).append(weight)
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
        self._taken: set[Any] = set()

    def take(self, stored: torch.Tensor) -> bool:
        """Whether `stored` was still free to be used as it is."""
        if stored.layout != torch.strided:
            return False
        memory = memory_of(stored)
        free = not self._borrowed and memory not in self._taken
        self._taken.add(memory)
        return free

    def apart(self, stored: torch.Tensor) -> torch.Tensor:
        """`stored`, safe from writes to the targets: what is borrowed may be their own memory."""
        return stored.clone() if self._borrowed and stored.is_cpu else stored

    def place(self, group: list[Weight], *, copy: bool = False) -> list[torch.Tensor]:
        """The stored values of a tied group, with the device, strides and ties of their targets."""
        _check_ties_are_known(group)
        views: dict[Any, Weight] = {}
        for weight in group:
            twin = views.setdefault(_view(weight.target), weight)
            if not equal(twin.stored, weight.stored):
                raise not_tied([twin, weight])
        distinct = list(views.values())
        if not is_addressed(home := group[0].home):
            placed = _sent(distinct, home)
        elif not copy and _laid_out_alike(distinct) and self.take(distinct[0].stored):
            # Even the strides of no consequence decide which kernel a convolution gets.
            placed = [each.stored.as_strided(each.target.shape, each.target.stride()) for each in distinct]
        else:
            placed = _copied(distinct)
        by_view = dict(zip(views, placed, strict=True))
        return [by_view[_view(weight.target)] for weight in group]


def _sent(group: list[Weight], home: torch.device) -> list[torch.Tensor]:
    """For a device on which no tensor can be made of a storage. It chooses the strides itself."""
    if len(group) == 1 and 0 not in steps(group[0].target):
        return [group[0].stored.to(home, copy=True)]
    if len({weight.target.dtype for weight in group}) > 1:
        keys = cd.shortlist((weight.key for weight in group), 5)
        raise cd.ConversionError(f"{keys} share memory in several dtypes, which '{home}' cannot. Untie them.")
    views = _copied([weight._replace(device=CPU) for weight in group])
    block = views[0].new_empty(0).set_(views[0].untyped_storage()).to(home)
    return [block.as_strided(view.shape, view.stride(), view.storage_offset()) for view in views]


def _check_ties_are_known(group: list[Weight]) -> None:
    first = group[0].target
    if not (is_addressed(first.device) or first.is_meta or all(each.target is first for each in group)):
        raise cd.ConversionError(
            f"{cd.shortlist((each.key for each in group), 5)} share memory on '{first.device}', which does "
            "not tell how, so they cannot move. Leave out device=."
        )


def fill(target: torch.Tensor, values: torch.Tensor) -> None:
    once = tuple(slice(None) if step else slice(1) for step in target.stride())  # of an expanded tensor
    values = values if is_addressed(values.device) else values.to(target.device)
    with torch.inference_mode(target.is_inference()):
        target.detach()[once].copy_(values.detach()[once])


def _laid_out_alike(group: list[Weight]) -> bool:
    shifts = {_start(each.target) - _start(each.stored) for each in group}
    return len(shifts) == 1 and all(
        each.stored.device == each.home and steps(each.stored) == steps(each.target) for each in group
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
        fill(view, stored)
        views.append(view)
    overlap = len(group) > 1 or 0 in steps(views[0])
    if overlap and not all(equal(view, weight.stored) for view, weight in zip(views, group, strict=True)):
        raise not_tied(group)
    return views


def not_tied(group: list[Weight]) -> cd.ConversionError:
    keys = " and ".join(repr(weight.key) for weight in group)
    return cd.ConversionError(
        f"{keys if len(group) > 1 else f'the rows of {keys}'} share memory in the model, but their stored "
        "values differ. Untie them in the model."
    )
