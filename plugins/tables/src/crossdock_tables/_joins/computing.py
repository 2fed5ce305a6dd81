"""An expression of `add=` for the rows of a request, which do not say what types their columns had."""

from __future__ import annotations

import contextlib
import datetime as dt
import itertools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from crossdock import ConversionError
from crossdock_tables._codings.times import timestamp
from crossdock_tables._frames.arrow.exact import exact_column
from crossdock_tables._frames.basics import object_array
from crossdock_tables._views.crossing import as_arrow, chunked
from crossdock_tables._views.expressions import mentions, names_in, project, widening

_OF_NULLS = pa.float64(), pa.string(), pa.timestamp("us", "UTC"), pa.timestamp("us"), pa.bool_(), pa.int64()
_MOST_TRIES = 256
_ANY_ZONE = "Etc/GMT+12", "Etc/GMT-14", "Asia/Kathmandu"  # the two ends of the day, and other minutes
_NEW_YEAR = dt.datetime(2024, 1, 1)  # a Monday, so that every part of it differs in the first of those


class _Reading(NamedTuple):
    """A column that some values may stand for."""

    column: Any
    zones: tuple[str | None, ...] = ()
    """Of times: those that the table may have had, in any unit."""


def computed_for(rows: list[Any], expression: Any, what: str) -> list[Any]:
    """Of the types that a null or text may stand for, the first that the expression takes is used."""
    text, widened = str(expression), widening(expression)
    if "FieldPath" in text:
        raise ConversionError(f"{what} refers to a column by its position, which a request has none of.")
    known = [name for name in rows[0] if all(name in row for row in rows)]
    keys = {str(name): name for name in names_in(text, known)}
    names = list(keys)
    choices = [_readings([row[key] for row in rows], name, text, widened) for name, key in keys.items()]
    failures = []
    for readings in itertools.islice(itertools.product(*choices), _MOST_TRIES):
        columns = {name: each.column for name, each in zip(names, readings, strict=True)}
        try:
            values: list[Any] = project(expression, columns, len(rows), what, known).to_pylist()
        except ConversionError as error:
            failures.append(error)
            continue
        for name, each in zip(names, readings, strict=True):
            if each.zones and _depends_on(name, each.zones, expression, columns):
                raise ConversionError(
                    f"{what} depends on the zone or the unit of {name!r}, which a request does not tell. "
                    f'Name both, as in pc.field({name!r}).cast(pa.timestamp("us", "UTC")).'
                )
        if any(each.zones == _ANY_ZONE for each in readings):  # a later step must not trust their zone
            return [each.isoformat() if isinstance(each, dt.datetime) else each for each in values]
        return values
    raise failures[0]


def _readings(values: list[Any], name: str, text: str, widened: Callable[[Any], Any]) -> list[_Reading]:
    try:
        column = as_arrow(object_array(values), name)
    except ConversionError:
        with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
            return [_Reading(widened(chunked(pa.array(values, pa.uint64()))))]  # which Arrow does not try
        return [_Reading(None)]
    if pa.types.is_null(column.type):
        return [_Reading(column.cast(kind)) for kind in _OF_NULLS]
    is_text = pa.types.is_string(column.type)
    times = _as_times(values, name) if is_text else column
    if times is None or not pa.types.is_timestamp(times.type):
        return [_Reading(widened(column))]
    uncast = re.sub(rf"cast\({re.escape(name)}, {{to_type=timestamp[^}}]*}}", "", text)
    if not mentions(uncast, name):
        # The expression names its type. Arrow refuses text without an offset for a type with a zone.
        return [_Reading(times if times.type.tz else column)]
    is_known = times.type.tz is None or not (is_text or any(map(_has_only_offset, values)))
    return [_Reading(times, (times.type.tz,) if is_known else _ANY_ZONE), *[_Reading(column)] * is_text]


def _as_times(values: list[Any], name: str) -> Any:
    if all("-" in value for value in values if isinstance(value, str)):  # digits alone are an id
        with contextlib.suppress(ConversionError):
            times = [timestamp(value, name) if isinstance(value, str) else None for value in values]
            return chunked(exact_column(times, name))
    return None


def _has_only_offset(time: Any) -> bool:
    """As one that Python has read from text. A Timestamp has the zone of its column."""
    return isinstance(getattr(time, "tzinfo", None), dt.timezone) and not isinstance(time, pd.Timestamp)


def _depends_on(name: str, zones: tuple[str | None, ...], expression: Any, columns: dict[str, Any]) -> bool:
    """It is tried at a fixed time too, so that the first request tells, and not one at the end of a month."""
    own = columns[name]

    def result(times: Any) -> list[Any]:
        values = project(expression, columns | {name: times}, len(own), "", []).to_pylist()
        return [value if value == value else None for value in values]

    for times in (pa.repeat(pa.scalar(_NEW_YEAR, own.type), len(own)), own):
        with contextlib.suppress(ConversionError, pa.ArrowInvalid):  # no table could have had that type
            expected = result(times)
            if any(result(times.cast(pa.timestamp("ns", zone))) != expected for zone in zones):
                return True
    return False
