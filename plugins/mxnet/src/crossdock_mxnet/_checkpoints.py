"""`into=`: blocks and trainers, alone or in a dict. All are checked before any is changed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import crossdock as cd
from crossdock_mxnet._blocks import load_parameter, match_block
from crossdock_mxnet._runtime import mx
from crossdock_mxnet._trainers import check_trainer, load_trainer

Slot = tuple[str, Any, dict[Any, Any]]  # where it is, the target, and its state


def resolve_dict(node: cd.Node, resolvers: cd.ResolverContext, *, into: Any = None, **options: Any) -> Any:
    stored = resolvers.fallback(node, **options)
    if into is None:
        return stored
    slots: list[Slot] = []
    result = _pair("", into, stored, slots)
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
    return result


@contextlib.contextmanager
def _loading(where: str) -> Iterator[None]:
    try:
        yield
    except cd.ConversionError as error:
        raise cd.ConversionError(f"into{where} was not loaded: {error}") from None


def _pair(where: str, target: Any, stored: Any, slots: list[Slot]) -> Any:
    """`stored` with each target in the place of its state. The pairs are added to `slots`."""
    kind = type(target).__name__
    if not isinstance(target, dict | mx.gluon.Block | mx.gluon.Trainer):
        raise cd.ConversionError(
            f"into{where} is a {kind}. It takes a gluon Block, a Trainer, or a dict of those by their keys "
            "in the checkpoint."
        )
    if not isinstance(stored, dict):
        raise cd.ConversionError(
            f"into{where} is a {kind}, which cannot load the stored {type(stored).__name__}."
        )
    if not isinstance(target, dict):
        slots.append((where, target, stored))
        return target
    for key, inner in target.items():
        if key not in stored:
            raise cd.ConversionError(
                f"into{where} has the key {key!r}, but those stored are {list(stored)!r:.200}."
            )
        stored[key] = _pair(f"{where}[{key!r}]", inner, stored[key], slots)
    return stored
