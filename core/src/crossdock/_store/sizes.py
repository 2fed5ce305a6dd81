"""What objects take together with their partitions, chunks and sources in this store, spilled ones too."""

from __future__ import annotations

import os
from collections.abc import Iterable

from crossdock._store import names
from crossdock._store.directory import DIGEST_PATTERN, Directory, entries, ids_in

_MANY = 8  # parts of an object, from which they are added up once for all that link it


class Sizes:
    """It remembers what it has seen, so it serves a single listing."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._parts: dict[str, set[str]] = {}
        self._own: dict[str, int] = {}
        self._below: dict[frozenset[str], tuple[set[str], int]] = {}

    def with_parts(self, object_id: str) -> int:
        """Each part counts once, however many ways lead to it."""
        near = self._reached([object_id], _MANY)
        wholes = frozenset(each for each in near if len(self._parts_of(each)) > _MANY)
        if wholes not in self._below:
            reached = self._reached(wholes, None)
            self._below[wholes] = reached, sum(map(self._size_of, reached))
        far, size = self._below[wholes]
        return size + sum(self._size_of(each) for each in near if each not in far)

    def _reached(self, roots: Iterable[str], most: int | None) -> set[str]:
        """It does not go into an object of more than `most` parts."""
        found = set(roots)
        pending = list(found)
        while pending:
            parts = self._parts_of(pending.pop())
            if most is None or len(parts) <= most:
                pending += parts - found
                found |= parts
        return found

    def _parts_of(self, object_id: str) -> set[str]:
        if object_id not in self._parts:
            folder = f"{self._directory.kids}/{object_id}"
            keys = filter(DIGEST_PATTERN.fullmatch, entries(folder))
            derived = {names.linked_id(f"{folder}/{key}") for key in keys}
            self._parts[object_id] = {each for each in ids_in(folder) if each not in derived}
        return self._parts[object_id]

    def _size_of(self, object_id: str) -> int:
        if object_id not in self._own:
            try:
                self._own[object_id] = os.stat(self._directory.path_of(object_id) or "").st_size
            except FileNotFoundError:
                self._own[object_id] = 0
        return self._own[object_id]
