"""What `into=` means in every framework: one target, or a dict of them by their keys in a checkpoint."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from crossdock._errors import ConversionError, CrossdockError, did_you_mean


def is_stateful(value: Any) -> bool:
    cls = type(value)
    return hasattr(cls, "state_dict") and hasattr(cls, "load_state_dict")


def state_of(value: Any) -> dict[Any, Any] | None:
    """The state dict of `value`, if `into=` could load it again."""
    state = value.state_dict() if is_stateful(value) else None
    return state if isinstance(state, dict) else None


def pair_into(
    into: Any,
    stored: Any,
    *,
    state_type: Callable[[Any], type | tuple[type, ...] | None],
    expected: str,
    where: str = "into",
    undo: ExitStack | None = None,
) -> tuple[Any, list[tuple[str, Any, Any]]]:
    """A copy of `stored` with each target of `into` in the place of its state, and a list of the pairs.

    Each pair is `(where, target, state)`, and loading it is left to the caller. The function `state_type`
    gives the class of state that a target loads, or None for what is no target. For an error, `expected` says
    what targets are, and `where` is the name of `into`.

    With `undo`, any other value with `state_dict()` and `load_state_dict()` is a target too. It is loaded
    here, and `undo` gets the step that takes that back.

    >>> stored, into = {"seen": [1, 2], "step": 7}, {"seen": set()}
    >>> cd.pair_into(into, stored, state_type=lambda it: list if type(it) is set else None, expected="a set")
    ({'seen': set(), 'step': 7}, [("into['seen']", set(), [1, 2])])
    """
    kind, loaded = type(into).__name__, state_type(into)
    if is_stateful(into) and is_stateful(stored) and stored is not into:  # allow_pickle stores it whole
        stored = stored.state_dict()
    if undo is not None and not loaded and is_stateful(into):
        _load_state(into, stored, where, undo)
        return into, []
    if not (loaded or isinstance(into, Mapping)):
        raise ConversionError(
            f"{where} is a {kind}. It takes {expected}, or a dict of those by their keys in the checkpoint."
        )
    if not issubclass(type(stored), loaded or dict):
        raise ConversionError(f"{where} is a {kind}, which cannot load the stored {type(stored).__name__}.")
    if loaded:
        return into, [(where, into, stored)]
    result, pairs = copy.copy(stored), []
    for key, inner in into.items():
        if key not in stored:
            raise ConversionError(
                f"{where} has the key {key!r}, but those stored are {list(stored)!r:.200}."
                f"{did_you_mean(key, stored)}"
            )
        result[key], found = pair_into(
            inner, stored[key], state_type=state_type, expected=expected, where=f"{where}[{key!r}]", undo=undo
        )
        pairs += found
    return result, pairs


def _load_state(target: Any, state: Any, where: str, undo: ExitStack) -> None:
    if not isinstance(state, dict):
        raise ConversionError(
            f"{where} is a {type(target).__name__}, which cannot load the stored {type(state).__name__}. "
            "It takes what its state_dict() returns, so put that in the checkpoint."
        )
    before = copy.deepcopy(target.state_dict())
    if state.keys().isdisjoint(before):  # many a load_state_dict takes any dict at all
        for key, inner in state.items():
            if isinstance(inner, dict) and not inner.keys().isdisjoint(before):
                raise ConversionError(f"the state of {where} is under {key!r}. Pass {{{key!r}: it}} for it.")
    undo.callback(target.load_state_dict, before)
    try:
        target.load_state_dict(state)
    except Exception as error:
        cause = error if isinstance(error, CrossdockError) else f"{type(error).__name__}: {error}"
        raise ConversionError(f"{where} was not loaded: {cause}") from error
