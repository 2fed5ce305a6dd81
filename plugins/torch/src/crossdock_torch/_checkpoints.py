"""Models, optimizers and their kin as state dicts, and `into=`, which loads all of them or none."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.optim.lr_scheduler import LRScheduler

import crossdock as cd
from crossdock.tabular import named_fields
from crossdock_torch._devices import all_devices, is_several
from crossdock_torch._modules import Loading, set_weights
from crossdock_torch._optimizers import load_optimizer
from crossdock_torch._pinning import for_transfer
from crossdock_torch._placing import Memory
from crossdock_torch._shards import refuse_into, refuse_put
from crossdock_torch._values import RESOLVERS

STATEFUL = (torch.nn.Module, torch.optim.Optimizer, LRScheduler, torch.amp.GradScaler)

_TARGETS = "a module, a generator, anything else with state_dict() and load_state_dict()"
_SEQUENCES = ("crossdock::Tuple", "crossdock::List")
_PLAIN = {
    *(f"crossdock::{name}" for name in ("Scalar", "Bytes", "Set", "Packed", "Records", "Pickle")),
    *RESOLVERS,
}

Slot = tuple[str, Any, Any]  # where it is, the target, and its state
Replicas = dict[str, tuple[Any, torch.device | None]]  # by where it is in into=: the target, and its device


def build_state(value: Any, builders: cd.BuilderContext) -> cd.Node:
    refuse_put(value)
    return builders(value.state_dict())


def resolve_dict(
    node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None, device: Any = None, **options: Any
) -> Any:
    if device is None:
        if into is None:
            return resolvers.fallback(node, **options)
        return _resolve_into(node, resolvers, {"into": (into, None)}, options)[0]
    devices, several = all_devices(device), is_several(device)
    with for_transfer(node, resolvers.store, devices):  # once, for all members and all devices
        if into is None:
            results = [_resolve_on(node, _own(resolvers, several), each, options) for each in devices]
        else:
            replicas: Replicas = _replicas(into, devices) if several else {"into": (into, devices[0])}
            results = _resolve_into(node, resolvers, replicas, options)
    return results if several else results[0]


def _own(resolvers: cd.ResolverContext, is_mirror: bool) -> cd.ResolverContext:
    """Tensors are tied within a context, so each mirror gets its own: two may be on one device."""
    if not is_mirror:
        return resolvers
    with cd.resolver_context(base=resolvers) as own:
        return own


def _resolve_on(
    node: cd.Node, resolvers: cd.ResolverContext, device: torch.device | None, options: Any
) -> Any:
    if device is None or not _has_more_than_plain_values(node):  # an option that no member takes is an error
        return resolvers.fallback(node, **options)
    return resolvers.fallback(node, device=device, **options)


def _has_more_than_plain_values(node: cd.Node) -> bool:
    return any(
        isinstance(each, cd.Handle)
        or (_has_more_than_plain_values(each) if each.typename in _SEQUENCES else each.typename not in _PLAIN)
        for each in node.members.values()
    )


def _replicas(into: Any, devices: list[torch.device]) -> Replicas:
    if not is_several(into) or len(into) != len(devices):
        raise cd.ConversionError(
            f"device= is a list of {len(devices)}, so into= takes a list of {len(devices)}: one for each."
        )
    owners: dict[int, int] = {}
    for at, replica in enumerate(into):
        for where, target in named_fields(replica):
            if (first := owners.setdefault(id(target), at)) != at:
                raise cd.ConversionError(
                    f"into[{at}]{where} is also in into[{first}]. Give each device a target of its own."
                )
    return {f"into[{at}]": pair for at, pair in enumerate(zip(into, devices, strict=True))}


def _resolve_into(
    node: cd.Node, resolvers: cd.ResolverContext, replicas: Replicas, options: Any
) -> list[Any]:
    results = []
    memory = Memory(borrowed=resolvers.borrowed)
    # Tensors made in inference mode could never be trained.
    with torch.inference_mode(False), torch.no_grad(), ExitStack() as undo:
        for where, (into, device) in replicas.items():
            stored = _resolve_on(node, _own(resolvers, len(replicas) > 1), device, options)
            result, slots = cd.pair_into(into, stored, state_type=_state_type, expected=_TARGETS, where=where)
            results.append(result)
            # What comes beside a model must not change as that trains.
            for _, value in named_fields(result):
                if isinstance(value, torch.Tensor):
                    memory.take(value)
            _load_all(where, slots, device, memory, undo)
        undo.pop_all()
    return results


def _state_type(target: Any) -> Any:
    if isinstance(target, torch.Generator):
        return torch.Generator, torch.Tensor
    is_stateful = hasattr(target, "state_dict") and hasattr(target, "load_state_dict")
    return dict if is_stateful and not isinstance(target, type) else None


@contextmanager
def _blaming(where: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, TypeError, LookupError) as error:
        cause = error if isinstance(error, cd.CrossdockError) else f"{type(error).__name__}: {error}"
        raise cd.ConversionError(f"{where} was not loaded: {cause}") from error


def _load_all(
    root: str, slots: list[Slot], device: torch.device | None, memory: Memory, undo: ExitStack
) -> None:
    modules = {}
    for where, target, state in slots:
        with _blaming(where):
            refuse_into(target)
            if isinstance(target, torch.nn.Module):
                modules[where] = Loading(target, state, device)
    with _blaming(root):
        set_weights(list(modules.values()), memory, undo)  # first: an optimizer follows their device
    for where, target, state in slots:
        with _blaming(where):
            if where in modules:
                modules[where].finish(undo)
            else:
                _load(target, state, memory, undo)


def _load(target: Any, state: Any, memory: Memory, undo: ExitStack) -> None:
    if isinstance(target, torch.optim.Optimizer):
        load_optimizer(target, state, memory, undo)
    elif isinstance(target, torch.Generator):
        undo.callback(target.set_state, target.get_state())
        target.set_state(state.get_state() if isinstance(state, torch.Generator) else state.cpu())
    else:
        before = copy.deepcopy(target.state_dict())
        # A scheduler takes any dict at all. Its private keys differ between releases.
        lacking = [key for key in before if key not in state and not str(key).startswith("_")]
        if lacking and isinstance(target, LRScheduler):
            raise cd.ConversionError(f"what is stored is no {type(target).__name__}: it lacks {lacking}.")
        undo.callback(target.load_state_dict, before)
        target.load_state_dict(state)
