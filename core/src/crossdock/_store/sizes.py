"""What objects take together with their partitions, chunks and sources in this store, spilled ones too."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable

from crossdock._store import names
from crossdock._store.directory import DIGEST_PATTERN, Directory, entries, ids_in

_MANY = 8  # parts of an object, from which they are added up once for all that link it


def reached(roots: Iterable[str], below: Callable[[str], Iterable[str]]) -> set[str]:
    found = level = set(roots)
    while level := {child for each in level for child in below(each)} - found:
        found |= level
    return found


def derived_from(directory: Directory, object_id: str) -> set[str]:
    folder = f"{directory.kids}/{object_id}"
    keys = filter(DIGEST_PATTERN.fullmatch, entries(folder))
    return {found for key in keys if (found := names.linked_id(f"{folder}/{key}"))}


class Sizes:
    """It remembers what it has seen, so it serves a single listing."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._parts_of, self._size_of = functools.cache(self._parts), functools.cache(self._size)
        self._below: dict[frozenset[str], tuple[set[str], int]] = {}

    def with_parts(self, object_id: str) -> int:
        """Each part counts once, however many ways lead to it."""
        near = reached([object_id], lambda each: () if len(parts := self._parts_of(each)) > _MANY else parts)
        wholes = frozenset(each for each in near if len(self._parts_of(each)) > _MANY)
        if wholes not in self._below:
            far = reached(wholes, self._parts_of)
            self._below[wholes] = far, sum(map(self._size_of, far))
        far, size = self._below[wholes]
        return size + sum(self._size_of(each) for each in near if each not in far)

    def added(self, view: str, source: str) -> int:
        """With its parts, but for its `source` and for whatever is listed itself."""

        def below(parent: str) -> list[str]:
            parts = self._parts_of(parent) - {source}
            return [each for each in parts if not os.path.lexists(f"{self._directory.objects}/{each}")]

        return sum(map(self._size_of, reached([view], below)))

    def _parts(self, object_id: str) -> set[str]:
        return set[str](ids_in(f"{self._directory.kids}/{object_id}")) - derived_from(
            self._directory, object_id
        )

    def _size(self, object_id: str) -> int:
        try:
            return os.stat(self._directory.path_of(object_id) or "").st_size
        except FileNotFoundError:
            return 0
