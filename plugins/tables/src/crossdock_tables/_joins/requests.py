"""Requests, which are a dict or a list of dicts, and what `view` makes of them."""

from __future__ import annotations

import contextlib
import datetime as dt
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crossdock import ArgumentTypeError, ArgumentValueError, ConversionError, did_you_mean
from crossdock_tables._codings.times import timestamp
from crossdock_tables._frames.arrow.exact import exact_column
from crossdock_tables._frames.basics import object_array
from crossdock_tables._views.arguments import as_array
from crossdock_tables._views.crossing import as_arrow, chunked
from crossdock_tables._views.expressions import names_in, project, widening

T = TypeVar("T")
Row = Mapping[Any, Any]

_OF_NULLS = (pa.float64(), pa.large_string(), pa.timestamp("us", "UTC"), pa.timestamp("us"), pa.bool_())
_MOST_READINGS = 200
_OTHER_ZONE = "+13:13"  # in which hours, minutes and often days are not those of any real zone


def is_request(value: Any) -> bool:
    if isinstance(value, list):
        return not value or isinstance(value[0], Mapping)
    return type(value) is dict or isinstance(value, Mapping)


def refuse(**options: Any) -> None:
    for option, value in options.items():
        if value is not None:
            raise ArgumentValueError(f"a dict or a list of dicts is a request, which takes no {option}=.")


def each_row(function: Callable[[Row], T], rows: Sequence[Any]) -> Iterator[T]:
    for at, row in enumerate(rows):
        try:
            if type(row) is not dict and not isinstance(row, Mapping):
                raise ConversionError(f"a row is a dict by column, not this {type(row).__name__}.")
            yield function(row)
        except ConversionError as error:
            raise ConversionError(f"in row {at}, {error}") from None


def viewed(request: Any, add: Any, columns: Any, **others: Any) -> Any:
    """The request with the columns of `add`, and then only with `columns`."""
    if add is None and columns is None:
        raise ConversionError(
            f"a {type(request).__name__} has no rows to choose from. A source is a table, a tensor, a sparse "
            "matrix or a dataset. A request takes add= and columns=."
        )
    refuse(**others)
    if not isinstance(add, Mapping | None):
        raise ArgumentTypeError(f"for a request, add= takes a dict of columns, not a {type(add).__name__}.")
    is_one = isinstance(request, Mapping)
    rows = list(each_row(dict, [request] if is_one else request))
    added = {name: _column(rows, value, f"add[{name!r}]") for name, value in (add or {}).items() if rows}
    rows = [row | {name: values[at] for name, values in added.items()} for at, row in enumerate(rows)]
    if columns is not None:
        names = [columns] if isinstance(columns, str) else list(columns)
        rows = list(each_row(lambda row: {name: value_in(row, name) for name in names}, rows))
    return rows[0] if is_one else rows


def value_in(row: Row, name: Any) -> Any:
    # JSON has only text for keys.
    if name in row or (not isinstance(name, str) and (name := str(name)) in row):
        return row[name]
    raise ConversionError(f"the key {name!r} is absent.{did_you_mean(name, row)} For a null, give None.")


def _column(rows: list[Any], value: Any, what: str) -> list[Any]:
    if isinstance(value, pc.Expression):
        return _computed(rows, value, what)
    array = as_array(value, what)
    if len(array) != len(rows):
        raise ArgumentValueError(f"{what} has {len(array):,} values for {len(rows):,} rows.")
    if isinstance(array, list):
        return array
    values: list[Any] = array.to_pylist() if isinstance(array, pa.Array | pa.ChunkedArray) else array.tolist()
    return values


def _computed(rows: list[Any], expression: Any, what: str) -> list[Any]:
    """A request does not say what type a null has, or whether text is a time. The expression shows that."""
    known, text = list(dict.fromkeys(name for row in rows for name in row)), str(expression)
    if "FieldPath" in text:
        raise ConversionError(f"{what} refers to a column by its position, which a request has none of.")
    widened, names = widening(expression), names_in(text, known)
    # One that some rows lack is left out, so that it is an error only if the expression reads it.
    names = [name for name in names if all(name in row for row in rows)]
    known = [name for name in known if all(name in row for row in rows)]
    choices = [_readings([row[name] for row in rows], name, widened) for name in names]
    failure = None
    for readings in itertools.islice(itertools.product(*choices), _MOST_READINGS):
        columns = {name: column for name, (column, _) in zip(names, readings, strict=True)}
        try:
            result = project(expression, columns, len(rows), what, known)
        except ConversionError as error:
            failure = failure or error
            continue
        values: list[Any] = result.to_pylist()
        for name, (_, other) in zip(names, readings, strict=True):
            if other is not None and _differs(values, expression, columns | {name: other}):
                raise ConversionError(
                    f"{what} depends on the zone or the unit of {name!r}, which a request does not tell. "
                    f'Name both, as in pc.field({name!r}).cast(pa.timestamp("us", "UTC")).'
                )
        return values
    assert failure is not None
    raise failure


def _differs(values: list[Any], expression: Any, columns: dict[str, Any]) -> bool:
    try:
        others = project(expression, columns, len(values), "", []).to_pylist()
    except ConversionError:  # then a table could not have had that type either
        return False
    return any(a != b and a == a for a, b in zip(values, others, strict=True))


def _readings(values: list[Any], name: str, widened: Callable[[Any], Any]) -> list[tuple[Any, Any]]:
    """The columns that these values may stand for. Times come with the same in another zone and unit."""
    try:
        column = as_arrow(object_array(values), name)
    except ConversionError:
        try:  # Arrow takes Python's integers for signed ones
            column = chunked(pa.array(values, pa.uint64()))
        except (pa.ArrowException, OverflowError, TypeError):
            return [(None, None)]
    if pa.types.is_null(column.type):
        return [(column.cast(kind), None) for kind in (*_OF_NULLS, pa.int64())]
    if pa.types.is_string(column.type):
        with contextlib.suppress(ConversionError):
            times = [timestamp(value, name) if isinstance(value, str) else None for value in values]
            if all("-" in value for value in values if isinstance(value, str)):  # digits alone are an id
                return [_with_other(chunked(exact_column(times, name)), is_zone_known=False), (column, None)]
    if pa.types.is_timestamp(column.type):
        zones = {value.tzinfo for value in values if isinstance(value, dt.datetime) and value is not pd.NaT}
        return [_with_other(column, is_zone_known=len(zones) == 1)]
    return [(widened(column), None)]


def _with_other(times: Any, *, is_zone_known: bool) -> tuple[Any, Any]:
    unit, zone = times.type.unit, times.type.tz
    other = pa.timestamp("ns", zone if is_zone_known or zone is None else _OTHER_ZONE)
    with contextlib.suppress(pa.ArrowInvalid):  # nanoseconds reach from 1677 to 2262
        return times, times.cast(other)
    return times, times.cast(pa.timestamp(unit, other.tz))
