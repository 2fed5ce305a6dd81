"""Fields that are gathered from a table's own columns, for `sample="uniform"`.

A replay buffer is got anew after each append, and few of its rows are drawn before the next. So nothing here
takes longer for more rows: the first row shows the dtypes, and values are checked as they are drawn. Nor is a
piece read again while the batches of an earlier version have it.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from crossdock import ConversionError, CrossdockError, Node
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.coding import coder_of
from crossdock_tables._codings.fields import Field
from crossdock_tables._codings.locating import Located
from crossdock_tables._codings.matrix import reading
from crossdock_tables._codings.matrix.integers import are_integers
from crossdock_tables._codings.matrix.prepare import prepare
from crossdock_tables._codings.numbers import Target, fitted
from crossdock_tables._codings.options import Settings
from crossdock_tables._codings.recipe import Recipe
from crossdock_tables._codings.selection import labels_of, listed
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import Pieces, Selected, composed, is_arrow, select
from crossdock_tables._frames.columns.column import Column
from crossdock_tables._frames.columns.strewn import Strewn, layout
from crossdock_tables._frames.columns.table import ColumnMetadata, Table, column_of
from crossdock_tables._frames.datasets import map_fields
from crossdock_tables._frames.partitions.shared import Shared, SharedPartitions
from crossdock_tables._frames.partitions.table import PartitionedTable
from crossdock_tables._views.sources import ViewTable

KEY = "in_pieces"


class _FirstRow(Table):
    def __init__(self, whole: Table) -> None:
        self._whole, self.names, self.index_names = whole, whole.names, whole.index_names
        self.rows, self.nbytes = 1, 0

    def _array(self, position: int) -> Any:
        return select(self._whole.array(position), slice(0, 1))

    def metadata(self, position: int) -> ColumnMetadata:
        return self._whole.metadata(position)


def _shared(table: Table) -> Table:
    """The same, over the partitions that this process has read already."""

    def made() -> Table:
        if isinstance(table, PartitionedTable):
            return SharedPartitions(table)
        assert isinstance(table, ViewTable)
        over = ViewTable(table.view)
        over.base = _shared(table.base)
        return over

    return table.computed(KEY, made) if isinstance(table, ViewTable | PartitionedTable) else table


def prepared_in_pieces(table: Table, recipe: Recipe) -> Node | None:
    """What `prepare` makes of the first row, with the columns of each field. None if any needs coding."""
    settings, table = recipe.settings, _shared(table)
    if settings.steps.keys() - {"inputs"} or settings.learns or not table.rows or table.is_column:
        return None
    try:
        coder = coder_of(copy.copy(recipe).coding_of(first := _FirstRow(table)))
        prepared = prepare(first, settings, coder)
    except CrossdockError:  # all rows tell better what is wrong
        return None
    if (
        coder.steps.keys() - {"inputs"}
        or coder.categories
        or coder.classes
        or coder.missing not in (None, "nan")
    ):
        return None
    fields = list(_roles(table, settings, coder))
    if any(_numbers(table, position) is None for positions, *_ in fields for position in positions):
        return None
    prepared.meta[KEY] = fields
    return prepared


def _roles(table: Table, settings: Settings, coder: Coder) -> Iterator[list[Any]]:
    """For each field in turn, the positions of its columns, and the arguments of their Targets."""
    as_matrices = coder.inputs or settings.stack
    missing = coder.missing or settings.default_missing
    for features in coder.matrices.values() if as_matrices else ([each] for each in coder.all_features):
        positions = [table.position(each.column) for each in features]
        yield [positions, settings.dtype is not None, missing, "dtype", True]
    if positions := list(map(table.position, labels_of(table, settings)[0])):
        yield [positions, settings.label_dtype is not None, "error", "label_dtype", False]
    if settings.weight is not None:
        yield [[table.position(settings.weight)], True, "error", "", False]
    for name in listed(settings.keep, table):
        yield [[table.position(name)], True, "nan", "", False]


def fields_in_pieces(prepared: Node, table: Table, get_coding: Callable[[], Any]) -> Any:
    roles, table = iter(prepared.meta[KEY]), _shared(table)

    def field(first: Array) -> Field:
        positions, may_round, missing, option, is_feature = next(roles)
        alike = Target(None, first.dtype, may_round, missing, option, is_feature)
        targets = [
            dataclasses.replace(alike, name=name, is_integers=functools.partial(are_integers, table, name))
            for name in (table.names[at] for at in positions)
        ]
        return _SideBySide([_numbers(table, at) for at in positions], targets, first.shape[1:], table.rows)

    return map_fields(field, reading.fields_of(prepared, _FirstRow(table), get_coding))


def _numbers(table: Table, position: int) -> tuple[list[Any], list[Array]] | None:
    """The rows that each view takes of the next, and the pieces below them. None unless all are numbers."""

    def find() -> tuple[list[Any], list[Array]] | None:
        array, views = table.array(position), list[Any]()
        while isinstance(array, Selected):
            array, views = array.array, [*views, array.rows]
        pieces = _pieces(array)
        if any(each is None for each in pieces):
            return None
        return (views, pieces) if len({(each.dtype, each.shape[1:]) for each in pieces}) == 1 else None

    return table.computed((KEY, position), find)


def _pieces(array: Any) -> list[Any]:
    """Those that have rows, as numpy's arrays, with None for one that has nulls or no plain numbers."""
    if isinstance(array, Shared):
        known = array.worked_out
        return known[KEY] if KEY in known else known.setdefault(KEY, _pieces(array.arrays[0]))
    if isinstance(array, Pieces):
        return [piece for each in array.arrays for piece in _pieces(each)]
    if isinstance(array, Selected) and isinstance(array.rows, range) and array.rows.step == 1:
        return _pieces(select(array))
    if is_arrow(array):
        found = [column_of(array.slice(*span)) for span in _spans(array.chunks)]
    elif isinstance(array, np.ndarray):
        found = [column_of(array)]
    else:
        return [None]
    for each in found:
        if each.kind != "number" or each.decimal or (each.nulls is not None and each.nulls.any()):
            return [None]
    return [each.values for each in found if len(each.values)]


def _spans(chunks: list[Any]) -> Iterator[tuple[int, int]]:
    lengths = list(map(len, chunks))
    return (span for span in zip(itertools.accumulate([0, *lengths]), lengths, strict=False) if span[1])


class _SideBySide(Located):
    """Columns as one array. Neighbours that lie alike are gathered in one call."""

    def __init__(self, columns: list[Any], targets: list[Target], shape: tuple[int, ...], rows: int) -> None:
        super().__init__(range(rows))
        self._shape, self._dtype = shape, targets[0].dtype

        def alike(at: int) -> Any:
            views, pieces = columns[at]
            return layout(pieces) or at, [rows if isinstance(rows, range) else id(rows) for rows in views]

        runs = (list(run) for _, run in itertools.groupby(range(len(columns)), alike))
        self._groups = [_Group(columns[run[0] : run[-1] + 1], targets[run[0] : run[-1] + 1]) for run in runs]

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._made(np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)

    def _made(self, chosen: Any) -> Array:
        return self.locate(chosen)(slice(None))

    def locate(self, rows: Array) -> Callable[[slice], Array]:
        if len(self._groups) == 1 and (read := self._groups[0].as_it_lies(rows, self._shape)):
            return read
        groups = [group.locate(rows) for group in self._groups]

        def batch(span: slice) -> Array:
            parts = [group(span) for group in groups]
            if len(parts) > 1:
                parts = [part.reshape(len(part), math.prod(part.shape[1:])) for part in parts]
                parts = [np.concatenate(parts, 1, dtype=self._dtype, casting="unsafe")]
            return parts[0].astype(self._dtype, copy=False).reshape(len(parts[0]), *self._shape)

        return batch


class _Group:
    def __init__(self, columns: list[Any], targets: list[Target]) -> None:
        (self._views, pieces), self._targets = columns[0], targets
        self._strewn = Strewn([each for _, each in columns]) if layout(pieces) else None
        self._pieces = Pieces(pieces)  # for a single column that has no layout
        self._strictest = dataclasses.replace(targets[0], is_integers=lambda: True)

    def as_it_lies(self, rows: Array, shape: tuple[int, ...]) -> Callable[[slice], Array] | None:
        """For one column that has the field's dtype and shape."""
        first, is_alone = self._pieces.arrays[0], len(self._targets) == 1 and not self._views
        if not (
            self._strewn and is_alone and (first.dtype, first.shape[1:]) == (self._strictest.dtype, shape)
        ):
            return None
        read = self._strewn.reader(self._strewn.locate(rows)[:, 0])

        def checked(span: slice) -> Array:
            least = (values := read(span)).min(initial=0)
            return values if least == least else self._checked(values[:, None], rows[span])[:, 0]

        return read if first.dtype.kind in "biu" else checked

    def locate(self, rows: Array) -> Callable[[slice], Array]:
        """It gives arrays of (rows, columns, ...)."""
        found: Any = rows
        for view in self._views:
            found = composed(view, found)
        if (strewn := self._strewn) is None:
            return lambda span: self._checked(select(self._pieces, found[span])[:, None], rows[span])
        if len(self._targets) > 1:  # whose places would take as much memory as many batches
            return lambda span: self._checked(strewn.read(strewn.locate(found[span])), rows[span])
        places = strewn.locate(found)
        return lambda span: self._checked(strewn.read(places[span]), rows[span])

    def _checked(self, values: Array, rows: Array) -> Array:
        """As when a matrix is built, a NaN is missing, and a cast must keep the values."""
        is_same = values.dtype == self._strictest.dtype
        if is_same and (values.dtype.kind in "biu" or not np.isnan(values.min(initial=0))):
            return values
        with contextlib.suppress(ConversionError):  # all columns at once
            return fitted(Column("number", values), self._strictest)
        for column, target in zip(values.swapaxes(0, 1), self._targets, strict=True):
            try:
                fitted(Column("number", column), target)
            except ConversionError:  # which has counted the rows of the batch
                for at, row in enumerate(rows.tolist()):
                    fitted(Column("number", column[at : at + 1]), dataclasses.replace(target, first_row=row))
                raise
        return values
