"""The usual request, in microseconds: rows of plain values, which become a matrix of floats.

It does in Python's own floats what `prepare` does in float64 arrays, so both round alike. Whatever is unusual
or wrong it leaves to `transform.py`, which also has the errors.
"""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.matrix.codes import of_feature
from crossdock_tables._codings.numbers import FLOAT32
from crossdock_tables._codings.options import Policy
from crossdock_tables._codings.profiles import Feature
from crossdock_tables._codings.times import PARTS, USUAL

Step = Callable[[Any], Any]

_MOST_ONEHOT_ROWS = 256  # only many one-hot numbers are made more quickly by whole columns
_YEARS = range(1971, 2038)  # outside them, libraries of time zones disagree


class _Unusual(Exception):
    pass


def transform(coder: Coder, rows: Any, default_missing: Policy, dtype: Any) -> Any:
    """x, or None if the general way is needed."""
    if not rows or (coder.onehot and len(rows) > _MOST_ONEHOT_ROWS):
        return None
    memo, key = coder.memo, (default_missing, dtype)
    try:
        if key not in memo:
            memo[key] = None
            memo[key] = _RowCoder(coder, default_missing, dtype or FLOAT32)
        return memo[key].run(rows) if memo[key] else None
    except (_Unusual, LookupError, TypeError, ValueError, OverflowError):
        return None


class _RowCoder:
    def __init__(self, coder: Coder, default_missing: Policy, dtype: np.dtype[Any]) -> None:
        is_plain = coder.data is None and not coder.uncoded and not coder.shapes
        if not is_plain or dtype not in (np.float32, np.float64):
            raise _Unusual
        self._coder, self._default_missing, self._dtype = coder, default_missing, dtype
        self._counts = coder.cardinalities
        self._clocks = [(name, _clock(coder.zones.get(name))) for name in coder.times]
        self._matrices = {}
        for key, features in coder.matrices.items():
            steps = [(each.column, self._step(each), each.is_onehot) for each in features]
            self._matrices[key] = steps, np.int64 if coder.is_all_codes(features) else dtype

    def run(self, rows: Any) -> Any:
        if any(type(row) is not dict for row in rows):
            raise _Unusual
        if self._clocks:
            rows = [row | {name: clock(row[name]) for name, clock in self._clocks} for row in rows]
        x = {}
        for key, (steps, dtype) in self._matrices.items():
            lines = []
            for row in rows:
                line: list[Any] = []
                for column, step, is_several in steps:
                    (line.extend if is_several else line.append)(step(row[column]))
                lines.append(line)
            if dtype is np.int64 and any(type(code) is not int for line in lines for code in line):
                raise _Unusual
            x[key] = np.array(lines, dtype)
        return x if self._coder.inputs else x[None]

    def _step(self, feature: Feature) -> Step:
        fill = self._coder.fill(feature, self._default_missing)
        fill = {"error": None, "nan": math.nan}.get(fill, fill)
        step = (self._code if feature.name in self._counts else self._number)(feature, fill)
        if feature.part is None:
            return step
        part = PARTS[feature.part][1]
        return lambda time: step(None if time is None else part(time))

    def _number(self, feature: Feature, fill: Any) -> Step:
        name = feature.name
        mean, deviation = self._coder.scales.get(name, (0.0, 1.0))
        trained = self._coder.trained_dtype(name)
        narrow = trained.type if trained.kind == "f" and trained.itemsize < 8 else None
        exact = 2**53 if name in self._coder.scales or self._dtype == np.float64 else 2**24
        largest, widest = float(np.finfo(self._dtype).max), float(np.finfo(narrow or np.float64).max)
        if feature.is_text or trained.kind == "c" or trained.itemsize > 8:
            raise _Unusual
        if trained.kind in "iu" and name not in self._coder.scales:  # so that a float is no way round
            largest = exact

        def number(value: Any) -> float:
            kind = type(value)
            if value is None or (kind is float and value != value):
                value = fill  # which is None, and so fails below, where nulls are an error
            elif not (kind is float or ((kind is int or kind is bool) and -exact <= value <= exact)):
                raise _Unusual
            elif narrow:
                value = float(narrow(value)) if abs(value) <= widest else None
            result: float = (value - mean) / deviation
            if abs(result) > largest:
                raise _Unusual
            return result

        return number

    def _code(self, feature: Feature, fill: Any) -> Step:
        coder, name = self._coder, feature.name
        known = of_feature(coder, feature)
        index, kind = known.codes, type(next(iter(known.codes), ""))
        if known.size >= 2**24:
            raise _Unusual
        if fill is not None and (known.is_taken(fill) or abs(fill) > 2**24):
            fill = None
        stranger = {"other": known.size, "missing": fill}.get(known.unknown)

        def usual_code(value: Any) -> Any:
            found = fill if value is None else index.get(value)
            if found is None and type(value) is kind and kind in (str, int) and value != "":
                found = stranger
            if found is None:
                raise _Unusual
            return found

        def long_code(value: Any) -> Any:
            if type(value) is float:  # which may have been rounded to another of them
                raise _Unusual
            return usual_code(value)

        is_long = kind is int and any(type(value) is int and abs(value) >= 2**53 for value in index)
        code = long_code if is_long else usual_code
        if not feature.is_onehot:
            return code
        codes = range(self._counts[name])

        def onehot(value: Any) -> list[Any]:
            found = code(value)
            return [found == each for each in codes] if found == found else [found] * len(codes)

        return onehot


def _clock(zone: Any) -> Step:
    def clock(value: Any) -> dt.datetime | None:
        if value is None:
            return None
        time = dt.datetime.fromisoformat(value)
        if time.year not in _YEARS or (time.tzinfo and zone is None) or not USUAL.fullmatch(value):
            raise _Unusual
        return time.astimezone(zone) if time.tzinfo else time

    return clock
