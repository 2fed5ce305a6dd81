"""Columns of lists that differ in length, which `pad=` fills as their rows are taken."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crossdock import ConversionError
from crossdock.extend import once
from crossdock_tables._codings.locating import Located, flattened
from crossdock_tables._codings.numbers import Target, fitted, refuse_infinity
from crossdock_tables._frames.basics import Array, DType
from crossdock_tables._frames.columns.arrays import Pieces, Selected, as_objects, composed, is_arrow, select
from crossdock_tables._frames.columns.column import Column
from crossdock_tables._frames.columns.strewn import MOST_BYTES, Strewn
from crossdock_tables._frames.columns.table import Table, column_of


class Padded(Located):
    """Arrow lists, filled to the longest that is taken, or cut and filled to the `length` of the `steps`."""

    def __init__(self, array: Any, name: Any, dtype: DType, fill: float, steps: Mapping[str, Any]) -> None:
        super().__init__(array)
        self._name, self._dtype, self._fill, self._length = name, dtype, fill, steps.get("length")
        self._multiple, self._is_left = steps.get("pad_multiple", 1), steps.get("pad_side") == "left"

    def _width(self, longest: int) -> int:
        return int(self._length or longest + -longest % self._multiple)

    def lengths(self) -> Array:
        """Of all rows, as far as they are not cut."""
        lengths = _lengths(self.array)
        return lengths if self._length is None else np.minimum(lengths, self._length)

    @once
    def _lists(self) -> _Lists | None:
        """If all are plain lists of plain numbers."""
        pieces, rows_of = flattened(self.array)
        chunks = [chunk for chunk in pieces if not _is_plain_lists(chunk) or len(chunk)]
        if not all(map(_is_plain_lists, chunks)) or len({chunk.type for chunk in chunks}) != 1:
            return None
        return _Lists(chunks, rows_of) if any(len(chunk.values) for chunk in chunks) else None

    def locate(self, rows: Array) -> Callable[[slice], Array]:
        """Each row is copied as a run of the batch's width from one end of its list, and then filled."""
        if (lists := self._lists) is None:
            return lambda span: self._made(select(self.array, rows[span]))
        firsts, places, lengths, before, after = lists.find(rows)
        lengths = lengths if self._length is None else np.minimum(lengths, self._length)
        room = np.where(lengths, before + lengths if self._is_left else after, 0)

        def batch(span: slice) -> Array:
            width = self._width(int((own := lengths[span]).max(initial=0)))
            if not 0 < width * lists.itemsize <= MOST_BYTES:
                return self._row_by_row(lists, firsts[span], own, width)
            starts = places[span] + (own - width) * lists.step if self._is_left else places[span]
            if room[span].min(initial=width) >= width:
                return self._filled(lists.items.read_runs(starts, width), own)
            fits, padded = room[span] >= width, np.empty((len(own), width), self._dtype)
            if fits.any():
                padded[fits] = self._filled(lists.items.read_runs(starts[fits], width), own[fits])
            padded[~fits] = self._row_by_row(lists, firsts[span][~fits], own[~fits], width)
            return padded

        return batch

    def _filled(self, runs: Array, lengths: Array) -> Array:
        # Row n of these is False n times. Copying rows is quicker than comparing each place with a length.
        width = runs.shape[1]
        masks = np.ndarray((width + 1, width), bool, b"\0" * width + b"\1" * width, width, (-1, 1))
        is_fill = masks[lengths, ::-1] if self._is_left else masks[lengths]
        if runs.dtype != self._dtype:  # in which the numbers of other lists may not fit
            runs = np.where(is_fill, 0, runs).astype(self._dtype)
        np.copyto(runs, self._fill, "unsafe", is_fill)
        return runs

    def _row_by_row(self, lists: _Lists, firsts: Array, lengths: Array, width: int) -> Array:
        padded = np.full((len(lengths), width), self._fill, self._dtype)
        for row, first, length in zip(padded, firsts.tolist(), lengths.tolist(), strict=True):
            row[slice(width - length, width) if self._is_left else slice(length)] = lists.run(first, length)
        return padded

    def _made(self, chosen: Any) -> Array:
        lengths, items = _lengths(chosen), items_of(chosen, self._name)
        width = self._width(longest := int(lengths.max(initial=0)))
        if longest > width:
            items = items[np.arange(len(items)) - np.repeat(lengths.cumsum() - lengths, lengths) < width]
        padded = np.full((len(lengths), width, *items.shape[1:]), self._fill, self._dtype)
        padded[np.arange(width)[:: -1 if self._is_left else 1] < lengths[:, None]] = items
        return padded

    def joiner(self) -> Callable[[Sequence[Array]], Array]:
        return functools.partial(_joined_and_padded, self._fill, self._is_left)


class _Lists:
    """Where the lists of some chunks lie among the items of all, which are numbered end to end."""

    def __init__(self, chunks: list[Any], rows_of: Callable[[Array], Array] | None) -> None:
        from crossdock_tables._frames.columns.arrow import numbers_in

        self._rows_of = rows_of
        self._pairs = [sliding_window_view(chunk.offsets.to_numpy(), 2) for chunk in chunks]
        self._bounds = Strewn([self._pairs])
        self._values = [numbers_in(chunk.values) for chunk in chunks]
        self._starts, self.itemsize = Pieces(self._values).starts, self._values[0].itemsize
        self.items = Strewn([self._values])
        self.step = self.itemsize // self.items.unit

    def find(self, rows: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Of each list: its first item, that one's place, its length, and its chunk's items either side."""
        rows = rows if self._rows_of is None else self._rows_of(rows)
        if len(self._pairs) == 1:  # for a loader that takes one batch at a time, each call counts
            before, stops = self._pairs[0][rows].T
            return before, before, stops - before, before, len(self._values[0]) - before
        before, stops = self._bounds.read(self._bounds.locate(rows)[:, 0]).T
        chunks = self._bounds.pieces_of(rows)
        firsts = self._starts.take(chunks) + before
        # An empty list at the end of a chunk has no place of its own.
        places = self.items.locate(np.minimum(firsts, self._starts[-1] - 1))[:, 0]
        return firsts, places, stops - before, before, self._starts[1:].take(chunks) - firsts

    def run(self, first: int, length: int) -> Array:
        chunk = self._starts[:-1].searchsorted(first, "right") - 1
        return self._values[chunk][first - self._starts[chunk] :][:length]


def _lengths(lists: Any) -> Array:
    """It reads no item. A null counts as empty."""
    import pyarrow.compute as pc

    if isinstance(lists, Selected):
        return _lengths(lists.array)[composed(lists.rows, slice(None))]
    if isinstance(lists, Pieces):
        return np.concatenate(list(map(_lengths, lists.arrays)))
    counts = pc.list_value_length(select(lists))
    lengths: Array = (counts.fill_null(0) if counts.null_count else counts).to_numpy()
    return lengths


def _is_plain_lists(chunk: Any) -> bool:
    import pyarrow as pa

    if not isinstance(chunk, pa.ListArray | pa.LargeListArray) or chunk.null_count:
        return False
    return bool(pa.types.is_integer(chunk.type.value_type) or pa.types.is_floating(chunk.type.value_type))


def _joined_and_padded(fill: float, is_left: bool, pieces: Sequence[Array]) -> Array:
    shape = sum(map(len, pieces)), *max(piece.shape[1:] for piece in pieces)
    padded, start = np.full(shape, fill, pieces[0].dtype), 0
    for piece in pieces:
        left = shape[1] - piece.shape[1] if is_left else 0
        padded[start : (start := start + len(piece)), left : left + piece.shape[1]] = piece
    return padded


def lists_in(block: Table, name: Any) -> Any:
    """A column of lists, as a ChunkedArray."""
    import pyarrow as pa

    from crossdock_tables._frames.columns.arrow import is_list

    chosen = select(block.array(block.position(name)))
    try:
        if not is_arrow(chosen):
            rows = [list(row) if getattr(row, "ndim", 1) > 1 else row for row in as_objects(chosen)]
            chosen = pa.chunked_array([pa.array(rows)])
        if pa.types.is_null(chosen.type):
            chosen = chosen.cast(pa.list_(pa.null()))
    except (pa.ArrowException, OverflowError) as error:
        raise ConversionError(f"column {name!r} is padded, but holds no lists of numbers: {error}") from None
    if not is_list(chosen.type):
        raise ConversionError(f"column {name!r} is padded, but holds {chosen.type}, not lists of numbers.")
    return chosen


def items_of(lists: Any, name: Any) -> Array:
    """The numbers of all lists, end to end."""
    import pyarrow.compute as pc

    column = column_of(pc.list_flatten(lists))
    if column.kind != "number" or (column.nulls is not None and column.nulls.any()):
        what = "nulls" if column.kind == "number" else lists.type.value_type
        raise ConversionError(f"column {name!r} is padded, but its lists hold {what}, not only numbers.")
    items: Array = column.values
    return items


def fitted_lists(block: Table, target: Target, *, finite: bool = False) -> Any:
    """A column as Arrow lists that are safe to cast to the target's dtype. A null counts as empty."""
    lists = lists_in(block, target.name)
    if lists.null_count:
        target.fill(lists.is_null().to_numpy())
    items = Column("number", items_of(lists, target.name))
    if finite:
        refuse_infinity(items, target, in_rows=False)
    fitted(items, dataclasses.replace(target, missing="nan"))
    return lists
