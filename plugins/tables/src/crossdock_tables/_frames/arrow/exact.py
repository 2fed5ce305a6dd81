"""Python's, numpy's and pandas' values as an Arrow column: unchanged, or not at all.

Arrow takes a column's type from its first values, and in silence cuts the others to fit.
"""

from __future__ import annotations

import datetime as dt
import decimal
import itertools
import uuid
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock import ConversionError
from crossdock_tables._frames.basics import Array

# A subclass stands before its base.
_KINDS: list[tuple[Any, str | None]] = [
    (type(None) | type(pd.NaT) | type(pd.NA), None),
    (bool | np.bool_, "a truth value"),
    (dt.timedelta | np.timedelta64, "a duration"),
    (int | float | complex | decimal.Decimal | np.number, "a number"),
    (str, "text"),
    (bytes | bytearray | memoryview, "bytes"),
    (dt.datetime | np.datetime64, "a datetime"),
    (dt.date, "a date"),
    (dt.time, "a time"),
    (uuid.UUID, "a UUID"),
    (pa.Scalar, "an Arrow scalar"),
    (Mapping, "a dict"),
    (list | tuple | set | type({}.values()) | np.ndarray, "a list"),
]
_TIMES = {"a datetime", "a time", "a duration"}
_LONGEST = np.timedelta64(2**63 // 10**6, "s")  # in microseconds, to which Arrow turns any Timedelta


@dataclass
class _Seen:
    """What the values of a column have somewhere, at any depth."""

    nanoseconds: bool = False
    nulls_of_pandas: bool = False


_DEEPEST = 64  # values inside values, as in the store


def exact_column(values: Any, name: object) -> Any:
    """An Array or a ChunkedArray. NaN is null in pandas' own containers, and a number in any other."""
    what = f"column {name!r}"
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ConversionError(f"{what} is one {type(values).__name__}, not a list of values.")
    try:
        return _column(values, what)
    except ConversionError:
        raise
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise ConversionError(
            f"{what} has no Arrow type: {str(error).rstrip('.'):.300}. Convert it, or leave it out."
        ) from error


def _column(values: Any, what: str) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, pd.api.extensions.ExtensionArray):
        values = pd.Series(values, copy=False)
    if is_pandas := isinstance(values, pd.Series | pd.Index):
        if isinstance(values.dtype, pd.CategoricalDtype):
            return _categories(values.array, what)
        if not isinstance(values.dtype, np.dtype):
            return pa.array(values, from_pandas=True)
        values = values.to_numpy()
    if isinstance(values, np.ndarray):
        if values.dtype != object:
            return pa.array(_readable(values, what), from_pandas=is_pandas)
    elif hasattr(values, "__array__"):  # another library's array, which has a type of its own
        return pa.array(values)
    items = values.tolist() if isinstance(values, np.ndarray) else list(values)
    seen = _Seen()
    _check(items, what, is_pandas, seen, 0)
    if seen.nulls_of_pandas and not is_pandas:  # Arrow knows them only where it takes NaN for null too
        items = _with_none(items)
    column = pa.array(items, from_pandas=is_pandas)
    return (
        pa.array(items, _in_nanoseconds(column.type), from_pandas=is_pandas) if seen.nanoseconds else column
    )


def _with_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_none(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set) or (isinstance(value, np.ndarray) and value.dtype == object):
        return list(map(_with_none, value))
    return None if value is pd.NaT or value is pd.NA else value


def _categories(values: Any, what: str) -> Any:
    if values.categories.dtype != object:
        return pa.array(values)
    codes = pa.array(values.codes, mask=values.codes < 0)
    return pa.DictionaryArray.from_arrays(
        codes, _column(values.categories, what), ordered=bool(values.ordered)
    )


def _readable(array: Array, what: str) -> Array:
    """A numpy array of no objects, in a form that Arrow reads rightly."""
    if array.dtype.kind in "US" and _has_inner_nul(array):  # at which Arrow would end the value
        return array.astype(object)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype.kind in "mM" and _unit(array, what) == "D":
        days = np.ma.compressed(array)
        if (abs(days[~np.isnat(days)].view("i8")) >= 2**31).any():
            raise ConversionError(f"{what} holds a day that is too distant for Arrow. Make it text.")
    return array


def _has_inner_nul(texts: Array) -> bool:
    unit = np.dtype("u4" if texts.dtype.kind == "U" else "u1")
    letters = np.count_nonzero(np.frombuffer(np.asarray(texts).tobytes(), unit))
    return int(letters) != int(np.char.str_len(np.asarray(texts)).sum())


def _check(values: Collection[Any], what: str, nan_is_null: bool, seen: _Seen, depth: int) -> None:
    """Raise unless the values, and those at each place inside them, are of one kind."""
    if depth > _DEEPEST:
        raise ConversionError(f"{what:.200} nests deeper than {_DEEPEST} levels.")
    kinds = {cls: _kind(cls, what) for cls in set(map(type, values))}
    if nan_is_null and len(kinds) > 1 and any(issubclass(cls, float) for cls in kinds):
        values = [value for value in values if not (isinstance(value, float) and value != value)]
        kinds = {cls: kinds[cls] for cls in set(map(type, values))}
    seen.nulls_of_pandas |= type(pd.NaT) in kinds or type(pd.NA) in kinds
    found = set(kinds.values()) - {None}
    present = (value for value in values if kinds[type(value)])
    if len(found) > 1 or found & _TIMES:
        _compare(((value, kinds[type(value)]) for value in present), what)
        seen.nanoseconds |= _check_times([value for value in values if kinds[type(value)]], what)
    elif found == {"a number"}:
        _check_numbers({cls for cls, kind in kinds.items() if kind}, what)
    elif found == {"a list"}:
        inner = itertools.chain.from_iterable(_items(value, what) for value in present)
        _check(list(inner), what, nan_is_null, seen, depth + 1)
    elif found == {"a dict"}:
        for key, items in _by_key(present, what).items():
            _check(items, f"{key!r} in {what}", nan_is_null, seen, depth + 1)


def _kind(cls: type, what: str) -> str | None:
    for classes, kind in _KINDS:
        if issubclass(cls, classes):
            return kind
    raise ConversionError(
        f"{what} has no Arrow type: it holds a {cls.__name__}. Convert it, or leave it out."
    )


def _compare(values: Iterable[tuple[Any, Any]], what: str) -> None:
    first: tuple[Any, str] | None = None
    for value, kind in values:
        if getattr(value, "tzinfo", None) is not None:
            if kind == "a time":
                raise ConversionError(f"{what} holds {value}, whose zone would be lost. Make it text.")
            kind += " with a time zone"
        first = first or (value, kind)
        if kind != first[1]:
            raise ConversionError(
                f"{what} holds {first[1]}, {first[0]!r:.100}, and {kind}, {value!r:.100}. One type for both "
                "would change a value: make them alike."
            )


def _check_times(times: list[Any], what: str) -> bool:
    """Whether any has nanoseconds."""
    of_numpy = np.datetime64 | np.timedelta64
    units = {_unit(time, what) if isinstance(time, of_numpy) else "us" for time in times}
    if len(units) > 1:  # Arrow would read the numbers of all arrays in the first one's unit
        raise ConversionError(f"{what} holds times in the units {sorted(units)}. Give them all one.")
    has_nanoseconds = False
    for time in times:
        if isinstance(time, pd.Timestamp):
            fits, nanoseconds = dt.MINYEAR <= time.year <= dt.MAXYEAR, time.nanosecond
        elif isinstance(time, pd.Timedelta):
            fits, nanoseconds = abs(time.asm8.astype("m8[s]")) < _LONGEST, time.nanoseconds
        else:
            continue
        if not fits:
            raise ConversionError(
                f"{what} holds {time}, which Arrow would change. Pass a Series of {time.asm8.dtype}."
            )
        has_nanoseconds |= bool(nanoseconds)
    return has_nanoseconds


def _check_numbers(classes: set[type], what: str) -> None:
    """Arrow knows too little of these two to find a type for them and others."""
    if len(classes) > 1 and (odd := classes & {np.float16, np.longdouble}):
        raise ConversionError(
            f"{what} holds a {odd.pop().__name__} beside numbers of another type. One type for both "
            "could change a value: make them alike."
        )


def _unit(times: Any, what: str) -> str:
    unit, multiple = np.datetime_data(times.dtype)
    if multiple != 1:
        raise ConversionError(
            f"{what} holds {times.dtype}, which Arrow would count in {unit}. Cast it first."
        )
    return unit


def _items(value: Any, what: str) -> Any:
    """One item stands for all of an array that has no objects."""
    if not isinstance(value, np.ndarray):
        return value
    if np.ma.is_masked(value):
        raise ConversionError(f"{what} has masked entries, which would be lost. Call filled() first.")
    if value.dtype.kind in "US" and _has_inner_nul(value):
        raise ConversionError(f"{what} holds numpy's text with a NUL in it. Call tolist() first.")
    if value.dtype.kind in "mM" and value.shape == (0,):  # its unit counts all the same
        return np.zeros(1, value.dtype)
    return np.atleast_1d(value) if value.dtype.hasobject else np.atleast_1d(value)[:1]


def _by_key(rows: Iterable[Mapping[Any, Any]], what: str) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for row in rows:
        for key, item in row.items():
            found.setdefault(key, []).append(item)
    for key in found:
        if not isinstance(key, str):
            raise ConversionError(f"{what} has the key {key!r:.60}, but keys must be text.")
    return found


def _in_nanoseconds(kind: Any) -> Any:
    if pa.types.is_list(kind):
        return pa.list_(_in_nanoseconds(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_nanoseconds(field.type)) for field in kind])
    if pa.types.is_timestamp(kind) and kind.unit == "us":
        return pa.timestamp("ns", kind.tz)
    return pa.duration("ns") if kind == pa.duration("us") else kind
