"""What the reader of a format returns."""

from __future__ import annotations

import abc
from collections.abc import Iterator
from typing import Any

import crossdock as cd

BLOCK_SIZE = 4 << 20


class Content(abc.ABC):
    """The data of some files, not yet read. Only `load` holds all of it in private memory."""

    @abc.abstractmethod
    def load(self) -> Any:
        """The whole value."""

    @abc.abstractmethod
    def chunks(self) -> Iterator[Any]:
        """The value in blocks of rows, all of one type."""

    @abc.abstractmethod
    def put(self, store: cd.Store, name: str | None) -> cd.ObjectID:
        """Store the whole value."""
