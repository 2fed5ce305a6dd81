"""Telling a plugin that an object which it also keeps in other stores is gone from this one."""

from __future__ import annotations

import warnings

from crossdock._active import registry
from crossdock._store.changes import Removed


def tell_keeper(removed: Removed | None) -> None:
    """The change itself has succeeded, so a failure here is a warning."""
    if removed is None or removed.keeper is None:
        return
    try:
        registry.converters(removed.keeper).deleted(id=removed.id)
    except Exception as error:
        warnings.warn(
            f"{removed.id} is gone from this store, but other hosts may still hold their parts of it: "
            f"{str(error).rstrip('.')}. Delete that id on each of them.",
            RuntimeWarning,
            stacklevel=3,
        )
