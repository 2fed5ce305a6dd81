"""The copy of a view of pandas data. Only the view's own columns are read."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crossdock import Node, ResolverContext
from crossdock.extend import checked, inline
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import by_piece, select
from crossdock_tables._frames.columns.nulls import places_of, with_nulls
from crossdock_tables._frames.pandas.columns import exact_dtype, read_values
from crossdock_tables._frames.pandas.frames import SERIES, frame_of_columns, read_frame
from crossdock_tables._frames.pandas.indexes import read_index
from crossdock_tables._frames.pandas.objects import chosen_objects
from crossdock_tables._frames.partitions.frames import concatenated
from crossdock_tables._frames.partitions.pieces import CONCAT, pieces_of
from crossdock_tables._frames.typenames import GLOBAL_FRAME, ITEMS, VIEWS
from crossdock_tables._views.crossing import to_pandas
from crossdock_tables._views.rows import Rows, indexer, positions, within
from crossdock_tables._views.sources import columns_of
from crossdock_tables._views.view import Added, View
from crossdock_tables._views.window_lists import frame_of_windows, spread

Wanted = Sequence[int] | None  # the positions of some columns, or all


def pandas_copy(view: View, rows: Rows | None = None, wanted: Wanted = None) -> Any:
    """Some or all of the view's rows that are here, as a DataFrame or a Series."""
    rows = range(len(view.here.rows)) if rows is None else rows
    columns: Sequence[int | Added] | None = wanted
    if view.columns is not None:
        columns = view.columns if wanted is None else [view.columns[at] for at in wanted]
    of_base = None if columns is None else [each for each in columns if not isinstance(each, Added)]
    base_rows = within(view.here.rows, rows)
    if view.has_unmatched:
        frame = _with_unmatched(view, positions(base_rows), of_base)
    else:
        frame = _of_base(view, base_rows, of_base)
    if columns is None or of_base is None or len(of_base) == len(columns):
        return frame
    attrs, frame.attrs = frame.attrs, {}  # which pandas would copy into every column
    others = iter(_arrays(frame))
    new = _added(view, [each for each in columns if isinstance(each, Added)], rows)
    arrays = [new[id(each)] if isinstance(each, Added) else next(others) for each in columns]
    added = {at: each.name for at, each in enumerate(columns) if isinstance(each, Added)}
    whole = frame_of_columns(arrays, frame.index, _inserted(frame.columns, added))
    return _finished(whole, attrs, not frame.flags.allows_duplicate_labels)


def _of_base(view: View, rows: Rows, wanted: Wanted) -> Any:
    if view.inner is None:
        return _copy(view.base, rows, wanted, view.resolvers)
    if view.window is not None and view.window.series:
        frame = pandas_copy(view.inner, spread(rows, view.window.size), wanted)
        return frame_of_windows(frame, view.window.size, view.window.series["horizon"])
    return pandas_copy(view.inner, rows, wanted)


def _with_unmatched(view: View, rows: Array, wanted: Wanted) -> Any:
    is_found = rows < view.base_shape[0]
    frame, places = _of_base(view, rows[is_found], wanted), places_of(is_found)
    arrays = [with_nulls(array, places) for array in _arrays(frame)]
    return frame_of_columns(arrays, pd.RangeIndex(len(rows)), frame.columns)


def _arrays(value: Any) -> list[Any]:
    """Of a Series, or of each column of a frame."""
    columns = [value] if value.ndim == 1 else (column for _, column in value.items())
    return [np.asarray(each.array) if isinstance(each.dtype, np.dtype) else each.array for each in columns]


def _added(view: View, columns: list[Added], here: Rows) -> dict[int, Any]:
    """The array of each, by its id. Those of one linked table are copied together."""
    by_member: dict[int, list[Added]] = {}
    for each in columns:
        by_member.setdefault(id(each.values), []).append(each)
    found: dict[int, Any] = {}
    for group in by_member.values():
        values, wanted = view.values_of(group[0]), [each.column or 0 for each in group]
        rows = here if (kept := view.kept_of(values)) is None else within(kept, here)
        if not isinstance(values, View):
            arrays = _arrays(_copy(values, rows, None, view.resolvers)) * len(group)
        elif values.is_pandas and len(values.shape) == 1:
            arrays = _arrays(pandas_copy(values, rows)) * len(group)
        elif values.is_pandas:
            arrays = _arrays(pandas_copy(values, rows, wanted))
        else:
            table = columns_of(values, is_lazy=True)
            arrays = [to_pandas(table.array(at), indexer(rows)) for at in wanted]
        found |= zip(map(id, group), arrays, strict=True)
    return found


def _inserted(labels: Any, names: dict[int, Any]) -> Any:
    """pandas chooses the dtype. Text is then joined at once, as each insert would slow all later ones."""
    first, *rest = names.items()
    labels = labels.insert(*first)
    if isinstance(labels.dtype, pd.StringDtype) and all(isinstance(name, str) for _, name in rest):
        listed = labels.tolist()
        for at, name in rest:
            listed.insert(at, name)
        return pd.Index(listed, labels.dtype, name=labels.name)
    for at, name in rest:
        labels = labels.insert(at, name)
    return labels


@checked
def _copy(node: Node, rows: Rows, wanted: Wanted, resolvers: ResolverContext) -> Any:
    if node.typename in (GLOBAL_FRAME, CONCAT):
        return _of_partitions(node, rows, wanted, resolvers)
    if node.typename in VIEWS:  # a piece of a concat
        return pandas_copy(View(node, resolvers), rows, wanted)
    chosen = indexer(rows)
    index = read_index(node, "index", resolvers)
    if isinstance(index, pd.RangeIndex) and not isinstance(chosen, slice):
        # Before pandas 2.1, `take` first makes every label.
        index = pd.Index(index.start + chosen * index.step, name=index.name)
    else:
        index = index[chosen] if isinstance(chosen, slice) else index.take(chosen)
    read = functools.partial(_values, node, chosen, resolvers)
    if node.typename == SERIES:
        values = read("values")
        value = pd.Series(values, index, exact_dtype(values), inline.decode(node.meta["name"]), copy=False)
    else:
        labels = read_index(node, "columns", resolvers)
        labels = labels if wanted is None else labels.take(list(wanted))
        value = read_frame(node, chosen, wanted, index, labels, read)
    attrs = resolvers.default(node.members["attrs"]) if "attrs" in node.members else {}
    return _finished(value, attrs, node.meta["unique_labels"])


def _finished(value: Any, attrs: dict[Any, Any], unique_labels: bool) -> Any:
    value.attrs = attrs
    if unique_labels and value.index.is_unique:
        value.flags.allows_duplicate_labels = False
    return value


def _values(node: Node, rows: Any, resolvers: ResolverContext, name: str) -> Any:
    items = node.members[name].open().members.get("items")
    if isinstance(items, Node) and items.typename == ITEMS:
        return chosen_objects(items, rows, resolvers)
    values = read_values(node, name, resolvers)
    if isinstance(values, pd.arrays.ArrowExtensionArray) and not isinstance(rows, slice):
        return values.dtype.__from_arrow__(select(values.__arrow_array__(), rows))
    return values[rows]


def _of_partitions(node: Node, rows: Rows, wanted: Wanted, resolvers: ResolverContext) -> Any:
    members, starts = pieces_of(node)
    runs, back = by_piece(starts, positions(rows))
    taken = {at: _copy(members[at].open(), run, wanted, resolvers) for at, run in runs}
    first = next(iter(taken.values()))
    dtypes = [first.index.dtype, *(first.dtypes if first.ndim == 2 else [first.dtype])]
    if any(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):  # the others declare some too
        for at in set(range(len(members))) - taken.keys():
            taken[at] = _copy(members[at].open(), range(0), wanted, resolvers)
    whole = concatenated([taken[at] for at in sorted(taken)])
    return whole if back is None else whole.take(back)
