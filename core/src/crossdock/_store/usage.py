"""How much space a store takes, and what it goes to. Read without the mutex, so it is only about right."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass

from crossdock._kernel.display import size_text
from crossdock._store import lifetime, pool, space
from crossdock._store.directory import Directory, ids_in
from crossdock._store.sizes import reached


@dataclass(frozen=True)
class Usage:
    used: int
    free: int
    held: int  # of `used`: deleted, replaced or unlisted, and kept only because a process has it
    pooled: int  # of `used` too: what waits to be reused, and no process holds

    def __str__(self) -> str:
        shares = {"deleted but still held": self.held, "in the pool": self.pooled}
        parts = ", ".join(f"{size_text(size)} of it {kind}" for kind, size in shares.items() if size)
        return f"{size_text(self.used)} used{parts and f' ({parts})'}, {size_text(self.free)} free"


def usage(directory: Directory) -> Usage:
    live, retired = (_charges(folder) for folder in (directory.objects, directory.retired))

    def children(parent: str) -> Iterable[str]:
        return ids_in(f"{directory.kids}/{parent}")

    needed = reached(live, children)
    used, free = sum(live.values()) + sum(retired.values()), space.free_bytes(directory.path)
    if directory.limit is not None:
        free = min(free, max(directory.limit - used, 0))
    kept = reached([pool.OWNER], children) & retired.keys()
    pooled = {object_id for object_id in kept if not lifetime.is_held(f"{directory.retired}/{object_id}")}
    held = sum(retired[object_id] for object_id in retired.keys() - needed - pooled)
    return Usage(used, free, held, sum(retired[object_id] for object_id in pooled))


def _charges(folder: str) -> dict[str, int]:
    found = {}
    for object_id in ids_in(folder):
        with contextlib.suppress(FileNotFoundError):
            found[str(object_id)] = lifetime.charge(os.lstat(f"{folder}/{object_id}"))
    return found
