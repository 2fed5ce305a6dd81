"""What the function returns, as Arrow tables of one schema."""

from __future__ import annotations

import array
import contextlib
import operator
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import crossdock as cd
from crossdock_map import _numbers


def described(rows: range) -> str:
    return f"rows {rows[0]} to {rows[-1]}" if len(rows) > 1 else f"row {rows[0]}" if rows else "no rows"


def is_pandas(value: Any, *classes: str) -> bool:
    """Without importing it."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and any(
        isinstance(value, operator.attrgetter(name)(pandas)) for name in classes
    )


def as_table(result: Any, rows: range, attach: bool) -> Any:
    """It shares no memory that the function could use again."""
    where = f"for {described(rows)}, the function returned"
    if isinstance(result, pa.Table | pa.RecordBatch):
        result = dict(zip(result.schema.names, result.columns, strict=True))
    has_columns = isinstance(result, Mapping) or is_pandas(result, "DataFrame")
    if not has_columns or not len(result.keys()):
        what = "no column" if has_columns else f"a {type(result).__name__}"
        raise cd.ConversionError(f"{where} {what}. It must return a dict of columns, as in {{'y': values}}.")
    columns: dict[str, Any] = {}
    for name, values in result.items():
        if not isinstance(name, str):
            raise cd.ConversionError(f"{where} the column {name!r:.80}, but columns are named by text.")
        try:
            columns[name] = column = _column(values, name)
        except (cd.ConversionError, pa.ArrowException) as error:
            raise cd.ConversionError(f"{where} what cannot be stored as {name!r}: {error}") from error
        first = next(iter(columns))
        if attach and len(column) != len(rows):
            raise cd.ConversionError(
                f"{where} {len(column)} values in column {name!r}, and not {len(rows)}. For a table with "
                "rows of its own, pass attach=False."
            )
        if len(column) != len(columns[first]):
            raise cd.ConversionError(
                f"{where} {len(column)} values in column {name!r}, but {len(columns[first])} in {first!r}."
            )
    series = {name: values.index for name, values in result.items() if is_pandas(values, "Series")}
    for name, index in series.items():
        if not (
            np.array_equal(index, range(len(rows))) if attach else index.equals(next(iter(series.values())))
        ):
            raise cd.ConversionError(
                f"{where} column {name!r} with an index unlike that of "
                f"{'its batch, 0, 1, 2 and so on' if attach else 'its other columns'}. Values are matched "
                "by position, so call sort_index() or, if they are in order, to_numpy()."
            )
    return pa.Table.from_arrays([*columns.values()], [*columns])


def _is_foreign(value: Any) -> bool:
    """Whether it is a framework's tensor."""
    if isinstance(value, np.ndarray | np.generic) or not hasattr(value, "shape"):
        return False
    return not is_pandas(value, "Series", "Index", "api.extensions.ExtensionArray")


def _column(values: Any, name: str) -> Any:
    if _is_foreign(values):
        values = cd.convert(values, framework="default")
    if getattr(values, "shape", None) == ():
        raise cd.ConversionError("it is one number, and not one for each row.")
    if isinstance(values, np.ndarray):
        if (
            values.dtype.isbuiltin == 2 and "float" in values.dtype.name
        ):  # such as bfloat16, which Arrow lacks
            values = values.astype(np.float32)
        if _numbers.is_plain(values):
            column = _numbers.copied(values)
        else:
            column = cd.tabular.arrow_column(np.asanyarray(getattr(values, "A", values)).flatten(), name)
        for size in values.shape[:0:-1]:
            column = pa.FixedSizeListArray.from_arrays(column, size)
        return column
    if is_pandas(values, "Series", "Index"):
        values = values.copy(deep=True)
    elif isinstance(values, list | tuple) and values:
        if any(map(_is_foreign, {type(each): each for each in values}.values())):
            values = [
                cd.convert(each, framework="default")[()] if _is_foreign(each) else each for each in values
            ]
        if (lists := _lists(values, name)) is not None:
            return lists
    return cd.tabular.arrow_column(values, name)


def _lists(rows: Any, name: str) -> Any:
    """Arrays of one kind, or lists of integers as tokenizers give them, without a look at each value."""
    flat = None
    if all(type(row) is np.ndarray and row.ndim for row in rows):
        if len({(row.dtype, row.shape[1:]) for row in rows}) == 1:
            flat = _column(np.concatenate(rows), name)
    elif all(type(row) is list and (not row or type(row[0]) is int) for row in rows) and any(rows):
        with contextlib.suppress(TypeError, OverflowError):
            integers = array.array("q")
            for row in rows:
                integers.fromlist(row)
            flat = _numbers.copied(np.frombuffer(integers, np.int64))
    if not isinstance(flat, pa.Array):
        return None
    return pa.ListArray.from_arrays(_numbers.copied(np.cumsum([0, *map(len, rows)])).cast(pa.int32()), flat)


class Seen(NamedTuple):
    """The columns that the function has returned, with types that are wide enough for all."""

    schema: Any
    rows: range  # for which it first did
    is_empty: bool  # then the types say nothing: numpy makes floats of an empty list

    def joined(self, later: Seen) -> Seen:
        ours, theirs = self.schema, later.schema
        if ours.equals(theirs):
            return later if self.is_empty else self
        where, before = f"for {described(later.rows)}, the function returned", f"for {described(self.rows)}"
        if new := [name for name in theirs.names if name not in ours.names]:
            raise cd.ConversionError(f"{where} the column {cd.shortlist(new)}, which it did not {before}.")
        if lacking := [name for name in ours.names if name not in theirs.names]:
            raise cd.ConversionError(f"{where} no column {cd.shortlist(lacking)}, which it did {before}.")
        if self.is_empty or later.is_empty:
            return later if self.is_empty else self
        types = {field.name: _wider(field.type, theirs.field(field.name).type) for field in ours}
        for name, type in types.items():
            if type is None:
                raise cd.ConversionError(
                    f"{where} column {name!r} as {theirs.field(name).type}, but {before} as "
                    f"{ours.field(name).type}. No one type holds both unchanged."
                )
        return self._replace(schema=pa.schema(types))


def _wider(one: Any, other: Any) -> Any:
    """None if there is no such type. Whether an integer fits a float depends on its value."""
    both = one, other
    if one == other or pa.null() in both:
        return other if one == pa.null() else one
    if any(map(pa.types.is_dictionary, both)):
        return _wider(*(type.value_type if pa.types.is_dictionary(type) else type for type in both))
    if all(map(pa.types.is_integer, both)) or all(map(pa.types.is_floating, both)):
        dtype = np.result_type(*(type.to_pandas_dtype() for type in both))
        return pa.int64() if dtype.kind == "f" and pa.types.is_integer(one) else pa.from_numpy_dtype(dtype)
    if all(pa.types.is_integer(type) or pa.types.is_floating(type) for type in both):
        return pa.float64()
    if all(map(pa.types.is_list, both)):
        return (inner := _wider(one.value_type, other.value_type)) and pa.list_(inner)
    if all(map(pa.types.is_fixed_size_list, both)) and one.list_size == other.list_size:
        return (inner := _wider(one.value_type, other.value_type)) and pa.list_(inner, one.list_size)
    if all(map(pa.types.is_struct, both)) and one.names == other.names:
        fields = {ours.name: _wider(ours.type, theirs.type) for ours, theirs in zip(*both, strict=True)}
        return None if None in fields.values() else pa.struct(fields)
    for family in (pa.types.is_decimal, pa.types.is_timestamp, pa.types.is_duration, _is_text, _is_bytes):
        if all(map(family, both)):
            with contextlib.suppress(pa.ArrowException):
                schemas = [pa.schema({"": type}) for type in both]
                return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    return None


def _is_text(type: Any) -> bool:
    return type in (pa.string(), pa.large_string())


def _is_bytes(type: Any) -> bool:
    return type in (pa.binary(), pa.large_binary())


def widened(table: Any, schema: Any, rows: range) -> Any:
    if table.schema.equals(schema):
        return table
    if not table.num_rows:
        return schema.empty_table()
    columns = []
    for field in schema:
        try:
            columns.append(table[field.name].cast(field.type))
        except pa.ArrowException as error:
            raise cd.ConversionError(
                f"for {described(rows)}, the function returned column {field.name!r} as "
                f"{table[field.name].type}, but other rows need {field.type}, which would change it: {error}"
            ) from error
    return pa.table(columns, schema=schema)
