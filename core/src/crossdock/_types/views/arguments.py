"""Arguments that have a value for each row, in whatever form the caller has them."""

from __future__ import annotations

from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock._errors import ArgumentTypeError, ArgumentValueError, ConversionError, type_name
from crossdock._kernel import active
from crossdock._kernel.resolvers import ResolverContext
from crossdock._types.columns.table import Table
from crossdock._types.views.pandas_copy import pandas_copy
from crossdock._types.views.table import ViewTable
from crossdock._types.views.view import View

_AS_THEY_ARE = (
    np.ndarray,
    list,
    pd.Series,
    pd.Index,
    pd.api.extensions.ExtensionArray,
    pa.Array,
    pa.ChunkedArray,
)


def as_array(value: Any, what: str) -> Any:
    """A list, or an array of numpy, pandas or Arrow."""
    if isinstance(value, tuple | range):
        return list(value)
    found = value
    if not isinstance(value, (*_AS_THEY_ARE, str, bytes, Mapping, Set)) and not callable(value):
        try:
            found = active.convert(value, framework="default")  # a framework's tensor or series, or a Handle
        except ConversionError:
            found = np.asarray(value) if hasattr(value, "__array__") else None
    if not isinstance(found, _AS_THEY_ARE) or getattr(found, "ndim", 1) == 0:
        raise ArgumentTypeError(f"{what} must be a list or an array, not a {type_name(type(value))}.")
    return found


def for_each_row(value: Any, view: View, what: str, resolvers: ResolverContext) -> Any:
    """The same, once it is seen to line up with the rows of `view`."""
    array = as_array(value, what)
    if len(array) != view.shape[0]:
        raise ArgumentValueError(f"{what} has {len(array):,} values for {view.shape[0]:,} rows.")
    if isinstance(array, pd.Series) and view.is_pandas:
        view.check_here(False)
        if not array.index.equals(pandas_copy(view, range(view.shape[0]), [], resolvers).index):
            raise other_index(what)
    return array


def other_index(what: str) -> ArgumentValueError:
    return ArgumentValueError(
        f"{what} is a Series whose index is not that of the rows. Values are matched by position: "
        "reindex it, or pass its .array if it is in the order of the rows."
    )


def table_for(view: View, option: str, resolvers: ResolverContext) -> Table:
    if not (view.is_pandas or view.is_arrow) or len(view.shape) != 2:
        raise ConversionError(f"{option} needs named columns, and a {view.typename} has none.")
    return ViewTable(view, resolvers)


def whole_table_for(view: View, option: str, remedy: str, resolvers: ResolverContext) -> Table:
    if view.is_spread and view.here.kept is not None:
        raise ConversionError(f"{option} reads every row, but other hosts have some partitions. {remedy}")
    return table_for(view, option, resolvers)


def position_of(table: Table, name: Any, option: str) -> int:
    try:
        if name not in table:
            raise table.no_such_column(name, option)
    except TypeError:
        raise ArgumentTypeError(f"{option}= takes names of columns, not a {type_name(type(name))}.") from None
    try:
        return table.position(name)
    except ConversionError:
        raise ConversionError(
            f"{option}= names {name!r}, and several columns have that name. Rename them."
        ) from None
