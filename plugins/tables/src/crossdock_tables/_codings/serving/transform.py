"""`Coding.transform`: the rows of a request through the very code that prepared the training rows."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from crossdock import (
    ArgumentTypeError,
    ConversionError,
    convert,
    default_resolver_context,
    did_you_mean,
)
from crossdock.extend import current_builders, offered, resolvers_for
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.fields import taken
from crossdock_tables._codings.framework import framework_of
from crossdock_tables._codings.learned import Learned
from crossdock_tables._codings.matrix.features import ServingSettings
from crossdock_tables._codings.matrix.prepare import prepare
from crossdock_tables._codings.matrix.reading import fields_of
from crossdock_tables._codings.matrix.windows import flat
from crossdock_tables._codings.options import Settings, flag, numeric_dtype
from crossdock_tables._codings.serving import plain_rows
from crossdock_tables._codings.serving.dicts import DictTable, value_in
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import select
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._frames.datasets import map_fields
from crossdock_tables._frames.typenames import TENSOR
from crossdock_tables._views.sources import table_of


def transform(coder: Coder, rows: Any, name: str | None, stack: bool, dtype: Any, like: Learned) -> Any:
    """`like` is the Coding itself, for a framework that asks for it."""
    resolvers = resolvers_for(name)
    framework, dtype = framework_of(resolvers), numeric_dtype("dtype", dtype)
    stack = (flag("stack", stack) and not coder.pad) or coder.data is not None or bool(coder.inputs)
    if type(rows) is dict or isinstance(rows, Mapping):
        rows = [rows]
    elif isinstance(rows, Iterator):
        rows = list(rows)
    is_listed = isinstance(rows, list | tuple)
    rows, places = rows if is_listed else _table(coder, rows), None
    if coder.windows:
        rows, places = _newest(coder, rows)
    x = plain_rows.transform(coder, rows, framework.default_missing, dtype) if stack and is_listed else None
    if x is None:
        settings = ServingSettings(dtype=dtype, stack=stack, default_missing=framework.default_missing)
        x = _of_dicts(coder, rows, settings, places) if is_listed else _of_table(coder, rows, settings)
    if size := coder.windows.get("window"):
        x = map_fields(lambda array: array.reshape(len(array) // size, size, *array.shape[1:]), x)
        x = map_fields(flat, x) if framework.wants_matrix else x
    if framework.to_tensor is not None:
        return map_fields(framework.convert, x)
    return x if resolvers.framework == "default" else _resolved(x, like, name)


def _newest(coder: Coder, rows: Any) -> tuple[Any, Array]:
    """Those that are in a window, and their places among all."""
    from crossdock_tables._codings.serving.newest import newest  # pandas is slow to import

    if isinstance(rows, Table):
        places = newest(coder.windows, rows.rows, lambda name: select(rows.array(rows.position(name))))
        return _Chosen(rows, places), places
    places = newest(coder.windows, len(rows), lambda name: [value_in(row, name) for row in rows])
    return [rows[at] for at in places.tolist()], places


class _Chosen(Table):
    def __init__(self, whole: Table, rows: Array) -> None:
        self._whole, self._rows = whole, rows
        self.names, self.rows, self.nbytes = whole.names, len(rows), 0

    def _array(self, position: int) -> Any:
        return select(self._whole.array(position), self._rows)


def _resolved(x: Any, coding: Learned, framework: str | None) -> Any:
    """By a framework that has no `to_tensor`. If it wants the names of features, it declares like=."""
    like: Any = {"like": coding} if resolvers_for(framework).converter(TENSOR).takes("like") else {}

    def resolve(array: Array) -> Any:
        return (
            array
            if array.dtype.hasobject
            else convert(array, framework=framework, **like if array is x else {})
        )

    return map_fields(resolve, x)


def _table(coder: Coder, rows: Any) -> Table:
    if rows is None or isinstance(rows, str | bytes | numbers.Number | np.ndarray):
        raise ArgumentTypeError(
            f"transform() takes a dict, a list of dicts or a table, not this {type(rows).__name__}."
        )
    table = table_of(offered(current_builders()(rows)), default_resolver_context, local=False)
    if table.is_column and coder.features != table.names:
        raise ArgumentTypeError("transform() takes a table, not one column. For one row, pass row.to_dict().")
    time = coder.windows.get("time")
    for name in (*coder.features, *coder.windows.get("group", ()), *[time] * (time is not None)):
        if name not in table:
            raise ConversionError(f"the table lacks the column {name!r}.{did_you_mean(name, table.names)}")
    return table


def _of_table(coder: Coder, table: Table, settings: Settings) -> Any:
    trained = {name: coder.dtypes.get(name, ("float64", False)) for name, *_ in coder.all_features}
    settled = trained | {name: (None, trained[name][1]) for name in coder.categories}
    fields = fields_of(prepare(table, settings, coder, settled), table, lambda: coder)
    x = map_fields(lambda field: taken(field, slice(None)), fields[0] if type(fields) is tuple else fields)
    for name in coder.pad.keys() & trained.keys():  # lists are padded from where they lie, in any precision
        lists, dtype = x[name] if type(x) is dict else x, coder.trained_dtype(name)
        if dtype.kind == lists.dtype.kind == "f" and dtype.itemsize < lists.dtype.itemsize:
            is_item = (lists != coder.pad[name]) & (np.abs(lists) <= np.finfo(dtype).max)
            lists[is_item] = lists[is_item].astype(dtype)
    return x


def _of_dicts(coder: Coder, rows: Any, settings: Settings, places: Array | None) -> Any:
    """If they are only some of a request, `places` has their numbers in it."""

    def fault(some: Any) -> ConversionError | None:
        if (
            settings.stack
            and plain_rows.transform(coder, some, settings.default_missing, settings.dtype) is not None
        ):
            return None
        try:
            _of_table(coder, DictTable(coder, some), settings)
        except ConversionError as error:
            return error
        return None

    try:
        return _of_table(coder, DictTable(coder, rows), settings)
    except ConversionError as error:
        first, stop = 0, len(rows)
        while stop - first > 1:  # the first row that fails lies between them
            middle = (first + stop) // 2
            first, stop = (first, middle) if fault(rows[first:middle]) else (middle, stop)
        if rows and (own := error if len(rows) == 1 else fault(rows[first:stop])):
            raise ConversionError(f"in row {first if places is None else places[first]}, {own}") from None
        raise
