"""`Coding.transform`: the rows of a request through the very code that prepared the training rows."""

from __future__ import annotations

import datetime as dt
import numbers
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from crossdock._errors import ArgumentTypeError, ConversionError, did_you_mean
from crossdock._kernel import active
from crossdock._kernel.buffers import Array
from crossdock._tabular.fields import taken
from crossdock._tabular.framework import framework_of
from crossdock._tabular.matrix.prepare import prepare
from crossdock._tabular.matrix.reading import fields_of
from crossdock._tabular.options import Request, numeric_dtype
from crossdock._tabular.order import flag
from crossdock._tabular.serving import few_rows
from crossdock._types.columns.column import Column
from crossdock._types.columns.table import Table
from crossdock._types.datasets import map_fields
from crossdock._types.numpy.arrays import object_array
from crossdock._types.sources import table_of

if TYPE_CHECKING:
    from crossdock._tabular.coding import Coding


def transform(coding: Coding, rows: Any, name: str | None, stack: bool, dtype: Any) -> Any:
    framework, dtype = framework_of(name), numeric_dtype("dtype", dtype)
    stack = (flag("stack", stack) and not coding.pad) or coding.data is not None or bool(coding.inputs)
    if type(rows) is dict or isinstance(rows, Mapping):
        rows = [rows]
    elif isinstance(rows, Iterator):
        rows = list(rows)
    is_listed = isinstance(rows, list | tuple)
    x = few_rows.transform(coding, rows, framework.default_missing, dtype) if stack and is_listed else None
    if x is None:
        request = Request(dtype=dtype, stack=stack, default_missing=framework.default_missing, uncoded="data")
        try:
            x = _of_dicts(coding, rows, request) if is_listed else _x(coding, _table(coding, rows), request)
        except ConversionError as error:
            if "Pass missing=" in str(error) or "Pass unknown=" in str(error):
                raise ConversionError(f"{error} That option is given when the Coding is made.") from None
            raise
    if framework.to_tensor is not None:
        return map_fields(framework.convert, x)
    resolvers = active.resolvers_for(name)
    if resolvers.framework == "default":
        return x

    def resolved(array: Array) -> Any:
        """The Tensor has the Coding as a member, for a framework that keeps the names of its features."""
        node = active.build(array, None, False, {})
        if array is x:
            node.members["coding"] = coding._worked_out.node
        return array if array.dtype.hasobject else active.resolve(node, resolvers, None, False, {})

    return map_fields(resolved, x)


def _table(coding: Coding, rows: Any) -> Table:
    if rows is None or isinstance(rows, str | bytes | numbers.Number | np.ndarray):
        raise ArgumentTypeError(
            f"transform() takes a dict, a list of dicts or a table, not this {type(rows).__name__}."
        )
    table = table_of(active.build(rows, None, False, {}), active.default_resolver_context, local=False)
    if table.is_column and coding.features != table.names:
        raise ArgumentTypeError("transform() takes a table, not one column. For one row, pass row.to_dict().")
    for name in coding.features:
        if name not in table:
            raise ConversionError(f"the table lacks the column {name!r}.{did_you_mean(name, table.names)}")
    return table


def _x(coding: Coding, table: Table, request: Request) -> Any:
    trained = {name: coding.dtypes.get(name, ("float64", False)) for name, *_ in coding._features}
    settled = trained | {name: (None, trained[name][1]) for name in coding.categories}
    fields = fields_of(prepare(table, request, coding, settled), table, lambda: coding)
    return map_fields(lambda field: taken(field, slice(None)), fields[0] if type(fields) is tuple else fields)


def _of_dicts(coding: Coding, rows: Any, request: Request) -> Any:
    try:
        return _x(coding, _Dicts(coding, rows, 0), request)
    except ConversionError as error:
        for at, row in enumerate(rows):  # the first that fails alone
            try:
                _x(coding, _Dicts(coding, [row], at), request)
            except ConversionError as own:
                raise ConversionError(f"in row {at}, {own}") from None
        raise error


class _Dicts(Table):
    """Values as JSON gives them, read as what their columns held in training."""

    def __init__(self, coding: Coding, rows: Any, first_row: int) -> None:
        self._coding, self._rows, self.first_row = coding, rows, first_row
        self.names, self.rows, self.nbytes = coding.features, len(rows), 0

    def _array(self, position: int) -> Array:
        coding, name, values = self._coding, self.names[position], []
        for row in self._rows:
            if not isinstance(row, Mapping):
                raise ConversionError(f"a row is a dict by column, not this {type(row).__name__}.")
            # JSON has only text for keys.
            if (key := name if name in row or isinstance(name, str) else str(name)) not in row:
                raise ConversionError(
                    f"the key {name!r} is absent.{did_you_mean(name, row)} For a null, give None."
                )
            values.append(row[key])
        if not any(name in each for each in (coding.categories, coding.times, coding.text, coding.uncoded)):
            dtype = np.dtype(coding.dtypes.get(name, ["float64"])[0])
            values = [_number(value, name, dtype) for value in values]
            if name not in coding.shapes and name not in coding.pad and list in map(type, values):
                raise ConversionError(
                    f"column {name!r} takes one number, not a list. For several rows, give a list of dicts."
                )
        return object_array(values)

    def _column(self, position: int) -> Column:
        name = self.names[position]
        if name not in self._coding.categories:
            return super()._column(position)
        index = self._coding._worked_out.codes[name]
        found: dict[Any, int] = {None: -1}
        codes = [
            found.setdefault(_category(each, name, index), len(found) - 1) for each in self.array(position)
        ]
        return Column("category", np.array(codes, np.int64), categories=list(found)[1:])


def _is_null(value: Any) -> bool:
    import pandas as pd

    return value is None or (np.ndim(value) == 0 and bool(pd.isna(value)))


def _number(value: Any, name: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return [_number(item, name, dtype) for item in value] if np.iterable(value) else value.item()
    if not isinstance(value, numbers.Number | np.bool_):
        if _is_null(value):
            return None
        raise ConversionError(f"column {name!r} takes numbers, not the {type(value).__name__} {value!r:.80}.")
    if (
        dtype.kind == "f"
        and isinstance(value, float | np.floating)
        and abs(float(value)) <= float(np.finfo(dtype).max)
    ):
        return float(dtype.type(value))
    if dtype.kind == "f" and isinstance(value, int) and abs(value) <= int(np.finfo(dtype).max):
        return float(dtype.type(value))  # JSON writes a whole float as an integer
    return value


def _category(value: Any, name: Any, index: Mapping[Any, int]) -> Any:
    sample = next(iter(index), None)
    if isinstance(value, list | dict | set | np.ndarray):
        raise ConversionError(f"column {name!r} takes one value, not this {type(value).__name__}.")
    if _is_null(value):
        return None
    if isinstance(value, str) and isinstance(sample, dt.date):
        try:
            time = dt.datetime.fromisoformat(value)
        except ValueError:
            raise ConversionError(f"column {name!r} takes ISO 8601 text, not {value!r:.80}.") from None
        if not isinstance(sample, dt.datetime):
            return time.date()
        return time if time.tzinfo else time.replace(tzinfo=sample.tzinfo)
    if isinstance(value, str) and isinstance(sample, bytes):
        return value.encode()
    return value
