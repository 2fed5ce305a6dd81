"""`into=`: blocks and trainers, alone or in a dict. All are checked before any is changed."""

from __future__ import annotations

import contextlib
from collections.abc import Container, Iterator
from typing import Any

import crossdock as cd
from crossdock_mxnet import _internals
from crossdock_mxnet._blocks import check_fit, match_block
from crossdock_mxnet._runtime import mx

_KEYS = {"optimizer", "settings", "scheduler", "schedule", "scale", "parameters"}
_TARGETS = "a gluon Block, a Trainer, anything with state_dict() and load_state_dict()"


def resolve_dict(node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None, **options: Any) -> Any:
    stored = resolvers.fallback(node, **options)
    if into is None:
        return stored
    with contextlib.ExitStack() as undo:
        result, slots = cd.pair_into(into, stored, state_type=_state_type, expected=_TARGETS, undo=undo)
        _load(slots)
        undo.pop_all()
    return result


def _load(slots: list[tuple[str, Any, Any]]) -> None:
    trainers = [slot for slot in slots if isinstance(slot[1], mx.gluon.Trainer)]
    matched: dict[Any, tuple[str, Any]] = {}
    for where, target, state in slots:
        if isinstance(target, mx.gluon.Block):
            with _loading(where):
                match_block(target, state, matched)
    for where, trainer, state in trainers:
        with _loading(where):
            _check_trainer(trainer, state, matched)
    with mx.autograd.pause():
        for parameter, (_, values) in matched.items():
            _internals.load_parameter(parameter, values)
        for _, trainer, state in trainers:  # last, since new values empty a kvstore
            _internals.load_trainer(trainer, state)


def _state_type(target: Any) -> Any:
    return dict if isinstance(target, mx.gluon.Block | mx.gluon.Trainer) else None


@contextlib.contextmanager
def _loading(where: str) -> Iterator[None]:
    try:
        yield
    except cd.ConversionError as error:
        raise cd.ConversionError(f"{where} was not loaded: {error}") from None


def _check_trainer(trainer: Any, state: dict[Any, Any], loading: Container[Any]) -> None:
    """`loading` has the parameters that get their values in the same get."""
    _internals.check_local(trainer)
    if not state.keys() >= _KEYS:
        raise cd.ConversionError("what is stored is not the state of a Trainer.")
    for part, ours in (("optimizer", trainer.optimizer), ("scheduler", trainer.optimizer.lr_scheduler)):
        if state[part] != _internals.class_name(ours):
            raise cd.ConversionError(
                f"the stored {part} is {state[part]}, but this Trainer's is {_internals.class_name(ours)}. "
                "Make it with the same."
            )
    if len(state["parameters"]) != len(parameters := _internals.in_stable_order(trainer)):
        raise cd.ConversionError(
            f"the stored Trainer has {len(state['parameters'])} parameters, but this one has "
            f"{len(parameters)}. Give it the same."
        )
    for (_, parameter), stored in zip(parameters, state["parameters"], strict=True):
        if stored["kind"] != _internals.kind_of(parameter):
            raise cd.ConversionError(
                f"the stored Trainer has a {stored['kind']!r} where this one has {parameter.name!r}. "
                "Give the blocks the same prefixes."
            )
        if not _internals.has_values(parameter) and parameter not in loading:
            raise cd.ConversionError(f"{parameter.name!r} has no values yet. Load its block too, or first.")
        if stored["shape"] is not None:
            check_fit(parameter.name, parameter, tuple(stored["shape"]), stored["dtype"])
