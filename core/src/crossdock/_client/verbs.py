"""The functions that plugins add to `crossdock` and to Store. Each takes the Store first."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from crossdock._kernel.active import registry


def verb(name: str) -> Callable[..., Any] | None:
    """Libraries probe for private names, which must not start a search of all that is installed."""
    return None if name.startswith("_") else registry.verb(name)


class WithVerbs(type):
    def __getattr__(cls, name: str) -> Any:
        if (found := verb(name)) is None:
            raise AttributeError(f"a {cls.__name__} has no attribute {name!r}")
        return found
