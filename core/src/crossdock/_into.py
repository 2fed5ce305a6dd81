"""What `into=` means in every framework: one target, or a dict of them by their keys in a checkpoint."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from crossdock._errors import ConversionError


def pair_into(
    into: Any, stored: Any, loads: Callable[[Any], Any], takes: str, where: str = "into"
) -> tuple[Any, list[tuple[str, Any, Any]]]:
    """`stored` with each target in the place of its state, and `(where, target, state)` for each.

    `loads(value)` gives the classes of state that a target loads, or None if `value` is no target. `takes`
    says what targets are, for an error. Nothing is loaded here.
    """
    kind, classes = type(into).__name__, loads(into)
    if classes is None and not isinstance(into, dict):
        raise ConversionError(
            f"{where} is a {kind}. It takes {takes}, or a dict of those by their keys in the checkpoint."
        )
    if not isinstance(stored, classes or dict):
        raise ConversionError(f"{where} is a {kind}, which cannot load the stored {type(stored).__name__}.")
    if classes is not None:
        return into, [(where, into, stored)]
    pairs = []
    for key, inner in into.items():
        if key not in stored:
            raise ConversionError(f"{where} has the key {key!r}, but those stored are {list(stored)!r:.200}.")
        stored[key], found = pair_into(inner, stored[key], loads, takes, f"{where}[{key!r}]")
        pairs += found
    return stored, pairs
