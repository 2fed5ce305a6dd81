"""Timestamps and dates as numbers: the parts of `times=`, read on the clock of one zone."""

from __future__ import annotations

import contextlib
import datetime as dt
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock import ConversionError
from crossdock_tables._codings.numbers import in_row
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import as_objects, is_arrow
from crossdock_tables._frames.columns.column import Column

_FINE = re.compile(r"[.,]\d{7}")  # digits below a microsecond, which Python drops
# Python takes any character between a date and its time, even a digit or the sign of an offset. It also
# reads a fraction of an hour or a minute as one of a second.
_ISO = re.compile(
    r"\d{4}(-?\d\d-?\d\d|-?W\d\d(-?\d)?)([Tt ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)?(Z| ?[+-][\d:]+)?)?"
)
# What Python alone reads exactly.
USUAL = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[+-]\d\d:?\d\d)?)?")

_DAY = 86_400 * 10**9
_EPOCH = dt.date(1970, 1, 1).toordinal()

# Each part twice: of arrays of whole days since 1970 and of nanoseconds since midnight, and of one datetime.
PARTS: dict[str, tuple[Callable[[Array, Array], Array], Callable[[dt.datetime], float]]] = {
    "year": (lambda days, _: _floor(days, "Y").view(np.int64) + 1970, lambda time: time.year),
    "month": (lambda days, _: _floor(days, "M").view(np.int64) % 12 + 1, lambda time: time.month),
    "day": (lambda days, _: days - _floor(days, "M").astype("M8[D]").view(np.int64) + 1, lambda t: t.day),
    "weekday": (lambda days, _: (days + 3) % 7, lambda time: time.weekday()),
    "hour": (lambda _, since: since // (_DAY // 24), lambda time: time.hour),
    "days": (lambda days, since: days + since / _DAY, lambda t: t.toordinal() - _EPOCH + _since(t) / _DAY),
}


def _floor(days: Array, unit: str) -> Array:
    return days.view("M8[D]").astype(f"M8[{unit}]")


def _since(time: dt.datetime) -> int:
    return (((time.hour * 60 + time.minute) * 60 + time.second) * 10**6 + time.microsecond) * 1000


def zones_in(array: Any) -> list[Any]:
    """The zone of a column of timestamps or dates, or None for no zone, in a list. Else an empty list."""
    if getattr(array, "dtype", None) == np.dtype(object):
        values = [value for value in as_objects(array) if value is not None]
        is_time = bool(values) and all(isinstance(value, dt.date) for value in values)
        return [getattr(values[0], "tzinfo", None)] if is_time else []
    return [] if (times := _as_index(array[:0])) is None else [times.tz]


def _as_index(array: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    if not is_arrow(array):
        return pd.DatetimeIndex(array) if array.dtype.kind == "M" and array.ndim == 1 else None
    kind = array.type
    if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        return None
    # Through numpy, since an older pandas would take every unit for nanoseconds.
    plain = array.cast(pa.timestamp(getattr(kind, "unit", "ms"))).to_numpy()
    if getattr(kind, "tz", None) is None:
        return pd.DatetimeIndex(plain)
    return pd.DatetimeIndex(plain).tz_localize("UTC").tz_convert(pa.scalar(0, kind).as_py().tzinfo)


def clock(array: Any, zone: Any, name: Any, first_row: int) -> tuple[Array, Array, Array]:
    """Whole days since 1970 and nanoseconds since midnight in `zone`, and which rows are null."""
    times = _as_index(array)
    if times is None:
        where = (in_row("", row, len(array), first_row) for row in range(len(array)))
        found = [_read(value, zone, name, at) for value, at in zip(as_objects(array), where, strict=True)]
        read = np.array(found, np.int64).reshape(-1, 3)
        return read[:, 0].copy(), read[:, 1], read[:, 2] > 0
    ticks = _in_zone(times, zone, name).to_numpy()
    nulls, tick = np.isnat(ticks), int(np.timedelta64(1, times.unit) / np.timedelta64(1, "ns"))
    days, since = np.divmod(np.where(nulls, 0, ticks.view(np.int64)), _DAY // tick)
    return days, since * tick, nulls


def _in_zone(times: Any, zone: Any, name: Any, where: str = "") -> Any:
    """A time without a zone is taken to be in `zone`."""
    if times.tz is not None and zone is None:
        raise ConversionError(
            f"column {name!r} has a zone or offset{where}, but had none in training, so its clock is "
            "unknown. Give the local time without one."
        )
    return times if times.tz is None else times.tz_convert(zone).tz_localize(None)


def timestamp(value: Any, name: Any, where: str = "") -> Any:
    """A time, a date or ISO 8601 text, as a `pandas.Timestamp`."""
    import pandas as pd

    with contextlib.suppress(ValueError):
        if isinstance(value, str) and _ISO.fullmatch(value):
            parsed = dt.datetime.fromisoformat(value)  # pandas would guess at 01/02/2024
            return pd.Timestamp(value if _FINE.search(value) else parsed)
        if isinstance(value, dt.date | np.datetime64):
            return pd.Timestamp(value)
    raise ConversionError(
        f"column {name!r} holds {value!r:.80}{where}, which is not a time. Give a timestamp, or ISO 8601 "
        "text such as '2024-01-31T09:30:00Z'."
    )


def _read(value: Any, zone: Any, name: Any, where: str) -> tuple[int, int, bool]:
    if value is None:
        return 0, 0, True
    time = _in_zone(timestamp(value, name, where), zone, name, where)
    return time.toordinal() - _EPOCH, _since(time) + time.nanosecond, False


def part_of(read: tuple[Array, Array, Array], part: str) -> Column:
    days, since, nulls = read
    return Column("number", PARTS[part][0](days, since), nulls if nulls.any() else None)
