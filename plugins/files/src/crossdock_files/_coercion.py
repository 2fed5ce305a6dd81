"""Python values that Arrow or numpy would silently change in giving them one type."""

from __future__ import annotations

import datetime
import decimal
import itertools
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crossdock as cd

# A subclass stands before its base.
_KINDS: list[tuple[Any, str]] = [
    (bool | np.bool_, "a truth value"),
    (datetime.timedelta | np.timedelta64, "a duration"),
    (int | float | complex | decimal.Decimal | np.number, "a number"),
    (str, "text"),
    (bytes | bytearray | memoryview, "bytes"),
    (datetime.datetime | np.datetime64, "a datetime"),
    (datetime.date, "a date"),
    (datetime.time, "a time"),
    (Mapping, "a dict"),
    (list | tuple | set | range | np.ndarray, "a list"),
]


def column(values: Any, name: object) -> Any:
    """`values`, ready for Arrow to infer their type."""
    what = f"column {name!r}"
    if isinstance(values, str | bytes | Mapping):
        raise cd.ConversionError(f"{what} is one {type(values).__name__}, not a list of values.")
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(values, pandas.Series | pandas.Index | pandas.Categorical):
        held = values.dtype.categories if isinstance(values.dtype, pandas.CategoricalDtype) else values
        if held.dtype == object:
            check(held.dropna().tolist(), what, nan_is_null=True)
    elif isinstance(values, np.ndarray):
        if values.dtype.kind == "O":
            check(np.ma.compressed(values), what)
        elif values.dtype.kind in "US" and _has_inner_nul(values):  # at which Arrow would end the value
            return values.astype(object)
    elif isinstance(values, Iterable) and not hasattr(values, "__array__"):
        values = values if isinstance(values, list | tuple | range) else list(values)
        check(values, what)
    return values


def array(values: list[Any] | tuple[Any, ...], what: str) -> NDArray[Any]:
    """Nested lists as one array."""
    check(values, what, for_arrow=False)
    result = np.asarray(values)
    if (changed := next(_changed(values, result), None)) is not None:
        raise cd.ConversionError(
            f"{what} holds {changed!r:.60}, which an array of {result.dtype} would change. Pass an array of "
            "the dtype that you mean."
        )
    return result


def _changed(values: Any, result: Any) -> Iterator[Any]:
    kind = result.dtype.kind
    if kind in "mM" and isinstance(values, list | tuple):
        for given, held in zip(values, result, strict=True):
            yield from _changed(given, held)
    elif kind in "mM":  # numpy takes the finest unit, in which a distant time wraps around
        times = np.asarray(values)
        if times.dtype != result.dtype and (~np.isnat(times) & (result.astype(times.dtype) != times)).any():
            yield values
    elif kind in "US" or (kind in "fc" and (np.abs(result) >= np.float64(2**53)).any()):
        for given, held in zip(np.array(values, object).flat, result.ravel().tolist(), strict=True):
            given = int(given) if isinstance(given, np.integer) else given
            if isinstance(given, int | str | bytes) and given != held:
                yield given


def check(values: Collection[Any], what: str, *, nan_is_null: bool = False, for_arrow: bool = True) -> None:
    """Raise unless the values, and those at each place inside them, are of one kind."""
    if nan_is_null:
        values = [value for value in values if not (isinstance(value, float) and value != value)]
    kinds = {cls: _kind(cls) for cls in set(map(type, values))}
    found = set(kinds.values()) - {None}
    if len(found) > 1 or found & {"a datetime", "a time", "a duration"}:
        _compare(((value, kinds[type(value)]) for value in values), what)
        units = {_unit(value) for value in values if kinds[type(value)]}
        if for_arrow and len(units) > 1:  # Arrow would read the numbers of all arrays in the first one's unit
            raise cd.ConversionError(f"{what} holds times in the units {sorted(units)}. Give them all one.")
    elif found == {"a list"}:
        lists = (_items(value, what) for value in values if kinds[type(value)])
        check(list(itertools.chain.from_iterable(lists)), what, nan_is_null=nan_is_null, for_arrow=for_arrow)
    elif found == {"a dict"}:
        for key, items in by_key((value for value in values if kinds[type(value)]), what).items():
            check(items, f"{key!r} in {what}", nan_is_null=nan_is_null)


def by_key(rows: Iterable[Mapping[Any, Any]], what: str) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for row in rows:
        for key, item in row.items():
            found.setdefault(key, []).append(item)
    for key in found:
        if not isinstance(key, str):
            raise cd.ConversionError(f"{what} has the key {key!r:.60}, but keys must be text.")
    return found


def _kind(cls: type) -> str | None:
    return next((kind for classes, kind in _KINDS if issubclass(cls, classes)), None)


def _unit(time: Any) -> str:
    return np.datetime_data(time.dtype)[0] if isinstance(time, np.datetime64 | np.timedelta64) else "us"


def _items(value: Any, what: str) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if np.ma.is_masked(value):
        raise cd.ConversionError(f"{what} has masked entries, which would be lost. Call filled() first.")
    if value.dtype.kind in "US" and _has_inner_nul(value):
        raise cd.ConversionError(f"{what} holds numpy's text with a NUL in it. Call tolist() first.")
    if value.dtype.kind in "mM" and value.shape == (0,):  # its unit counts all the same
        return np.zeros(1, value.dtype)
    return np.atleast_1d(value) if value.dtype.hasobject else np.atleast_1d(value)[:1]


def _has_inner_nul(texts: NDArray[Any]) -> bool:
    unit = np.dtype("u4" if texts.dtype.kind == "U" else "u1")
    letters = np.count_nonzero(np.frombuffer(np.asarray(texts).tobytes(), unit))
    return int(letters) != int(np.char.str_len(np.asarray(texts)).sum())


def _compare(values: Iterable[tuple[Any, str | None]], what: str) -> None:
    first: tuple[Any, str] | None = None
    for value, kind in values:
        if kind is None:
            continue
        if getattr(value, "tzinfo", None) is not None:
            if kind == "a time":
                raise cd.ConversionError(f"{what} holds {value}, whose zone would be lost. Make it text.")
            kind += " with a time zone"
        if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
            raise cd.ConversionError(
                f"{what} holds {value}, whose nanoseconds would be lost. Pass a Series of datetime64[ns] or "
                "timedelta64[ns]."
            )
        first = first or (value, kind)
        if kind != first[1]:
            raise cd.ConversionError(
                f"{what} holds {first[1]}, {first[0]!r:.100}, and {kind}, {value!r:.100}. One type for both "
                "would change a value: make them alike."
            )
