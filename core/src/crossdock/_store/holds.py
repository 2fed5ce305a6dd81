"""The objects that this process holds.

The kernel walks all locks of a file to add or remove one, so the gets of one object share theirs.
"""

from __future__ import annotations

import functools
import os
import weakref

from crossdock._store.directory import Directory
from crossdock._store.mapping import Mapping


class Hold:
    """Everything in this process that holds one object refers to its Hold.

    It has no finalizer: while one runs, another thread could still reach it through its weak reference.
    """

    __slots__ = ("__weakref__", "inode", "pin")

    def __init__(self, directory: Directory, object_id: str, inode: int) -> None:
        self.inode = inode
        self.pin: Mapping | None = None  # with the shared lock; None while one mapping has a lock of its own
        key = directory.path, object_id
        # The callback runs no Python code, in which a Ctrl-C would be lost.
        _holds[key] = weakref.ref(self, functools.partial(_holds.pop, key))


_holds: dict[tuple[str, str], weakref.ref[Hold]] = {}
os.register_at_fork(after_in_child=_holds.clear)  # a child may close the descriptors that it inherits


def find(directory: Directory, object_id: str, descriptor: int) -> Hold | None:
    """The Hold on this very file. An object that was published under a given id may have had another."""
    reference = _holds.get((directory.path, object_id))
    hold = reference and reference()
    return hold if hold and hold.inode == os.fstat(descriptor).st_ino else None
