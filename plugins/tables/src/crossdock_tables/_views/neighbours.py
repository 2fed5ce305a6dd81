"""The order of the rows of a series, and which of them are neighbours: for its windows, and for a request."""

from __future__ import annotations

import datetime as dt
import math
import re
from typing import Any

import numpy as np
import pandas as pd

from crossdock import ArgumentTypeError, ArgumentValueError, ConversionError
from crossdock_tables._frames.basics import Array
from crossdock_tables._views.arguments import as_number, as_timedelta
from crossdock_tables._views.timeline import Timeline

# pandas' names for the steps that have no fixed length. Its own parser differs from release to release.
_CALENDAR = {
    "B": pd.offsets.BusinessDay(),
    "MS": pd.offsets.MonthBegin(),
    "ME": pd.offsets.MonthEnd(),
    "QS": pd.offsets.QuarterBegin(startingMonth=1),
    "QE": pd.offsets.QuarterEnd(startingMonth=12),
    "YS": pd.offsets.YearBegin(),
    "YE": pd.offsets.YearEnd(),
}
_UNITS = ("D", "h", "min", "s", "ms", "us", "ns")
_DAY = pd.Timedelta(days=1)
CLOSER, NEIGHBOURS, GAP = -1, 0, 1


def read_every(given: Any) -> int | float | str:
    """`every=` as a number, or as text that reads the same in every release of pandas."""
    if isinstance(given, pd.offsets.BaseOffset):
        given = next((f"{given.n}{name}" for name, one in _CALENDAR.items() if one == given.base), given)
    if _offset(given) is not None:
        return str(given).removeprefix("1") if _offset(given).n == 1 else str(given)
    if (number := as_number(given)) is not None and 0 < number < math.inf:
        return number if isinstance(number, int) else float(number)
    length = as_timedelta(f"1{given}" if isinstance(given, str) and given in _UNITS else given)
    if length is not None and length > pd.Timedelta(0):
        unit = next(unit for unit in _UNITS if not length % pd.Timedelta(1, unit))
        return f"{length // pd.Timedelta(1, unit)}{unit}"
    raise ArgumentValueError(
        f"every= takes a positive number, a timedelta, text such as '1h', or one of {', '.join(_CALENDAR)}, "
        f"not {given!r:.80}."
    )


def _offset(every: Any) -> Any:
    found = isinstance(every, str) and re.fullmatch(rf"([1-9]\d{{0,3}})?({'|'.join(_CALENDAR)})", every)
    return _CALENDAR[found[2]] * int(found[1] or 1) if found else None


def in_order(groups: Array, timeline: Timeline | None) -> Array:
    """The rows by group and, within each, by time or else as they come."""
    if timeline is not None:
        groups = groups.astype(np.int64) * len(timeline.counts) + timeline.codes
    return groups.argsort(kind="stable")


def steps_in_time(rows: Array, groups: Array, timeline: Timeline, every: Any, zone: Any) -> Array:
    """From each of these ordered rows to the next: CLOSER, NEIGHBOURS or GAP. Another group is a gap too."""
    codes, own = timeline.codes[rows], groups[rows]
    return np.where(own[1:] == own[:-1], _steps(timeline, codes[:-1], codes[1:], every, zone), GAP)


def too_close(timeline: Timeline, rows: Array, every: Any, of_group: str) -> ConversionError:
    first, second = (timeline.at(code) for code in timeline.codes[rows].tolist())
    found = (
        f"two rows have the time {first}" if first == second else f"rows have the times {first} and {second}"
    )
    return ConversionError(
        f"{found}{of_group}, which is closer than every={every!r}. Name in group= what tells such rows "
        "apart, leave one out, or make every= shorter."
    )


def _steps(timeline: Timeline, first: Array, second: Array, every: Any, zone: Any) -> Array:
    times, example = timeline.times, timeline.at(0)
    if isinstance(times, pd.CategoricalIndex):
        raise ArgumentTypeError("time= has ordered categories, which have no unit for every=.")
    offset, is_dates = _offset(every), isinstance(times, pd.DatetimeIndex)
    if isinstance(every, str) != isinstance(example, dt.date | dt.timedelta) or (offset and not is_dates):
        wanted = (
            "a timedelta or text such as '1h'" if isinstance(example, dt.date | dt.timedelta) else "a number"
        )
        raise ArgumentTypeError(
            f"time= has values such as {example}, so every= takes {wanted}, not {every!r}."
        )
    if not isinstance(every, str):
        return _of_numbers(np.array(times.tolist() if times.dtype == object else times), first, second, every)
    if not is_dates:
        return _compared(pd.TimedeltaIndex(times), pd.Timedelta(every), first, second)
    clock = times if times.tz is None else times.tz_convert(zone or "UTC").tz_localize(None)
    if offset is not None:
        is_on_it = np.asarray(clock + offset - offset == clock)
        return np.where(is_on_it[first] | (first == second), _compared(clock, offset, first, second), GAP)
    steps = _compared(
        times if times.tz is None else times.tz_convert(None), length := pd.Timedelta(every), first, second
    )
    if times.tz is not None and not length % _DAY:  # where clocks change, a day has 23 or 25 hours
        steps[_compared(clock, length, first, second) == NEIGHBOURS] = NEIGHBOURS
    return steps


def _compared(times: Any, step: Any, first: Array, second: Array) -> Array:
    return _signs(times.values[second], (times + step).values[first])


def _signs(found: Array, expected: Any) -> Array:
    signs: Array = (found > expected).astype(np.int8) - (found < expected)
    return signs


def _of_numbers(times: Array, first: Array, second: Array, every: float) -> Array:
    if times.dtype.kind in "biu" and every == int(every) and every < 2**64:
        wrapped = times.astype(np.uint64)  # in which any distance is exact
        return _signs(wrapped[second] - wrapped[first], np.uint64(every))
    # In floats, 0.3 is not 0.1 after 0.2.
    precision, times = np.finfo(times.dtype if times.dtype.kind == "f" else float).eps, times.astype(float)
    distances = times[second] - times[first]
    slack = np.minimum(np.maximum(4 * precision * np.abs(times[second]), 1e-6 * every), every / 4)
    return np.where(np.abs(distances - every) <= slack, NEIGHBOURS, _signs(distances, every))
