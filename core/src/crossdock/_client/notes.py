"""What a plugin has found out about objects, for whoever later asks about the same topic."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from crossdock._client.connect import default_store
from crossdock._errors import StoreError
from crossdock._node import Handle

if TYPE_CHECKING:  # the store's modules need POSIX
    from crossdock._store.directory import Directory

_in_process: dict[tuple[str, str], dict[bytes, None]] = {}  # by the path of a store, and the topic


class Notes:
    """The notes on `topic` in the store of `handle`. With None it is the default store, which is not made."""

    def __init__(self, handle: Handle | None, topic: str) -> None:
        self._topic = topic
        self._path, self._directory = _store_of(handle)

    def __iter__(self) -> Iterator[bytes]:
        if self._directory is not None:
            from crossdock._store import notes

            yield from notes.read(self._directory, self._topic)
        yield from list(_in_process.get((self._path, self._topic), ()))

    def add(self, text: bytes, owner: str | None) -> None:
        """It goes with the listed object of the id `owner`. Without one, it lasts for this process."""
        if self._directory is not None and owner is not None:
            from crossdock._store import notes

            if notes.add(self._directory, owner, self._topic, text):
                return
        _in_process.setdefault((self._path, self._topic), {})[text] = None


def _store_of(handle: Handle | None) -> tuple[str, Directory | None]:
    try:
        from crossdock._store.directory import default_path
        from crossdock._store.handles import StoredHandle
    except ImportError:  # without POSIX there is no store
        return "", None
    if isinstance(handle, StoredHandle):
        return handle.store_path, handle._directory
    path = os.path.realpath(os.path.expanduser(os.environ.get("CROSSDOCK_STORE") or default_path()))
    try:
        return path, default_store()._directory if os.path.isdir(f"{path}/notes") else None
    except StoreError:  # it is no store of this user's
        return path, None
