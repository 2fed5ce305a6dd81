"""What `into=` means in every framework: one target, or a dict of them by their keys in a checkpoint."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any

from crossdock._errors import ConversionError, did_you_mean


def pair_into(
    into: Any,
    stored: Any,
    *,
    state_type: Callable[[Any], type | tuple[type, ...] | None],
    expected: str,
    where: str = "into",
) -> tuple[Any, list[tuple[str, Any, Any]]]:
    """A copy of `stored` with each target in the place of its state, and `(where, target, state)` for each.

    `state_type(value)` gives the class of state that a target loads, or None if `value` is no target.
    `expected` says what targets are, for an error. Nothing is loaded here.
    """
    kind, loaded = type(into).__name__, state_type(into)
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
            inner, stored[key], state_type=state_type, expected=expected, where=f"{where}[{key!r}]"
        )
        pairs += found
    return result, pairs
