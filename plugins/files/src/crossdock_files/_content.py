"""What the reader of a format returns."""

from __future__ import annotations

import abc
from collections.abc import Iterator
from typing import Any

import crossdock as cd

BLOCK_SIZE = 4 << 20


class Content(abc.ABC):
    """The data of some files, not yet read. Only a plain `load` holds all of it in private memory."""

    @abc.abstractmethod
    def load(self, spilled: bool = False) -> Any:
        """The whole value. If `spilled`, it lies in files as far as it can."""

    @abc.abstractmethod
    def chunks(self) -> Iterator[Any]:
        """The value in blocks of rows, all of one type."""

    def put(self, store: cd.Store, name: str | None) -> cd.ObjectID:
        return store.put(self.load(spilled=True), name=name)
