"""Columns of lists that differ in length, which `pad=` fills as their rows are taken."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from crossdock import ConversionError
from crossdock.extend import once
from crossdock_tables._codings.fields import Field
from crossdock_tables._codings.numbers import Target, fitted, refuse_infinity
from crossdock_tables._frames.basics import Array, DType
from crossdock_tables._frames.columns.arrays import Pieces, Selected, as_objects, composed, is_arrow, select
from crossdock_tables._frames.columns.column import Column
from crossdock_tables._frames.columns.table import Table, column_of


class Padded(Field):
    """Arrow lists, filled to the longest that is taken, or cut and filled to the `length` of the `steps`."""

    def __init__(self, array: Any, name: Any, dtype: DType, fill: float, steps: Any) -> None:
        super().__init__(array)
        steps = steps if isinstance(steps, dict) else {"length": steps}
        self._name, self._dtype, self._fill, self._length = name, dtype, fill, steps.get("length")
        self._multiple, self._is_left = steps.get("pad_multiple", 1), steps.get("pad_side") == "left"

    def _width(self, longest: int) -> int:
        return self._length or longest + -longest % self._multiple

    def _filled(self, items: Array, lengths: Array, width: int) -> Array:
        """`items` are those of all lists, which have been cut to the width, end to end."""
        padded = np.full((len(lengths), width, *items.shape[1:]), self._fill, self._dtype)
        places = np.arange(width)[::-1] if self._is_left else np.arange(width)
        padded[places < lengths[:, None]] = items
        return padded

    def lengths(self) -> Array:
        """Of all rows, as far as they are not cut."""
        lengths = _lengths(self.array)
        return lengths if self._length is None else np.minimum(lengths, self._length)

    @once
    def _chunks(self) -> tuple[Array, list[tuple[memoryview, Array]]] | None:
        """Where each chunk starts, and its offsets and numbers, if all are plain lists of plain numbers."""
        array = self.array
        while isinstance(array, Selected):
            array = array.array
        parts = array.arrays if isinstance(array, Pieces) else [array]
        chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part]) if len(chunk)]
        if not all(_is_plain_lists(chunk) for chunk in chunks):
            return None
        from crossdock_tables._frames.columns.arrow import numbers_in

        buffers = [(each.offsets.to_numpy().data, numbers_in(each.values)) for each in chunks]
        return Pieces(chunks).starts, buffers

    def __getitem__(self, rows: slice | Array) -> Array:
        """Slicing row by row is quicker than Arrow's calls, however many chunks a batch comes from."""
        if isinstance(rows, slice) or self._chunks is None:
            return super().__getitem__(rows)
        (starts, buffers), array, lists = self._chunks, self.array, []
        while isinstance(array, Selected):
            array, rows = array.array, np.asarray(composed(array.rows, rows))
        if len(buffers) == 1 and (padded := self._from_windows(*buffers[0], rows)) is not None:
            return padded
        chunks = starts.searchsorted(rows, "right") - 1
        for chunk, row in zip(chunks.tolist(), (rows.astype(np.intp) - starts[chunks]).tolist(), strict=True):
            offsets, items = buffers[chunk]
            lists.append(items[offsets[row] : offsets[row + 1]])
        width = self._width(max(map(len, lists), default=0))
        lists = [items[:width] for items in lists] if self._length else lists
        items = np.concatenate(lists) if lists else np.empty(0, self._dtype)
        return self._filled(items, np.array(list(map(len, lists))), width)

    def _from_windows(self, offsets: memoryview, items: Array, rows: Array) -> Array | None:
        """Takes as many numbers from one end of each list as a row is wide. None if they run out."""
        bounds = np.asarray(offsets)
        firsts = bounds[:-1][rows]
        lengths = bounds[1:][rows] - firsts
        width = self._width(int(lengths.max(initial=0)))
        lengths = np.minimum(lengths, width) if self._length else lengths
        firsts = firsts + lengths - width if self._is_left else firsts
        if (
            not width
            or int(firsts.max(initial=0)) + width > len(items)
            or (self._is_left and firsts.min(initial=0) < 0)
        ):
            return None
        windows = np.ndarray((len(items) - width + 1, width), items.dtype, items.data, 0, items.strides * 2)
        # Row n of these is False n times. Copying rows is quicker than comparing each place with a length.
        masks = np.ndarray((width + 1, width), bool, b"\0" * width + b"\1" * width, width, (-1, 1))
        padded: Array = windows[firsts]
        is_fill = masks[lengths, ::-1] if self._is_left else masks[lengths]
        if padded.dtype != self._dtype:  # in which the numbers of other lists may not fit
            padded = np.where(is_fill, 0, padded).astype(self._dtype)
        np.copyto(padded, self._fill, "unsafe", is_fill)
        return padded

    def _made(self, chosen: Any) -> Array:
        lengths, items = _lengths(chosen), items_of(chosen, self._name)
        width = self._width(longest := int(lengths.max(initial=0)))
        if longest > width:
            items = items[np.arange(len(items)) - np.repeat(lengths.cumsum() - lengths, lengths) < width]
        return self._filled(items, lengths, width)

    def joiner(self) -> Callable[[Sequence[Array]], Array]:
        return functools.partial(_joined_and_padded, self._fill, self._is_left)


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
