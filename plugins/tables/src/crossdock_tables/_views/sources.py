"""Every kind of object that has named columns, as a Table: a stored one, partitions, or a view of those."""

from __future__ import annotations

import math
from typing import Any

from crossdock import ConversionError, Node, ResolverContext
from crossdock.extend import once
from crossdock_tables._frames.columns.arrays import Selected, select
from crossdock_tables._frames.columns.nulls import OrNull
from crossdock_tables._frames.columns.stored import StoredTable
from crossdock_tables._frames.columns.table import ColumnMetadata, Table, canonical
from crossdock_tables._frames.partitions.pieces import CONCAT, pieces_of
from crossdock_tables._frames.partitions.table import ConcatTable, PartitionedTable
from crossdock_tables._frames.typenames import GLOBAL_FRAME, TENSOR, VIEWS
from crossdock_tables._views.selecting import select_later
from crossdock_tables._views.tensors import arrays_of
from crossdock_tables._views.view import Added, View
from crossdock_tables._views.window_lists import windows_of


def table_of(node: Node, resolvers: ResolverContext, local: bool) -> Table:
    """With `local`, the partitions in this store are enough."""
    if node.typename in VIEWS:
        (view := View(node, resolvers)).check_here(local)
        return ViewTable(view)
    if node.typename == GLOBAL_FRAME:
        return PartitionedTable(node, resolvers, local)
    if node.typename == CONCAT:
        return ConcatTable([table_of(each.open(), resolvers, False) for each in pieces_of(node)[0]])
    return StoredTable(node, resolvers)


def kind_of(node: Node) -> str:
    """Its typename or, for a view, that of its copy."""
    return View(node).copy_typename if node.typename in VIEWS else node.typename


def columns_of(linked: View, *, is_lazy: bool) -> Table:
    return _Vectors(linked) if linked.copy_typename == TENSOR else ViewTable(linked, is_lazy=is_lazy)


class ViewTable(Table):
    """It has those rows of the view that are in this store."""

    def __init__(self, view: View, *, is_lazy: bool = False) -> None:
        """If it `is_lazy`, even a run of rows is `Selected`, so that each array leads to the whole column."""
        self.view, self._is_lazy = view, is_lazy
        inner = view.inner and ViewTable(view.inner, is_lazy=is_lazy)
        self.base: Table = inner or table_of(view.base, view.resolvers, local=True)

    @once
    def _columns(self) -> list[int | Added]:
        return list(range(len(self.base.names))) if self.view.columns is None else self.view.columns

    @once
    def names(self) -> list[Any]:
        return [canonical(c.name) if isinstance(c, Added) else self.base.names[c] for c in self._columns]

    @once
    def rows(self) -> int:
        return len(self.view.here.rows) if self.view.is_spread else self.view.shape[0]

    @once
    def nbytes(self) -> int:
        added = sum(table.nbytes for table in {self._origin(at)[0] for at in self.view.added or ()})
        return self.base.nbytes * self.rows // max(self.base.rows, 1) + added

    @once
    def index_names(self) -> frozenset[Any]:
        return self.base.index_names

    @once
    def is_column(self) -> bool:
        return self.base.is_column

    @property
    def shares_matrix(self) -> bool:
        """Whether it is a stored part whose columns are all in its base."""
        view = self.view
        is_plain = view.added is None and view.window is None
        is_stored = None not in (view.node.handle, view.base.handle)
        if not (view.is_part and is_plain and is_stored):
            return False
        # Added columns, such as embeddings, are not stored for all rows again. Only folds read each so often.
        return "fold" in view.node.meta or view.inner is None or view.inner.added is None

    @property
    def _is_partial(self) -> bool:
        return self.rows < self.view.shape[0]

    def _origin(self, position: int) -> tuple[Table, int]:
        column = self._columns[position]
        if not isinstance(column, Added):
            return self.base, column
        return self.computed(("added", id(column.values)), lambda: self._added(column)), column.column or 0

    def _added(self, column: Added) -> Table:
        values = self.view.values_of(column)
        if isinstance(values, View):
            return columns_of(values, is_lazy=self._is_lazy)
        return StoredTable(values, self.view.resolvers)

    def _array(self, position: int) -> Any:
        (table, at), here = self._origin(position), self.view.here
        array, choose = table.array(at), Selected if self._is_lazy else select_later
        if isinstance(column := self._columns[position], Added):
            kept = self.view.kept_of(self.view.values_of(column))
            return array if kept is None else choose(array, kept)
        if self.view.window is not None:
            return windows_of(array, self.view.window.size, here.rows)
        return choose(OrNull(array) if self.view.has_unmatched else array, here.rows)

    def metadata(self, position: int) -> ColumnMetadata:
        table, at = self._origin(position)
        return ColumnMetadata() if self.view.window and table is self.base else table.metadata(at)

    def basis(self, name: Any) -> tuple[Table, Any]:
        """All parts, and all hosts, have to agree on categories that each sees only some of."""
        if self.view.window or not (self.view.is_part or self._is_partial):
            return self, name
        table, at = self._origin(self.position(name))
        if table is self.base or self._is_partial:
            return table.basis(table.names[at])
        return self, name

    def coded_elsewhere(self, position: int) -> bool:
        table, at = self._origin(position)
        return (self.view.is_part or self._is_partial) and table.coded_elsewhere(at)

    def check_learnable(self, option: str) -> None:
        check_training(self.view, option)
        if self._is_partial:
            self.base.check_learnable(option)  # which says that other hosts have some


class _Vectors(Table):
    """A linked tensor, as one column."""

    def __init__(self, view: View) -> None:
        self._view, self.names, self.rows = view, ["values"], view.shape[0]
        self.nbytes = select(self.array(0), slice(0, 0)).itemsize * math.prod(view.shape)

    def _array(self, position: int) -> Any:
        return arrays_of(self._view)


def check_training(view: View, option: str) -> None:
    if not view.is_training:
        raise ConversionError(
            f"{option} would learn from rows that a split holds out. Learn from the training part, which is "
            "the first, with coding = crossdock.tabular.coding(train, ...), and pass like=coding here."
        )
