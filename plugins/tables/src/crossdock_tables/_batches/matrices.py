"""The stored matrix of a get. `sample="uniform"` puts it off until it has drawn enough rows to pay for it."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

from crossdock import CrossdockError, Node
from crossdock.extend import paused_for, progress
from crossdock_tables._batches.order import Batching
from crossdock_tables._codings.coding import coder_of
from crossdock_tables._codings.fields import gatherer
from crossdock_tables._codings.locating import Located
from crossdock_tables._codings.matrix.prepare import prepare
from crossdock_tables._codings.matrix.windows import prepare_windows
from crossdock_tables._codings.parts import prepare_part
from crossdock_tables._codings.recipe import Recipe
from crossdock_tables._codings.series import Series
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._frames.datasets import leaves, map_fields
from crossdock_tables._views.sources import ViewTable

_FEW_DRAWS = 1 << 14  # which take no longer than it takes to find a matrix and map its pages
_PAYING = 8  # to draw one in so many rows from their columns takes nearly as long as to build the matrix


def matrix_of(
    node: Node, table: Table, recipe: Recipe, *, is_flat: bool = False, is_whole: bool = False
) -> Node:
    def build() -> Node:
        if isinstance(table, Series):
            return prepare_windows(table, recipe.settings, coder_of(recipe.coding_of(table)), is_flat=is_flat)
        with paused_for(len(table.blocks()) if table.is_small else 0):  # such as thousands of partitions
            return prepare(table, recipe.settings, coder_of(recipe.coding_of(table)))

    with progress.shown("building the matrix"):
        if isinstance(table, ViewTable) and table.shares_matrix:
            return prepare_part(table, recipe, is_whole=is_whole)
        return build() if node.handle is None else node.handle.derived(recipe.key + "flat" * is_flat, build)


class _NotStoredError(Exception):
    pass


class Deferred:
    """It counts the rows that are drawn from a table's pieces, and then gives the fields of its matrix."""

    def __init__(self, node: Node, recipe: Recipe, batching: Batching, read: Callable[[], Any]) -> None:
        """`read()` gives those fields, and builds the matrix if need be."""
        self._node, self._recipe, self._batching, self._read = node, recipe, batching, read
        self._drawn, self._due = 0, float(_FEW_DRAWS)
        self.takers: list[Callable[[Array], Array]] = []

    def instead_of(self, fields: Any) -> Any:
        numbers = itertools.count()
        return map_fields(lambda field: _Either(field, self, next(numbers)), fields)

    def count(self, rows: int, of_table: int) -> None:
        self._drawn += rows
        if self._drawn < self._due:
            return
        self._due = float("inf")  # other threads go on as before
        paying = of_table / _PAYING / self._batching.now().world_size
        if self._drawn < paying and not self._is_stored():
            self._due = paying
            return
        with contextlib.suppress(CrossdockError):  # a bad value is an error only when it is drawn
            self.takers = [gatherer(field, None) for field in leaves(self._read())]

    def _is_stored(self) -> bool:
        def refuse() -> Node:
            raise _NotStoredError

        with contextlib.suppress(_NotStoredError):
            return bool(self._node.handle and self._node.handle.derived(self._recipe.key, refuse))
        return False


class _Either(Located):
    def __init__(self, field: Located, matrix: Deferred, number: int) -> None:
        super().__init__(range(len(field)))
        self._field, self._matrix, self._number = field, matrix, number

    def _made(self, chosen: Any) -> Array:
        return self._field[chosen.start : chosen.stop]

    def locate(self, rows: Array) -> Callable[[slice], Array]:
        if not self._number:
            self._matrix.count(len(rows), len(self))
        if takers := self._matrix.takers:
            return lambda span: takers[self._number](rows[span])
        return self._field.locate(rows)
