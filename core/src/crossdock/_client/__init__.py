"""put, get and their kin: where converters meet the store."""

from typing import Any


def __getattr__(name: str) -> Any:
    """Released pickles name `crossdock._client.Store`. Its module needs POSIX, so it is imported late."""
    if name != "Store":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from crossdock._client.store import Store

    return Store
