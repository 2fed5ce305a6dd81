"""`into=`: blocks and trainers, alone or in a dict. All are checked before any is changed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import crossdock as cd
from crossdock_mxnet._blocks import load_parameter, match_block
from crossdock_mxnet._runtime import mx
from crossdock_mxnet._trainers import check_trainer, load_trainer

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
            check_trainer(trainer, state, matched)
    with mx.autograd.pause():
        for parameter, (_, values) in matched.items():
            load_parameter(parameter, values)
        for _, trainer, state in trainers:  # last, since new values empty a kvstore
            load_trainer(trainer, state)


def _state_type(target: Any) -> Any:
    return dict if isinstance(target, mx.gluon.Block | mx.gluon.Trainer) else None


@contextlib.contextmanager
def _loading(where: str) -> Iterator[None]:
    try:
        yield
    except cd.ConversionError as error:
        raise cd.ConversionError(f"{where} was not loaded: {error}") from None
