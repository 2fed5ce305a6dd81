"""From the arguments of `view` to its Node."""

from __future__ import annotations

import dataclasses
import numbers
import operator
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock._errors import (
    ArgumentTypeError,
    ArgumentValueError,
    ConversionError,
    CrossdockError,
    Unsupported,
    locate,
    shortlist,
    type_name,
)
from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.columns.table import canonical
from crossdock._types.datasets import DATASET
from crossdock._types.numpy.arrays import object_array
from crossdock._types.numpy.tensors import TENSOR
from crossdock._types.python import inline
from crossdock._types.shapes import shape_of
from crossdock._types.typenames import GLOBAL_TENSOR, VIEW
from crossdock._types.views.arguments import for_each_row, other_index, position_of, table_for
from crossdock._types.views.choosing import choose
from crossdock._types.views.drafts import ViewDraft
from crossdock._types.views.pandas_copy import pandas_copy
from crossdock._types.views.rows import positions, same
from crossdock._types.views.view import Added, View, Window

_TENSORS = (TENSOR, "crossdock::MaskedTensor", GLOBAL_TENSOR)


def about(source: Node, name: str | None) -> dict[str, Any]:
    """The meta that a view of `source` starts with. It raises unless that can be viewed."""
    if source.typename == VIEW:
        return {key: source.meta[key] for key in ("of", "source", "name", "part") if key in source.meta}
    shape = shape_of(source)
    if not shape or (source.typename == "crossdock::SparseMatrix" and len(shape) != 2):
        remedy = "Read it to its end, and put or assemble its chunks." if "Stream" in source.typename else ""
        raise ConversionError(
            f"a {source.typename}{'' if shape is None else f' of shape {shape}'} has no rows to choose from. "
            f"A source is a table, a tensor, a sparse matrix or a dataset. {remedy}".rstrip()
        )
    if source.typename == DATASET and (others := source.members.keys() - {"fields"}):
        raise ConversionError(
            f"this dataset also holds what only {shortlist(others)} can choose rows of. Make the view of the "
            "table that it was made of, or of its arrays."
        )
    assert source.handle is not None
    return {"of": source.typename, "source": source.handle.id} | ({} if name is None else {"name": name})


def with_rows(draft: ViewDraft, rows: Any, resolvers: ResolverContext) -> ViewDraft:
    return draft if rows is None else draft.taking(choose(rows, View(draft.node()), resolvers))


def with_added(draft: ViewDraft, add: Any, resolvers: ResolverContext, builders: BuilderContext) -> ViewDraft:
    if isinstance(add, pd.DataFrame):
        add = dict(add.items())
    if not isinstance(add, Mapping | None):
        raise ArgumentTypeError(f"add= takes a dict of columns by name, not a {type_name(type(add))}.")
    if not add:
        return draft
    view = View(draft.node())
    table = table_for(view, "add=", resolvers)
    columns: list[int | Added] = list(draft.columns or range(len(table.names)))
    levels = pandas_copy(view, range(0), [], resolvers).columns.nlevels if view.is_pandas else 1
    for given, value in add.items():
        name, what = _label(given, view, levels), f"add[{given!r}]"
        array = for_each_row(value, view, what, resolvers)
        try:
            values = builders(_series(array) if view.is_pandas else _chunked(array, view, what))
        except CrossdockError as error:
            locate(error, f"[{given!r}]" * isinstance(error, ConversionError))
            raise
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise ConversionError(f"{what} cannot be a column of a {view.copy_typename}: {error}") from None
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


def _chunked(array: Any, view: View, what: str) -> Any:
    if isinstance(array, pd.Series):
        # Arrow has no index, so a Series is numbered either from 0 or as the rows of the source.
        numberings = (range(len(array)), view.rows)
        if not any(np.array_equal(array.index, positions(rows)) for rows in numberings):
            raise other_index(what)
    if isinstance(array, np.ndarray) and array.ndim > 1:
        nested = pa.array(np.asanyarray(getattr(array, "A", array)).ravel())
        for size in array.shape[:0:-1]:
            nested = pa.FixedSizeListArray.from_arrays(nested, size)
        array = nested
    column = array if isinstance(array, pa.Array | pa.ChunkedArray) else pa.array(array)
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def with_columns(draft: ViewDraft, names: Any, resolvers: ResolverContext) -> ViewDraft:
    if names is None:
        return draft
    table = table_for(View(draft.node()), "columns=", resolvers)
    if isinstance(names, Set):
        raise ArgumentTypeError("columns= takes a list of names. A set has no order.")
    is_one = isinstance(names, str | bytes) or not isinstance(names, Iterable)
    names = [names] if is_one or (isinstance(names, tuple) and names in table.names) else list(names)
    chosen = [position_of(table, canonical(name), "columns") for name in names]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ArgumentValueError(f"columns= takes one or more names, each once, not {shortlist(names)}.")
    columns = draft.columns or range(len(table.names))
    return dataclasses.replace(draft, columns=[columns[at] for at in chosen])


def with_windows(draft: ViewDraft, size: Any, step: Any) -> ViewDraft:
    if size is None:
        if step is not None:
            raise ArgumentValueError(
                "step= needs window=. For every nth row, pass rows=slice(None, None, n)."
            )
        return draft
    window = Window(whole_number(size, "window", 1), whole_number(size if step is None else step, "step", 1))
    if draft.about["of"] not in _TENSORS:
        raise ConversionError(f"window= needs a tensor, not a {draft.about['of']}.")
    if window.size > len(draft.rows):
        raise ArgumentValueError(f"window={window.size:,} is longer than the {len(draft.rows):,} rows.")
    rows = range(window.count(len(draft.rows)))
    if draft.window or not same(draft.rows, range(draft.base_shape[0])):
        draft = ViewDraft.over(draft.node(), draft.about)
    return dataclasses.replace(draft, rows=rows, window=window, stored_rows=None)


def whole_number(value: Any, option: str, least: int) -> int:
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise ArgumentTypeError(f"{option}= takes a whole number, not {value!r:.80}.")
    if not least <= (number := operator.index(value)) < 2**64:
        raise ArgumentValueError(f"{option}= takes a number from {least} up, and under 2**64, not {value!r}.")
    return number
