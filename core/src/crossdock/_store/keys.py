"""With which key `cached` built an object: an empty file in the object's folder, which goes with it."""

from __future__ import annotations

import os

from crossdock._store import mutex, space, system
from crossdock._store.directory import Directory, digest


def _path(directory: Directory, object_id: str, key: str) -> str:
    return f"{directory.kids}/{object_id}/key.{digest(key)}"


def was_built_with(directory: Directory, object_id: str, key: str) -> bool:
    return os.path.exists(_path(directory, object_id, key))


def record(directory: Directory, object_id: str, key: str) -> None:
    """It comes after the put. Should the builder die in between, the object is merely built again."""
    path = _path(directory, object_id, key)

    def work(_: object) -> None:
        if directory.path_of(object_id) is not None:
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            system.close_descriptor(system.open_descriptor(path, os.O_WRONLY | os.O_CREAT))
            directory.sync(os.path.dirname(path))
            directory.sync(directory.kids)

    space.renewing(directory, lambda: mutex.change(directory, work))
