"""Columns that repeat the rows of a shorter one, as those that a join adds. Each row is worked on once."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

import numpy as np

from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import Selected, composed, select
from crossdock_tables._frames.columns.table import Table

_LEAST_ROWS = 4096  # fewer are gathered in less time than a second table takes


class OneColumn(Table):
    def __init__(self, name: Any, array: Any) -> None:
        self.names, self.rows, self.nbytes, self._own = [name], len(array), 0, array

    def _array(self, position: int) -> Any:
        return self._own


def repeated(block: Table, name: Any) -> tuple[OneColumn, Array] | None:
    """The shorter column, which may have rows that `block` lacks, and its row for each of the block's."""
    if block.rows < _LEAST_ROWS:
        return None
    array, views = block.unread(block.position(name)), list[Any]()
    while isinstance(array, Selected):
        array, views = array.array, [*views, array.rows]
    if not isinstance(array, Sized) or 2 * len(array) > block.rows:
        return None

    def rows() -> Any:
        found: slice | Array = slice(None)
        for view in views:
            found = composed(view, found)
        return found

    key = "repeated", *(each if isinstance(each, range) else id(each) for each in views)
    return OneColumn(name, select(array, slice(0, len(array)))), block.computed(key, rows)


def without_repeats(block: Table, name: Any) -> Table:
    """A table in which that column has the same values, though not as often or in the same order."""
    if (found := repeated(block, name)) is None:
        return block
    is_used = np.zeros(found[0].rows, bool)
    is_used[found[1]] = True
    return OneColumn(name, select(found[0].array(0), np.flatnonzero(is_used)))
