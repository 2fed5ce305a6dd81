"""The argument `add=`, as columns of the source's kind."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock import (
    ArgumentTypeError,
    ArgumentValueError,
    BuilderContext,
    ConversionError,
    CrossdockError,
    ResolverContext,
)
from crossdock.extend import Unsupported, inline, locate
from crossdock_tables._frames.arrow.exact import exact_column
from crossdock_tables._frames.basics import object_array
from crossdock_tables._frames.columns.table import canonical
from crossdock_tables._views.arguments import for_each_row, other_index, position_of, table_for
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.pandas_copy import pandas_copy
from crossdock_tables._views.rows import positions
from crossdock_tables._views.view import Added, View


def with_added(draft: ViewDraft, add: Any, resolvers: ResolverContext, builders: BuilderContext) -> ViewDraft:
    if isinstance(add, pd.DataFrame):
        if not add.columns.is_unique:
            raise ArgumentValueError(
                f"add= has several columns named {add.columns[add.columns.duplicated()][0]!r}."
            )
        add = dict(add.items())
    if not isinstance(add, Mapping | None):
        raise ArgumentTypeError(f"add= takes a dict of columns by name, not a {type(add).__name__}.")
    if not add:
        return draft
    view = View(draft.node(), resolvers)
    table = table_for(view, "add=")
    columns: list[int | Added] = list(draft.columns or range(len(table.names)))
    levels = pandas_copy(view, range(0), []).columns.nlevels if view.is_pandas else 1
    for given, value in add.items():
        name, what = _label(given, view, levels), f"add[{given!r}]"
        array = for_each_row(value, view, what)
        try:
            column = _series(array) if view.is_pandas else _chunked(array, view, given)
        except CrossdockError:
            raise
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise ConversionError(f"{what} cannot be a column of a {view.copy_typename}: {error}") from None
        try:
            values = builders(column)
        except ConversionError as error:
            locate(error, f"[{given!r}]")
            raise
        if name in table:
            at = position_of(table, name, "add")
            columns[at] = Added(table.names[at], values)
        else:
            columns.append(Added(name, values))
    return dataclasses.replace(draft, columns=columns)


def _label(name: Any, view: View, levels: int) -> Any:
    if view.is_arrow and not isinstance(name, str):
        raise ArgumentTypeError(f"the columns of an Arrow table are named by text, not by {name!r}.")
    if levels > 1:  # as pandas fills a short label
        name = name if isinstance(name, tuple) else (name, *[""] * (levels - 1))
        if len(name) != levels:
            raise ArgumentValueError(f"the table's column labels have {levels} levels, unlike {name!r}.")
    try:
        inline.encode(name)
    except Unsupported:
        raise ArgumentTypeError(f"a column is named by a plain value, not by {name!r}.") from None
    return canonical(name)


def _series(array: Any) -> Any:
    if isinstance(array, pa.Array | pa.ChunkedArray):
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    if isinstance(array, pd.Series | pd.Index) and not isinstance(array, pd.MultiIndex):
        return pd.Series(array.array, dtype=array.dtype, copy=False)
    if isinstance(array, np.ndarray) and array.ndim > 1:  # a vector for each row
        return pd.Series(object_array(list(np.asanyarray(getattr(array, "A", array)))), dtype=object)
    series = pd.Series(array, copy=False)
    if (
        isinstance(array, list | np.ma.MaskedArray)
        and series.dtype.kind == "f"
        and series.abs().max() >= 2**53
    ):
        items = array if isinstance(array, list) else array.tolist()
        if any(
            isinstance(item, numbers.Integral) for item in items
        ):  # beside a null, pandas would round them
            return pd.Series(object_array(items), dtype=object)
    return series


def _chunked(array: Any, view: View, name: str) -> Any:
    if isinstance(array, pd.Series):
        # Arrow has no index, so a Series is numbered either from 0 or as the rows of the source.
        numberings = (range(len(array)), view.rows)
        if not any(np.array_equal(array.index, positions(rows)) for rows in numberings):
            raise other_index(f"add[{name!r}]")
    if isinstance(array, np.ndarray) and array.ndim > 1:
        nested = exact_column(np.asanyarray(getattr(array, "A", array)).ravel(), name)
        for size in array.shape[:0:-1]:
            nested = pa.FixedSizeListArray.from_arrays(nested, size)
        array = nested
    column = exact_column(array, name)
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
