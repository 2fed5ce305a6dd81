"""A view whose source has partitions on other hosts. The rows are chosen where each partition lies."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import dask.array as da
import dask.config
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.array.overlap import sliding_window_view
from dask.dataframe.dispatch import concat, make_meta
from dask.delayed import delayed

import crossdock as cd
from crossdock.extend import inline
from crossdock_dask import _frames
from crossdock_dask._sources import Source
from crossdock_dask._view_nodes import VIEWS, rows_of, source_of


def resolve(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    source = source_of(node)
    holder = Source(node, resolvers, None)
    if source.typename == "crossdock::GlobalTensor":
        array = _array(node, resolvers)
        holder.hold_for(array.dask.layers[array.name])
        return array
    is_arrow = source.meta["of"] in _frames.ARROW
    parts, lengths, meta = _frame(node, resolvers, is_arrow)
    if is_arrow:
        starts = np.cumsum([0, *lengths]).tolist()
        parts = [delayed(_numbered)(part, start) for part, start in zip(parts, starts, strict=False)]
    with dask.config.set({"dataframe.convert-string": False}):  # or every object would become its text
        frame = dd.from_delayed(parts, meta, verify_meta=False)
    holder.hold_for(frame.expr)
    return frame


def _array(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    if node.typename not in VIEWS:
        return resolvers(node)
    array, rows = _array(node.members["base"].open(), resolvers), rows_of(node, resolvers.default)
    if "window" in node.meta:
        size, step = node.meta["window"]
        windows = sliding_window_view(array, size, axis=0, automatic_rechunk=False)
        array = da.moveaxis(windows, -1, 1)[::step]
    if isinstance(rows, range):
        return array[rows.start : rows.stop if rows.stop >= 0 else None : rows.step]
    return array[rows]


def _frame(node: cd.Node, resolvers: cd.ResolverContext, is_arrow: bool) -> tuple[list[Any], list[int], Any]:
    """The delayed partitions, their lengths, and their meta."""
    if node.typename not in VIEWS:
        whole, lengths = resolvers(node), np.diff(cd.Partitions(node).offsets[0]).tolist()
        return whole.to_delayed(optimize_graph=False), lengths, make_meta(whole)
    parts, lengths, meta = _frame(node.members["base"].open(), resolvers, is_arrow)
    rows, offsets = rows_of(node, resolvers.default), np.cumsum([0, *lengths])
    rows = np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
    owners = offsets.searchsorted(rows, "right") - 1
    edges = [0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(rows)]
    if len(edges) > 2 * len(parts) + 1:  # the rows are shuffled, so each new partition draws on several
        edges = [*range(0, len(rows), max(lengths)), len(rows)]
    kept, added = _columns(node, resolvers, is_arrow)
    none = _taken(meta, [], kept)

    def partition(start: int, stop: int) -> Any:
        own = [(at, name, run(start, stop)) for at, name, (_, run) in added]
        return delayed(_joined)(*_chosen(parts, offsets, rows[start:stop], kept, none), own)

    meta = _joined([none], None, [(at, name, empty) for at, name, (empty, _) in added])
    return list(itertools.starmap(partition, itertools.pairwise(edges))), np.diff(edges).tolist(), meta


def _chosen(
    parts: list[Any], offsets: Any, rows: Any, columns: list[int] | None, none: Any
) -> tuple[list[Any], Any]:
    """These rows from each partition that has some, and the order into which they are then put."""
    owners = offsets.searchsorted(rows, "right") - 1
    order, pieces = owners.argsort(kind="stable"), []
    for run in filter(len, np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)):
        at = owners[run[0]]
        chosen = (rows[run] - offsets[at]).astype(np.min_scalar_type(offsets[at + 1] - offsets[at]))
        pieces.append(delayed(_taken)(parts[at], _sent(chosen), columns))
    return pieces or [_sent(none)], _sent(order.argsort()) if len(pieces) > 1 else None


class _Column(NamedTuple):
    empty: Any
    run: Callable[[int, int], Any]  # gives the delayed Series from one row up to another


def _columns(
    node: cd.Node, resolvers: cd.ResolverContext, is_arrow: bool
) -> tuple[list[int] | None, list[tuple[int, Any, _Column]]]:
    """Those of its base that it keeps, and the position, name and values of each that it adds."""
    kept: list[int] = []
    added: list[tuple[int, Any, _Column]] = []
    entries = node.meta.get("columns", ())
    own = [entry for entry in entries if isinstance(entry, dict)]
    members = {name: node.members[name].open() for name in {entry["member"] for entry in own}}
    spread = {name: _frame(each, resolvers, True) for name, each in members.items() if _is_spread(each)}
    here = iter(_added(node, [each for each in own if each["member"] not in spread], resolvers, is_arrow))
    for entry in entries:
        if isinstance(entry, list):
            kept += range(*entry)
            continue
        if (name := entry["member"]) in spread:
            column = _of_hosts(members[name], spread[name], entry["column"], resolvers, is_arrow)
        else:
            column = _of_client(next(here))
        added.append((len(kept) + len(added), inline.decode(entry["name"]), column))
    return kept if "columns" in node.meta else None, added


def _is_spread(node: cd.Node) -> bool:
    source = source_of(node)
    return source.typename == "crossdock::GlobalDataFrame" and bool(cd.Partitions(source).missing)


def _of_client(values: Any) -> _Column:
    return _Column(values.iloc[:0].copy(), lambda start, stop: _sent(values.iloc[start:stop].copy()))


def _of_hosts(
    view: cd.Node, frame: tuple[list[Any], list[int], Any], at: int, resolvers: Any, is_arrow: bool
) -> _Column:
    """A column of the Arrow table that a `map` has left beside the source's partitions."""
    parts, lengths, meta = frame
    offsets, none = np.cumsum([0, *lengths]), _taken(meta, [], [at])
    dtype = none.dtypes.iloc[0]
    if not is_arrow and isinstance(dtype, pd.ArrowDtype):  # as pandas gets it in one store
        if dtype.kind in "iub":
            has_nulls = resolvers(source_of(view))[none.columns[0]].isna().any().compute()
            dtype = pd.array(np.empty(0, dtype.numpy_dtype)).dtype if has_nulls else dtype.numpy_dtype
        elif dtype.kind in "fmU" or pa.types.is_timestamp(dtype.pyarrow_dtype):
            dtype = pa.array([], dtype.pyarrow_dtype).to_pandas().dtype

    def run(start: int, stop: int) -> Any:
        return delayed(_series)(*_chosen(parts, offsets, np.arange(start, stop), [at], none), dtype)

    return _Column(_series([none], None, dtype), run)


def _series(pieces: list[Any], order: Any, dtype: Any) -> Any:
    column = _joined(pieces, order, []).iloc[:, 0]
    return (
        column.astype(dtype) if dtype.kind in "iub" or column.dtype == dtype else pa.array(column).to_pandas()
    )


def _added(node: cd.Node, entries: list[Any], resolvers: cd.ResolverContext, is_arrow: bool) -> list[Any]:
    """Their values, read through a view that has only them, of a table that is here."""
    rows = node.meta["shape"][0]
    base = pa.table({"": pa.nulls(rows)}) if is_arrow else pd.DataFrame(index=pd.RangeIndex(rows))
    columns = [entry | {"name": str(at)} for at, entry in enumerate(entries)]
    meta = {"shape": [rows, len(entries)], "range": [0, 1], "columns": columns}
    members = node.members | {"base": cd.default_builder_context(base)}
    table = resolvers.default(cd.Node(node.typename, meta, members=members))
    return [column for _, column in (_frames.from_arrow(table, 0) if is_arrow else table).items()]


def _sent(value: Any) -> Any:
    """As it is: Dask would hash it, and look for collections inside."""
    return delayed(value, name=f"crossdock-value-{uuid.uuid4().hex}", traverse=False)


def _taken(frame: Any, rows: Any, columns: list[int] | None) -> Any:
    return (frame if columns is None else frame.iloc[:, columns]).take(np.asarray(rows, np.intp))


def _joined(pieces: list[Any], order: Any, added: list[tuple[int, Any, Any]]) -> Any:
    frame = pieces[0].copy(deep=False) if order is None else concat(pieces).take(order)
    for at, name, values in added:
        frame.insert(at, name, pd.Series(values.array, frame.index, values.dtype), allow_duplicates=True)
    return frame


def _numbered(frame: Any, first: int) -> Any:
    return frame.set_axis(pd.RangeIndex(first, first + len(frame)))
