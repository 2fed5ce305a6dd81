"""Rows as JSON gives them, read as what their columns held in training."""

from __future__ import annotations

import datetime as dt
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from crossdock import ConversionError, did_you_mean
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.times import timestamp
from crossdock_tables._frames.basics import Array, DType, object_array
from crossdock_tables._frames.columns.column import Column
from crossdock_tables._frames.columns.table import Table

_DEEPEST = 32  # levels of lists and dicts in one value, which is as many axes as every numpy has
_SINGLE = frozenset({type(None), bool, int, float, str})


class DictTable(Table):
    def __init__(self, coder: Coder, rows: Any) -> None:
        self._coder, self._rows = coder, rows
        self.names, self.rows, self.nbytes = coder.features, len(rows), 0
        self._numbers = {
            each.name
            for each in coder.all_features
            if not (each.name in coder.categories or each.part or each.is_text or each.is_uncoded)
        }

    def _array(self, position: int) -> Array:
        coder, name = self._coder, self.names[position]
        values = [
            row[name] if type(row) is dict and name in row else value_in(row, name) for row in self._rows
        ]
        _check_depth(values, name, _DEEPEST)
        if name in self._numbers:
            dtype = coder.trained_dtype(name)
            values = _numbers(values, name, dtype)
            if name not in coder.shapes and name not in coder.pad and list in map(type, values):
                raise ConversionError(
                    f"column {name!r} takes one number, not a list. For several rows, give a list of dicts."
                )
        return object_array(values)

    def _column(self, position: int) -> Column:
        name = self.names[position]
        if name not in self._coder.categories:
            is_unsigned = self._coder.trained_dtype(name) == np.uint64
            return (is_unsigned and _unsigned(self.array(position))) or super()._column(position)
        known = next(iter(self._coder.codes[name]), None)
        values = (_category(value, name, known) for value in self.array(position))
        found: dict[Any, int] = {None: -1}
        codes = [found.setdefault(value, len(found) - 1) for value in values]
        return Column("category", np.array(codes, np.int64), categories=list(found)[1:])


def value_in(row: Any, name: Any) -> Any:
    if not isinstance(row, Mapping):
        raise ConversionError(f"a row is a dict by column, not this {type(row).__name__}.")
    # JSON has only text for keys.
    if (key := name if name in row or isinstance(name, str) else str(name)) not in row:
        raise ConversionError(f"the key {name!r} is absent.{did_you_mean(name, row)} For a null, give None.")
    return row[key]


def _unsigned(values: Array) -> Column | None:
    """Python's integers are otherwise read as int64, which holds only half of these."""
    if not all(value is None or (type(value) is int and 0 <= value < 2**64) for value in values):
        return None
    nulls = np.array([value is None for value in values], bool)
    return Column("number", np.array([value or 0 for value in values], np.uint64), nulls)


def _check_depth(values: Any, name: Any, levels: int) -> None:
    for value in () if _SINGLE.issuperset(map(type, values)) else values:
        if isinstance(value, list | tuple | dict):
            if not levels:
                raise ConversionError(f"column {name!r} holds lists or dicts over {_DEEPEST} levels deep.")
            _check_depth(value.values() if isinstance(value, dict) else value, name, levels - 1)


def _is_null(value: Any) -> bool:
    import pandas as pd

    return value is None or (pd.api.types.is_scalar(value) and bool(pd.isna(value)))


def _numbers(values: Any, name: Any, dtype: DType) -> list[Any]:
    is_ready = {float if dtype == np.float64 else int if dtype.kind in "iu" else None, type(None)}
    return [value if type(value) in is_ready else _number(value, name, dtype) for value in values]


def _number(value: Any, name: Any, dtype: DType) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return _numbers(value, name, dtype) if np.iterable(value) else value.item()
    if type(value) is int and dtype.kind == "f" and abs(value) < 2**1023:  # as JSON writes a whole float
        return float(value)
    if isinstance(value, numbers.Number | np.bool_):
        return value
    if _is_null(value):
        return None
    raise ConversionError(f"column {name!r} takes numbers, not the {type(value).__name__} {value!r:.80}.")


def _category(value: Any, name: Any, known: Any) -> Any:
    """JSON has only text for a time or for bytes, such as the `known` category."""
    if isinstance(value, str):
        if isinstance(known, dt.date):
            return _time_like(known, timestamp(value, name))
        return value.encode(errors="surrogatepass") if isinstance(known, bytes) else value
    try:
        hash(value)
    except TypeError:
        raise ConversionError(f"column {name!r} takes one value, not this {type(value).__name__}.") from None
    return None if _is_null(value) else value.item() if isinstance(value, np.number) else value


def _time_like(known: dt.date, time: Any) -> Any:
    if not isinstance(known, dt.datetime):
        return time.date()
    if known.tzinfo is None:
        return time
    if time.tzinfo is not None:
        return time.tz_convert(known.tzinfo)
    # Where clocks change, this reads the time as before the change, as Python does.
    return time.tz_localize(known.tzinfo, ambiguous=True, nonexistent=dt.timedelta(hours=1))
