"""The values of `time=` in order, and the places that `at=` and `gap=` name among them."""

from __future__ import annotations

import bisect
import contextlib
import datetime as dt
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock import ArgumentTypeError, ArgumentValueError, ConversionError
from crossdock.extend import once
from crossdock_tables._frames.basics import Array
from crossdock_tables._views.arguments import as_number, as_timedelta
from crossdock_tables._views.rows import narrow
from crossdock_tables._views.split_keys import Keys


class Timeline:
    """The distinct `times` in order. `codes` and `counts` go by that order."""

    def __init__(self, keys: Keys) -> None:
        self._given, times = keys.values, _as_times(keys.values)
        try:
            ranks, self.times = times.factorize(sort=True)
        except TypeError as error:
            raise ConversionError(f"time= has values that cannot be put in order: {error}.") from None
        self.codes: Array = narrow(ranks, len(self.times))[keys.codes]
        self.counts = np.zeros(len(self.times), np.intp)
        np.add.at(self.counts, ranks, keys.counts)

    @once
    def zone(self) -> Any:
        """That of all times. None if they have none, or several."""
        if (zone := getattr(self.times, "tz", None)) is None or self._given.dtype.kind == "M":
            return zone
        first, *others = (pd.Timestamp(each) for each in self._one_of_each_zone())
        return first.tzinfo if all(str(each.tzinfo) == str(first.tzinfo) for each in others) else None

    def _one_of_each_zone(self) -> Any:
        if not isinstance(self._given[0], str):
            return {str(each.tzinfo): each for each in self._given}.values()
        return self._given[~self._given.str.replace(r".*(?=[Z+-])", "", regex=True).duplicated()]

    def starting(self, given: Any) -> tuple[int, Any]:
        """How many times lie before one of `at=`, and that as a time."""
        if isinstance(self.times, pd.CategoricalIndex):
            if given not in list(self.times.categories):
                raise ArgumentValueError(f"at= has {given!r:.80}, which is none of the categories of time=.")
            return int((self.times < given).sum()), None
        start = self._like_times(given)
        return bisect.bisect_left(range(len(self.times)), start, key=self.at), start

    def _like_times(self, given: Any) -> Any:
        if isinstance(self.times, pd.DatetimeIndex):
            return self._in_zone(given)
        if isinstance(self.at(0), dt.timedelta):
            kind, start = "a timedelta or text such as '7D'", as_timedelta(given)
        else:
            kind, start = "numbers", as_number(given)
            if start is not None and self.times.dtype.kind == "f" and abs(start) < 1e38:
                start = np.asarray(self.times[:1]).dtype.type(start).item()  # 0.7 is no float32
        if start is None or start != start:
            raise ArgumentTypeError(
                f"time= has values such as {self.at(0)}, so at= takes {kind}, not {given!r:.80}."
            )
        return start

    def _in_zone(self, given: Any) -> Any:
        start = given.to_timestamp() if isinstance(given, pd.Period) else given
        try:
            start = pd.to_datetime(start, format="ISO8601") if isinstance(start, str) else start
        except ValueError:
            start = None
        start = pd.Timestamp(start if isinstance(start, dt.date | np.datetime64) else None)
        if pd.isna(start):
            raise ArgumentTypeError(
                f"time= has dates or times, so at= takes those or ISO 8601 text, not {given!r:.80}."
            )
        if (start.tzinfo is None) == (self.times.tz is None):
            return start
        if start.tzinfo is not None:
            raise ArgumentValueError(
                f"at= has {given!r}, with a zone or offset, but time= has none. Leave it out."
            )
        if self.zone is None:
            raise ArgumentValueError(
                f"time= has several zones or offsets, so {given!r} in at= needs one too."
            )
        if pd.isna(start := start.tz_localize(self.zone, ambiguous="NaT", nonexistent="shift_forward")):
            raise ArgumentValueError(f"clocks in {self.zone} show {given!r} twice. Give it an offset in at=.")
        return start

    def before(self, first: int, gap: Any, start: Any = None) -> int:
        """How many times lie more than `gap` before `start`, which is by default that of the code `first`."""
        if gap is None or as_number(gap) == 0:
            return first
        start, length = self.at(first) if start is None else start, self._length(gap)
        return bisect.bisect_left(range(first), True, key=lambda at: bool(start - self.at(at) <= length))

    def at(self, code: int) -> Any:
        time = self.times[code]
        return time.item() if isinstance(time, np.number) else time  # which cannot overflow

    def _length(self, gap: Any) -> Any:
        first = self.at(0)
        if isinstance(first, dt.date | dt.timedelta):
            if (length := as_timedelta(gap)) is None:
                raise ArgumentTypeError(
                    f"time= has dates or times, so gap= takes a timedelta or text such as '7D', not {gap!r}."
                )
            is_valid = length >= pd.Timedelta(0)
        elif isinstance(self.times, pd.CategoricalIndex):
            raise ArgumentTypeError("time= has ordered categories, which have no unit for gap=.")
        elif (length := as_number(gap)) is None:
            raise ArgumentTypeError(f"time= has numbers, so gap= takes a number, not {gap!r}.")
        else:
            is_valid = float(length) >= 0
        if not is_valid:
            raise ArgumentValueError(f"gap= takes zero or more, not {gap!r}.")
        return length


def _as_times(values: Any) -> Any:
    if isinstance(values, pd.CategoricalIndex):  # which is ordered
        return values
    if isinstance(values, pd.PeriodIndex):
        return values.to_timestamp()
    if isinstance(values.dtype, pd.ArrowDtype) and values.dtype.kind in "mM":
        return pd.Index(pa.array(values.array).to_pandas(date_as_object=False))
    if values.dtype.kind in "biufmM":
        return values
    kind = pd.api.types.infer_dtype(np.asarray(values, object))
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "timedelta", "empty"):
        return values
    is_zoned = kind in ("string", "date", "datetime") and _is_zoned(values)
    with contextlib.suppress(ValueError, OverflowError):
        if kind in ("string", "date", "datetime", "datetime64"):
            times = pd.to_datetime(np.asarray(values, object), format="ISO8601", utc=True)
            if not times.hasnans:  # as pandas reads empty text
                return times if is_zoned else times.tz_localize(None)
    raise ConversionError(
        f"time= needs numbers, dates, times or ISO 8601 text, and has values such as {values[0]!r}. Convert "
        "them, as with pandas.to_datetime()."
    )


def _is_zoned(times: Any) -> bool:
    is_zoned = np.asarray(times.astype(str).str.contains(r"\d[T ]\d.*[Z+-]"), bool)
    if is_zoned.any() and not is_zoned.all():
        raise ConversionError(
            f"time= has {times[is_zoned.argmax()]!r} with a zone and {times[is_zoned.argmin()]!r} without "
            "one, so their order is unknown. Give all of them a zone, or none."
        )
    return bool(is_zoned.any())
