"""Models, optimizers and their kin as state dicts, and `into=`, which loads all of them or none."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch.optim.lr_scheduler import LRScheduler

import crossdock as cd
from crossdock_torch._modules import load_module
from crossdock_torch._nesting import named_fields
from crossdock_torch._optimizers import load_optimizer
from crossdock_torch._placing import Memory

STATEFUL = (torch.nn.Module, torch.optim.Optimizer, LRScheduler, torch.amp.GradScaler)

Slot = tuple[str, Any, dict[Any, Any], Any]  # where it is, the target, and the dict and key of its state


def build_state(value: Any, builders: cd.BuilderContext) -> cd.Node:
    return builders(value.state_dict())


def resolve_dict(node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None, **options: Any) -> Any:
    if into is None:
        return resolvers.fallback(node, **options)
    # Tensors made in inference mode could never be trained.
    with torch.inference_mode(False), torch.no_grad(), ExitStack() as undo:
        root = {"": resolvers.fallback(node, **options)}
        slots = list(_slots("", into, root, ""))
        # Models come first: an optimizer moves its state to the device of its parameters.
        slots.sort(key=lambda slot: not isinstance(slot[1], torch.nn.Module))
        states = [parent[key] for _, _, parent, key in slots]
        for _, target, parent, key in slots:
            parent[key] = target
        memory = Memory(borrowed=resolvers.store is None)
        for _, value in named_fields(root):  # what is returned beside a model must not change as that trains
            if isinstance(value, torch.Tensor):
                memory.take(value)
        for (where, target, _, _), state in zip(slots, states, strict=True):
            try:
                _load(target, state, memory, undo)
            except (RuntimeError, ValueError, TypeError, LookupError) as error:
                cause = error if isinstance(error, cd.CrossdockError) else f"{type(error).__name__}: {error}"
                raise cd.ConversionError(f"into{where} was not loaded: {cause}") from error
        undo.pop_all()
    return root[""]


def _slots(where: str, target: Any, parent: dict[Any, Any], key: Any) -> Iterator[Slot]:
    stored = parent[key]
    is_stateful = hasattr(target, "state_dict") and hasattr(target, "load_state_dict")
    if isinstance(target, type) or not (is_stateful or isinstance(target, dict | torch.Generator)):
        raise cd.ConversionError(
            f"into{where} is a {type(target).__name__}. It takes a module, a generator, anything else with "
            "state_dict() and load_state_dict(), or a dict of those by their keys in the checkpoint."
        )
    wanted = torch.Generator | torch.Tensor if isinstance(target, torch.Generator) else dict
    if not isinstance(stored, wanted):
        raise cd.ConversionError(
            f"into{where} is a {type(target).__name__}, which cannot load the stored {type(stored).__name__}."
        )
    if is_stateful or not isinstance(target, dict):
        yield where, target, parent, key
        return
    for name, inner in target.items():
        if name not in parent[key]:
            raise cd.ConversionError(
                f"into{where} has the key {name!r}, but those stored are {list(parent[key])!r:.200}."
            )
        yield from _slots(f"{where}[{name!r}]", inner, parent[key], name)


def _load(target: Any, state: Any, memory: Memory, undo: ExitStack) -> None:
    if isinstance(target, torch.nn.Module):
        load_module(target, state, memory, undo)
    elif isinstance(target, torch.optim.Optimizer):
        load_optimizer(target, state, memory, undo)
    elif isinstance(target, torch.Generator):
        undo.callback(target.set_state, target.get_state())
        target.set_state(state.get_state() if isinstance(state, torch.Generator) else state)
    else:
        before = copy.deepcopy(target.state_dict())
        # A scheduler takes any dict at all. Its private keys differ between releases.
        lacking = [key for key in before if key not in state and not str(key).startswith("_")]
        if lacking and isinstance(target, LRScheduler):
            raise cd.ConversionError(f"what is stored is no {type(target).__name__}: it lacks {lacking}.")
        undo.callback(target.load_state_dict, before)
        target.load_state_dict(state)
