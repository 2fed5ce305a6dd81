"""What builder and resolver contexts share: a table of converters stacked on another."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, Self, TypeVar

from crossdock._contexts.converter import Converter

if TYPE_CHECKING:
    from crossdock._client import Store

Key = TypeVar("Key")


class Layer(Generic[Key]):
    def __init__(self, load: Callable[[Key], None] | None = None) -> None:
        """`load(key)` is given the chance to add a converter that is missing."""
        self._tables: tuple[dict[Key, Converter], ...] = ({},)  # own first, the defaults last
        self._load = load
        self._store: Store | None = None
        self._allow_pickle = False

    @property
    def store(self) -> Store | None:
        """The store of the running put or get. None under `convert`."""
        return self._store

    @property
    def allow_pickle(self) -> bool:
        """Whether the running put or get allows pickle. A converter that works elsewhere passes it on."""
        return self._allow_pickle

    def _copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def _extended(self, table: dict[Key, Converter] | None = None) -> Self:
        """A context on top of this one. What is registered on it stays there."""
        layer = self._copy()
        layer._tables = ({} if table is None else table, *self._tables)
        return layer

    def _bound(self, store: Store | None, allow_pickle: bool) -> Self:
        """The same converters, working for one put or get."""
        layer = self._copy()
        layer._store = store
        layer._allow_pickle = allow_pickle
        return layer

    def _registered(self, key: Key) -> Converter | None:
        for table in self._tables:
            converter = table.get(key)
            if converter is not None:
                return converter
        return None

    def _find(self, key: Key) -> Converter | None:
        converter = self._registered(key)
        if converter is None and self._load is not None:
            self._load(key)
            converter = self._registered(key)
        return converter
