"""The argument `add=`, as columns of the source's kind."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crossdock import (
    ArgumentTypeError,
    ArgumentValueError,
    BuilderContext,
    ConversionError,
    CrossdockError,
    Handle,
    Node,
    ObjectID,
    ResolverContext,
)
from crossdock.extend import Unsupported, inline, locate, offered
from crossdock_tables._frames.arrow.exact import exact_column
from crossdock_tables._frames.basics import object_array
from crossdock_tables._frames.columns.arrays import select
from crossdock_tables._frames.columns.table import Table, canonical
from crossdock_tables._frames.pandas.columns import exact_dtype
from crossdock_tables._frames.typenames import GLOBAL_TENSOR, TENSOR, VIEWS
from crossdock_tables._views.arguments import (
    for_each_row,
    other_index,
    position_of,
    table_for,
    whole_table_for,
)
from crossdock_tables._views.crossing import as_arrow, chunked, to_arrow, to_pandas
from crossdock_tables._views.drafts import ViewDraft, about_source
from crossdock_tables._views.expressions import computed
from crossdock_tables._views.pandas_copy import pandas_copy
from crossdock_tables._views.rows import positions
from crossdock_tables._views.sources import columns_of
from crossdock_tables._views.tensors import arrays_of
from crossdock_tables._views.view import Added, View, shape_of

if TYPE_CHECKING:
    from crossdock import Store


def with_added(draft: ViewDraft, add: Any, resolvers: ResolverContext, builders: BuilderContext) -> ViewDraft:
    if isinstance(add, pd.DataFrame):
        if not add.columns.is_unique:
            raise ArgumentValueError(
                f"add= has several columns named {add.columns[add.columns.duplicated()][0]!r}."
            )
        add = dict(add.items())
    if not isinstance(add, Mapping | Handle | str | None):
        raise ArgumentTypeError(
            f"add= takes a dict of columns by name, or a stored table, not a {type(add).__name__}."
        )
    if add is None or (isinstance(add, Mapping) and not add):
        return draft
    view = View(draft.node(), resolvers)
    table = table_for(view, "add=")
    if isinstance(add, Mapping):
        added = [_column(name, value, view, builders) for name, value in add.items()]
    else:
        other = _linked(add, view, "add=")
        theirs = table_for(other, "add=")
        names = [name for name in theirs.names if not is_saved_index(name)]
        added = linked_columns(view, other, {name: position_of(theirs, name, "add") for name in names})
    return appended(draft, view, table, added)


def is_saved_index(name: Any) -> bool:
    """Whether Arrow has made this column of a pandas index with no name."""
    return isinstance(name, str) and name.startswith("__index_level_")


def appended(
    draft: ViewDraft,
    view: View,
    table: Table,
    added: list[Added],
    clash: Callable[[Any], Exception] | None = None,
) -> ViewDraft:
    """`view` and `table` are those of `draft`. A name that it has is a `clash`, or else replaces a column."""
    columns: list[int | Added] = list(draft.columns or range(len(table.names)))
    levels = 1
    if view.is_pandas and all(isinstance(name, tuple) for name in table.names):
        levels = pandas_copy(view, range(0), []).columns.nlevels
    for each in added:
        name = _label(each.name, view, levels)
        if name in table and clash is not None:
            raise clash(name)
        if name in table:
            at = position_of(table, name, "add")
            columns[at] = each._replace(name=table.names[at])
        else:
            columns.append(each._replace(name=name))
    return dataclasses.replace(draft, columns=columns)


def linked_columns(view: View, other: View, positions: Mapping[Any, int]) -> list[Added]:
    """Those of `other` under these names. What Arrow cannot take is refused now, and not by each get."""
    if view.is_arrow and other.is_pandas:
        table = columns_of(other, is_lazy=True)
        for name, at in positions.items():
            to_arrow(table.array(at), name, slice(0, 0))
    return [Added(name, other.node, at) for name, at in positions.items()]


def _linked(source: Handle | str, view: View, what: str) -> View:
    """All of a stored object that has a row for each of `view`."""
    assert view.resolvers.store is not None
    other = View(ViewDraft.over(stored_source(view.resolvers.store, source), {}).node(), view.resolvers)
    if other.shape[0] != view.shape[0]:
        raise ArgumentValueError(
            f"{what} has {other.shape[0]:,} rows for {view.shape[0]:,}. To match rows by a key, use join()."
        )
    other.check_here(False)
    if view.is_pandas and other.is_pandas and not view.is_spread:
        ours, theirs = (pandas_copy(each, wanted=[]).index for each in (view, other))
        # Rows that are only numbered, from 0 in each partition or throughout, say nothing of their order.
        is_numbered = theirs.dtype.kind == "i" and ((theirs == 0) | (np.diff(theirs, prepend=-1) == 1)).all()
        if not is_numbered and not ours.equals(theirs):
            raise ArgumentValueError(
                f"{what} is a table whose index is not that of the rows. Values are matched by position. To "
                "match them by a key, use join()."
            )
    return other


def stored_source(store: Store, source: Handle | str) -> Node:
    """The Node that can be linked. What lies in another store, or is only offered, is stored here first."""
    node = offered(store.handle(source).open())
    if node.handle is None or node.handle.store_path != store.path:
        node = store.stage(node).open()
    about_source(node, None)
    return node


def _column(name: Any, value: Any, view: View, builders: BuilderContext) -> Added:
    what = f"add[{name!r}]"
    if isinstance(value, ObjectID) and view.resolvers.store is not None:
        value = view.resolvers.store.handle(value)
    if isinstance(value, Handle) and _are_vectors(value):
        return Added(name, _linked(value, view, what).node, 0)
    if isinstance(value, pc.Expression):
        table = whole_table_for(view, f"an expression in {what}", "Pass an array.")
        array = computed(value, table, what)
        if view.is_pandas:
            array = pd.Series(values := to_pandas(array), dtype=exact_dtype(values), copy=False)
    else:
        array = for_each_row(value, view, what)
    try:
        column = _series(array) if view.is_pandas else _chunked(array, view, name)
    except CrossdockError:
        raise
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise ConversionError(f"{what} cannot be a column of a {view.copy_typename}: {error}") from None
    try:
        return Added(name, builders(column))
    except ConversionError as error:
        locate(error, f"[{name!r}]")
        raise


def _are_vectors(handle: Handle) -> bool:
    """Whether it is a tensor of numbers with two or more dimensions, all in this store."""
    node = handle.open()
    if node.typename not in (TENSOR, GLOBAL_TENSOR, *VIEWS) or len(shape_of(node) or ()) < 2:
        return False
    whole = View(ViewDraft.over(node, {}).node())
    if whole.copy_typename != TENSOR or whole.is_spread:
        return False
    return bool(select(arrays_of(whole), slice(0, 0)).dtype.kind in "biuf")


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
    is_vectors = isinstance(array, np.ndarray) and array.ndim > 1
    return as_arrow(array, name) if is_vectors else chunked(exact_column(array, name))
