"""The argument `flatten=`: the lists of one column, end to end, as a tensor that views can choose from.

Lists that lie end to end already are read where they are. Others are joined once, for all processes, when
their items are first gathered.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from crossdock import ConversionError, Node, ResolverContext
from crossdock.extend import build_tensor, checked, once, require, rows_buffer, tensor_node, tensor_part
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import Pieces, Selected, as_objects, is_arrow, select
from crossdock_tables._frames.columns.arrow import is_list
from crossdock_tables._frames.columns.table import canonical, column_of
from crossdock_tables._frames.typenames import FLATTENED
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.rows import narrow
from crossdock_tables._views.sources import ViewTable
from crossdock_tables._views.view import View


def flattened(draft: ViewDraft, name: Any, resolvers: ResolverContext) -> ViewDraft:
    # A rank that only reads the items needs no pandas, which is slow to import.
    from crossdock_tables._views.arguments import position_of, whole_table_for

    view = View(draft.node(), resolvers)
    table = whole_table_for(view, "flatten=", "Flatten each host's own table.")
    at = position_of(table, canonical(name), "flatten")
    one = dataclasses.replace(draft, columns=[(draft.columns or range(len(table.names)))[at]], earlier=None)
    lengths, layouts, is_in_place = [np.zeros(1, np.int64)], set(), _is_run(table.array(at))
    for block in table.slices():
        for chunk, items, is_stored in _chunks(select(block.array(at)), name):
            lengths.append(chunk.value_lengths().fill_null(0).to_numpy())
            layouts |= {(items.dtype, items.shape[1:])} if len(items) else set()
            is_in_place &= is_stored
    if len(tails := {tail for _, tail in layouts}) > 1:
        raise ConversionError(f"flatten= names {name!r}, whose items differ in shape: {sorted(tails)}.")
    dtype = np.result_type(*(dtype for dtype, _ in layouts)) if layouts else np.dtype(np.int64)
    total = sum(int(each.sum()) for each in lengths)
    members = {"base": one.node()}
    if not is_in_place or len(layouts) != 1:
        members["ends"] = build_tensor(narrow(np.concatenate(lengths).cumsum(), total))
    meta = {"shape": [total, *next(iter(tails), ())], "dtype": dtype.name}
    return ViewDraft.over(Node(FLATTENED, meta, members=members), draft.about)


def _is_run(array: Any) -> bool:
    """Whether reading all its rows copies none."""
    if isinstance(array, Selected):
        return isinstance(array.rows, range) and array.rows.step == 1 and _is_run(array.array)
    return all(map(_is_run, array.arrays)) if isinstance(array, Pieces) else is_arrow(array)


def _chunks(lists: Any, name: Any) -> Iterator[tuple[Any, Array, bool]]:
    """Each chunk, its items, and whether those lie in `lists`. A null list is empty."""
    if not is_arrow(lists):
        from crossdock_tables._frames.arrow.exact import exact_column

        rows = [list(row) if getattr(row, "ndim", 1) > 1 else row for row in as_objects(lists)]
        lists = pa.chunked_array(getattr(made := exact_column(rows, name), "chunks", [made]), made.type)
    if pa.types.is_null(lists.type):
        lists = lists.cast(pa.list_(pa.null()))
    if not is_list(lists.type):
        raise ConversionError(f"flatten= names {name!r}, which holds {lists.type}, not lists of numbers.")
    for chunk in lists.chunks:
        items = column_of(pa.chunked_array([chunk.flatten()]))
        if items.kind != "number" or (items.nulls is not None and items.nulls.any()):
            what = "nulls" if items.kind == "number" else lists.type.value_type
            raise ConversionError(f"flatten= names {name!r}, whose lists hold {what}, not only numbers.")
        is_stored = items.stored and not chunk.null_count
        yield chunk, items.values, is_stored


@checked
def resolve_flattened(node: Node, resolvers: ResolverContext) -> Any:
    """An array for `select`. Only a view has such a Node, as its base."""
    table = ViewTable(View(node.members["base"].open(), resolvers))
    if "ends" in node.members:
        return Selected(Scattered(node, table), range(node.meta["shape"][0]))
    pieces = [items for _, items, _ in _chunks(select(table.array(0)), table.names[0]) if len(items)]
    require(pieces and sum(map(len, pieces)) == node.meta["shape"][0], "its lists do not fit its shape")
    return pieces[0] if len(pieces) == 1 else Pieces(pieces)


class Scattered:
    """Items whose lists lie among others. List `n` has those from `ends[n]` up to `ends[n + 1]`."""

    def __init__(self, node: Node, table: ViewTable) -> None:
        self._node, self._table, self._ends = node, table, tensor_part(node, "ends")
        self._dtype, self._shape = np.dtype(node.meta["dtype"]), tuple(node.meta["shape"])
        fits = self._ends.shape == (table.rows + 1,) and self._ends[-1] == self._shape[0]
        require(fits and self._dtype.kind in "biufc", "its lists do not fit its shape")

    def __getitem__(self, rows: slice | Array) -> Array:
        return self._run(rows.start, rows.stop) if isinstance(rows, slice) else select(self.joined, rows)

    def _run(self, start: int, stop: int) -> Array:
        none = np.empty((0, *self._shape[1:]), self._dtype)
        if start >= stop:
            return none
        first, last = (
            self._ends.searchsorted(np.array([start, stop - 1], self._ends.dtype), "right") - 1
        ).tolist()
        lists = select(self._table.array(0), slice(first, last + 1))
        pieces = [items for _, items, _ in _chunks(lists, self._table.names[0]) if len(items)]
        return np.concatenate([none, *pieces], dtype=self._dtype)[start - int(self._ends[first]) :][
            : stop - start
        ]

    @once
    def joined(self) -> Array:
        def build() -> Node:
            row_bytes = self._dtype.itemsize * int(np.prod(self._shape[1:]))
            return tensor_node(self._dtype, self._shape, rows_buffer(self._shape[0], row_bytes, self._run))

        handle = self._node.handle
        items: Array = self._table.view.resolvers.default(
            handle.derived("items", build) if handle else build()
        )
        return items
