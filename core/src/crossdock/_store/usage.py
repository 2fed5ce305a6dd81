"""How much space a store takes, and what it goes to. Read without the mutex, so it is only about right."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass

from crossdock._kernel.display import size_text
from crossdock._store import lifetime, names, pool, space
from crossdock._store.directory import Directory, ids_in
from crossdock._store.sizes import derived_from, reached


@dataclass(frozen=True)
class Usage:
    used: int
    free: int
    held: int  # of `used`: kept only because a process has it, such as a view with no name
    pooled: int  # of `used` too: what waits to be reused, and no process holds
    deleted: int  # of `held`: what had a name before it was deleted or replaced
    derived: int  # of `used`: such as feature matrices, which `gc` frees unless they are in use

    def __str__(self) -> str:
        shares = {
            "deleted but still held": self.deleted,
            "unlisted and in use": self.held - self.deleted,
            "derived": self.derived,
            "in the pool": self.pooled,
        }
        parts = ", ".join(f"{size_text(size)} of it {kind}" for kind, size in shares.items() if size)
        return f"{size_text(self.used)} used{parts and f' ({parts})'}, {size_text(self.free)} free"


def usage(directory: Directory) -> Usage:
    live, retired = (_charges(folder) for folder in (directory.objects, directory.retired))

    @functools.cache
    def children(parent: str) -> set[str]:
        return set(ids_in(f"{directory.kids}/{parent}"))

    def charge(ids: Iterable[str]) -> int:
        return sum(retired.get(object_id, 0) for object_id in ids)

    used, free = sum(live.values()) + charge(retired), space.free_bytes(directory.path)
    if directory.limit is not None:
        free = min(free, max(directory.limit - used, 0))
    kept = reached([pool.OWNER], children) & retired.keys()
    pooled = {object_id for object_id in kept if not lifetime.is_held(f"{directory.retired}/{object_id}")}
    needed = reached(live, children)
    held = retired.keys() - needed - pooled
    deleted = (
        reached((each for each in held if names.name_at(f"{directory.retired}/{each}")), children) & held
    )
    derived = {each for parent in needed if children(parent) for each in derived_from(directory, parent)}
    return Usage(used, free, charge(held), charge(pooled), charge(deleted), charge(derived))


def _charges(folder: str) -> dict[str, int]:
    found = {}
    for object_id in ids_in(folder):
        with contextlib.suppress(FileNotFoundError):
            found[str(object_id)] = lifetime.charge(os.lstat(f"{folder}/{object_id}"))
    return found
