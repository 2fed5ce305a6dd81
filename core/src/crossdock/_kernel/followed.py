"""What resolvers keep from one version of a followed name to the next."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

kept: ContextVar[dict[Any, Any] | None] = ContextVar("crossdock_followed", default=None)


def followed() -> dict[Any, Any] | None:
    """While a Follower gets a version, a dict in which resolvers leave values for the next. Else None."""
    return kept.get()
