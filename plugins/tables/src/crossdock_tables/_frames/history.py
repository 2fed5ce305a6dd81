"""The calls that made a view, as lines of text in its meta. Only `info` reads them."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from typing import Any

from crossdock import Handle

MADE = "made"

_MOST_CALLS = 16
_MOST_ITEMS = 8
_MOST_LETTERS = 200


def noted(about: Mapping[str, Any], verb: str, /, **arguments: Any) -> dict[str, Any]:
    """`about` with one more call. Arguments that are None are left out."""
    given = ", ".join(f"{name}={_worded(value)}" for name, value in arguments.items() if value is not None)
    calls = [*about.get(MADE, ()), f"{verb}({given})"]
    if len(calls) > _MOST_CALLS:
        calls = ["...", *calls[1 - _MOST_CALLS :]]
    return {**about, MADE: calls}


def _worded(value: Any, depth: int = 0) -> str:
    """Of data, only the length."""
    is_short = isinstance(value, list | tuple | dict) and len(value) <= _MOST_ITEMS and depth < 2
    if is_short and isinstance(value, dict):
        text = "{" + ", ".join(f"{key!r}: {_worded(each, depth + 1)}" for key, each in value.items()) + "}"
    elif is_short:
        text = f"[{', '.join(_worded(each, depth + 1) for each in value)}]"
    elif isinstance(value, str | range | Handle):
        text = repr(str(value) if isinstance(value, str) else value)
    elif isinstance(value, Sized) and getattr(value, "ndim", None) != 0:
        text = f"<{len(value):,} values>"
    else:
        text = str(value)
    return text if len(text) <= _MOST_LETTERS else f"{text[:_MOST_LETTERS]}..."
