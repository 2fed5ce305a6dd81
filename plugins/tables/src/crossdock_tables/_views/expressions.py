"""The values of a `pyarrow.compute` expression, for the rows of any table."""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from crossdock import ConversionError, shortlist
from crossdock_tables._frames.columns.arrays import select
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._views.arguments import position_of, without_views
from crossdock_tables._views.crossing import as_arrow

_DIVIDES = re.compile(r"\b(divide|power)(_checked)?\(")


def names_in(text: str, names: Iterable[Any]) -> list[Any]:
    """Those that an expression may read. Arrow does not say which it does, but its text has them all."""
    return [name for name in names if "FieldPath" in text or mentions(text, str(name))]


def mentions(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def evaluated(
    expression: Any, table: Table, option: str, read: Callable[[Any], Any] = lambda column: column
) -> Iterator[Any]:
    """A ChunkedArray for each slice of `table`. Each column goes through `read` first."""
    text = str(expression)
    names = names_in(text, table.names)
    if "FieldPath" in text and any(type(name) is int and name != at for at, name in enumerate(names)):
        raise ConversionError(
            f"{option} has a field that is a number, which Arrow takes for a position, but columns are named "
            'by numbers too. Write the name as text, as in pc.field("0").'
        )
    names = [name for name in names if isinstance(name, str) or str(name) not in table or "FieldPath" in text]
    for block in table.slices():
        columns = {str(name): _column(block, name, option, text, read) for name in names}
        if "FieldPath" in text and any(column is None for column in columns.values()):
            raise ConversionError(
                f"{option} refers to a column by its position, but Arrow cannot take all columns. "
                "Use its name."
            )
        yield project(expression, columns, block.rows, option, table.names, block.first_row)


def _column(block: Table, name: Any, option: str, text: str, read: Callable[[Any], Any]) -> Any:
    array = select(block.array(position_of(block, name, option.rstrip("="))))
    try:
        array = as_arrow(array, name)
    except (ConversionError, ValueError):  # the expression may not read it
        return None
    array, field = without_views(array), re.escape(str(name))
    compares = rf"\({field} [<>]=? | [<>]=? {field}\)|_element_wise\([^()]*(?<!\w){field}(?!\w)"
    if pa.types.is_dictionary(array.type) and array.type.ordered and re.search(compares, text):
        for values in (chunk.dictionary for chunk in array.chunks):
            if not values.equals(values.sort()):
                raise ConversionError(
                    f"{option} compares {name!r}, which Arrow would do by its values and not in the order of "
                    f"its categories. List those that you mean, as in pc.field({name!r}).isin([...])."
                )
    return read(array)


def project(
    expression: Any, columns: Mapping[str, Any], rows: int, option: str, names: list[Any], first_row: int = 0
) -> Any:
    """A column is None if Arrow has no type for it. `names` has those of all, for an error."""
    usable = {name: column for name, column in columns.items() if column is not None}
    source = pa.table(usable or {"": pa.nulls(rows)})  # an expression of no column has a value for each row
    found = _projected(expression, source)
    if not isinstance(found, Exception):
        return found
    problem, where = str(found).partition("\n")[0], ""
    if problem.startswith("No match for"):
        problem = f"{problem.partition(') in ')[0]}) among {shortlist(names)}"
        if unusable := columns.keys() - usable.keys():
            problem += f", of which Arrow has no type for {shortlist(unusable)}"
    elif not isinstance(_projected(expression, source[:0]), Exception):  # so a value is to blame
        fails = functools.partial(_fails_up_to, expression, source)
        where = f" in row {first_row + bisect.bisect_left(range(rows), True, key=fails):,}"
    if problem == "divide by zero":
        problem += ". For a null there, divide by pc.if_else(b == 0, None, b). For infinity, use pc.divide"
    elif re.search(r"kernel matching .*\b(date|timestamp).*string|string.*\b(date|timestamp)", problem):
        problem += (
            ". Compare times with a date or a timestamp, such as pd.Timestamp('2024-01-31'), not with text"
        )
    raise ConversionError(f"{option} cannot evaluate {expression!s:.200}{where}: {problem}.")


def _projected(expression: Any, source: Any) -> Any:
    """Or the error."""
    from pyarrow import acero

    steps = [
        acero.Declaration("table_source", acero.TableSourceNodeOptions(source)),
        acero.Declaration("project", acero.ProjectNodeOptions([expression])),
    ]
    try:
        return acero.Declaration.from_sequence(steps).to_table(use_threads=False).column(0)
    except (pa.ArrowException, TypeError) as error:
        return error.with_traceback(None)


def _fails_up_to(expression: Any, source: Any, row: int) -> bool:
    return isinstance(_projected(expression, source[: row + 1]), Exception)


def widening(expression: Any) -> Callable[[Any], Any]:
    """How `add=` reads a column: in the few types that a request has too, so that both give one result.

    JSON cannot tell 3 from 3.0, nor can pandas once a column has a null. Only division and powers could.
    """
    divides = _DIVIDES.search(str(expression))

    def widened(column: Any) -> Any:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        is_integer = pa.types.is_integer(column.type)
        if pa.types.is_floating(column.type) or (is_integer and divides):
            return column.cast(pa.float64(), safe=False)
        return column.cast(pa.int64()) if is_integer and column.type != pa.uint64() else column

    return widened


def computed(expression: Any, table: Table, option: str) -> Any:
    """The column that `add=` makes."""
    parts = list(evaluated(expression, table, option, widening(expression)))
    # A slice of objects that are all None has no type.
    kinds = [part.type for part in parts if part.null_count < len(part)] or [parts[0].type]
    try:
        return pa.chunked_array([chunk for part in parts for chunk in part.cast(kinds[0]).chunks], kinds[0])
    except pa.ArrowException as error:
        raise ConversionError(f"{option} gives values of several types: {error}.") from None
