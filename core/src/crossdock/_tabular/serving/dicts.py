"""Rows as JSON gives them, read as what their columns held in training."""

from __future__ import annotations

import datetime as dt
import numbers
from collections.abc import Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from crossdock._errors import ConversionError, did_you_mean
from crossdock._kernel.buffers import Array
from crossdock._tabular.times import timestamp
from crossdock._types.columns.column import Column
from crossdock._types.columns.table import Table
from crossdock._types.numpy.arrays import object_array
from crossdock._types.numpy.dtypes import DType

if TYPE_CHECKING:
    from crossdock._tabular.coding import Coding


class DictTable(Table):
    def __init__(self, coding: Coding, rows: Any) -> None:
        self._coding, self._rows = coding, rows
        self.names, self.rows, self.nbytes = coding.features, len(rows), 0
        self._numbers = {
            each.name
            for each in coding._features
            if not (each.name in coding.categories or each.part or each.is_text or each.is_uncoded)
        }

    def _array(self, position: int) -> Array:
        coding, name = self._coding, self.names[position]
        values = [_value(row, name) for row in self._rows]
        if name in self._numbers:
            dtype = coding._dtype(name)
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
        index, dtype = self._coding._worked_out.codes[name], self._coding._dtype(name)
        values = (_category(value, name, index, dtype) for value in self.array(position))
        found: dict[Any, int] = {None: -1}
        codes = [found.setdefault(value, len(found) - 1) for value in values]
        return Column("category", np.array(codes, np.int64), categories=list(found)[1:])


def _value(row: Any, name: Any) -> Any:
    if not isinstance(row, Mapping):
        raise ConversionError(f"a row is a dict by column, not this {type(row).__name__}.")
    # JSON has only text for keys.
    if (key := name if name in row or isinstance(name, str) else str(name)) not in row:
        raise ConversionError(f"the key {name!r} is absent.{did_you_mean(name, row)} For a null, give None.")
    return row[key]


def _is_null(value: Any) -> bool:
    import pandas as pd

    return value is None or (np.ndim(value) == 0 and bool(pd.isna(value)))


def _number(value: Any, name: Any, dtype: DType) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return [_number(item, name, dtype) for item in value] if np.iterable(value) else value.item()
    if isinstance(value, numbers.Number | np.bool_):
        return _rounded(value, dtype)
    if _is_null(value):
        return None
    raise ConversionError(f"column {name!r} takes numbers, not the {type(value).__name__} {value!r:.80}.")


def _rounded(number: Any, dtype: DType) -> Any:
    """JSON writes the fewest digits that round to a float, and a whole float as an integer."""
    if dtype.kind != "f" or not isinstance(number, int | float | np.floating):
        return number
    size = abs(number if isinstance(number, int) else float(number))
    return float(dtype.type(number)) if size <= float(np.finfo(dtype).max) else number


def _category(value: Any, name: Any, index: Mapping[Any, int], dtype: DType) -> Any:
    """In the type that the categories have, since any other would pass for an unknown one."""
    if isinstance(value, list | dict | set | np.ndarray):
        raise ConversionError(f"column {name!r} takes one value, not this {type(value).__name__}.")
    if _is_null(value):
        return None
    known = next(iter(index), None)
    if isinstance(value, str) and isinstance(known, dt.date):
        return _time_like(known, timestamp(value, name))
    if isinstance(value, str) and isinstance(known, bytes):
        return value.encode()
    if isinstance(value, float) and isinstance(known, Decimal):
        return Decimal(str(value))
    if isinstance(value, Decimal) and isinstance(known, float):
        value = float(value)
    return _rounded(value, dtype) if dtype.itemsize < 8 else value


def _time_like(known: dt.date, time: Any) -> Any:
    if not isinstance(known, dt.datetime):
        return time.date()
    if known.tzinfo is None:
        return time
    if time.tzinfo is not None:
        return time.tz_convert(known.tzinfo)
    # Where clocks change, this reads the time as before the change, as Python does.
    return time.tz_localize(known.tzinfo, ambiguous=True, nonexistent=dt.timedelta(hours=1))
