"""Models, optimizers and their kin as state dicts, and `into=`, which loads all of them or none."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.optim.lr_scheduler import LRScheduler

import crossdock as cd
from crossdock_torch._modules import Loading, set_weights
from crossdock_torch._nesting import named_fields
from crossdock_torch._optimizers import load_optimizer
from crossdock_torch._placing import Memory

STATEFUL = (torch.nn.Module, torch.optim.Optimizer, LRScheduler, torch.amp.GradScaler)

Slot = tuple[str, Any, Any]  # where it is, the target, and its state


def build_state(value: Any, builders: cd.BuilderContext) -> cd.Node:
    return builders(value.state_dict())


def resolve_dict(node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None, **options: Any) -> Any:
    if into is None:
        return resolvers.fallback(node, **options)
    # Tensors made in inference mode could never be trained.
    with torch.inference_mode(False), torch.no_grad():
        slots: list[Slot] = []
        result = _pair("", into, resolvers.fallback(node, **options), slots)
        memory = Memory(borrowed=resolvers.store is None)
        for _, value in named_fields(result):  # what comes beside a model must not change as that trains
            if isinstance(value, torch.Tensor):
                memory.take(value)
        with ExitStack() as undo:
            _load_all(slots, memory, undo)
            undo.pop_all()
    return result


def _pair(where: str, target: Any, stored: Any, slots: list[Slot]) -> Any:
    """`stored` with each target in the place of its state. The pairs are added to `slots`."""
    kind = type(target).__name__
    is_stateful = hasattr(target, "state_dict") and hasattr(target, "load_state_dict")
    if isinstance(target, type) or not (is_stateful or isinstance(target, dict | torch.Generator)):
        raise cd.ConversionError(
            f"into{where} is a {kind}. It takes a module, a generator, anything else with state_dict() and "
            "load_state_dict(), or a dict of those by their keys in the checkpoint."
        )
    loadable: Any = (torch.Generator, torch.Tensor) if isinstance(target, torch.Generator) else dict
    if not isinstance(stored, loadable):
        raise cd.ConversionError(
            f"into{where} is a {kind}, which cannot load the stored {type(stored).__name__}."
        )
    if is_stateful or not isinstance(target, dict):
        slots.append((where, target, stored))
        return target
    for key, inner in target.items():
        if key not in stored:
            raise cd.ConversionError(
                f"into{where} has the key {key!r}, but those stored are {list(stored)!r:.200}."
            )
        stored[key] = _pair(f"{where}[{key!r}]", inner, stored[key], slots)
    return stored


@contextmanager
def _blaming(where: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, TypeError, LookupError) as error:
        cause = error if isinstance(error, cd.CrossdockError) else f"{type(error).__name__}: {error}"
        raise cd.ConversionError(f"into{where} was not loaded: {cause}") from error


def _load_all(slots: list[Slot], memory: Memory, undo: ExitStack) -> None:
    modules = {}
    for where, target, state in slots:
        if isinstance(target, torch.nn.Module):
            with _blaming(where):
                modules[where] = Loading(target, state)
    with _blaming(""):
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
        target.set_state(state.get_state() if isinstance(state, torch.Generator) else state)
    else:
        before = copy.deepcopy(target.state_dict())
        # A scheduler takes any dict at all. Its private keys differ between releases.
        lacking = [key for key in before if key not in state and not str(key).startswith("_")]
        if lacking and isinstance(target, LRScheduler):
            raise cd.ConversionError(f"what is stored is no {type(target).__name__}: it lacks {lacking}.")
        undo.callback(target.load_state_dict, before)
        target.load_state_dict(state)
