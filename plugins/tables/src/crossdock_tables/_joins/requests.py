"""Requests, which are a dict or a list of dicts, and what `view` makes of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from crossdock import ArgumentTypeError, ArgumentValueError, ConversionError
from crossdock_tables._codings.serving.dicts import value_in
from crossdock_tables._joins.computing import computed_for
from crossdock_tables._joins.terms import listed
from crossdock_tables._views.arguments import as_array

T = TypeVar("T")
Row = Mapping[Any, Any]


def is_request(value: Any) -> bool:
    if isinstance(value, list | tuple):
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
        names = listed(columns, "columns")
        rows = list(each_row(lambda row: {name: value_in(row, name) for name in names}, rows))
    return rows[0] if is_one else rows


def _column(rows: list[Any], value: Any, what: str) -> list[Any]:
    if isinstance(value, pc.Expression):
        return computed_for(rows, value, what)
    array = as_array(value, what)
    if len(array) != len(rows):
        raise ArgumentValueError(f"{what} has {len(array):,} values for {len(rows):,} rows.")
    if isinstance(array, list):
        return array
    values: list[Any] = array.to_pylist() if isinstance(array, pa.Array | pa.ChunkedArray) else array.tolist()
    return values
