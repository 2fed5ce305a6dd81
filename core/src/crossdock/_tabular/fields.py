"""Fields of samples that are no plain array: their rows are made when they are taken."""

from __future__ import annotations

import abc
import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from crossdock._errors import ConversionError
from crossdock._kernel.buffers import Array
from crossdock._kernel.once import once
from crossdock._tabular.matrix.numbers import Target, fitted
from crossdock._types.columns.arrays import Pieces, Selected, as_objects, composed, is_arrow, select
from crossdock._types.columns.column import Column
from crossdock._types.columns.table import column_of
from crossdock._types.datasets import map_fields
from crossdock._types.numpy.dtypes import DType
from crossdock._types.views import tensors as views


class Field(abc.ABC):
    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice | Array) -> Array:
        """Positions count from 0 up."""
        return self._made(select(self.array, rows))

    @abc.abstractmethod
    def _made(self, chosen: Any) -> Array: ...

    def joiner(self) -> Callable[[Sequence[Array]], Array]:
        """What makes one batch of the rows that several fields like this one gave."""
        return np.concatenate


class Uncoded(Field):
    """Text, bytes, or anything else with no numeric meaning: a Python value for each row."""

    def _made(self, chosen: Any) -> Array:
        return as_objects(chosen)


class Gathered(Field):
    """The rows of a view, which lie among others."""

    def _made(self, chosen: Any) -> Array:
        return np.asarray(chosen)


def as_field(array: Any) -> Array | Field:
    return array if isinstance(array, np.ndarray) else Gathered(array)


def rows_of(field: Array | Field, rows: range | Array) -> Array | Field:
    """The same field with only these rows, which stay where they are."""
    if not isinstance(field, Field):
        return as_field(views.chosen(field, rows))
    fewer = copy.copy(field)
    fewer.array = Selected(field.array, rows)
    return fewer


class Cast(Field):
    """A tensor in another dtype."""

    def __init__(self, array: Any, dtype: DType) -> None:
        own = select(array, slice(0, 0)).dtype
        if own.kind not in "biufc" and not np.can_cast(own, np.float32):
            raise ConversionError(f"it holds {own}, which dtype= cannot cast to numbers.")
        super().__init__(array)
        self._target = Target(..., dtype, True, "nan")

    def _made(self, chosen: Any) -> Array:
        if not np.can_cast(chosen.dtype, self._target.dtype):
            numbers = chosen if chosen.dtype.kind in "biufc" else chosen.astype(np.float32)  # as bfloat16
            chosen = fitted(Column("number", numbers), self._target)
        return np.asarray(chosen, self._target.dtype)


class Padded(Field):
    """Arrow lists, filled on the right to the longest that is taken, or cut and filled to `length`."""

    def __init__(self, array: Any, name: Any, dtype: DType, fill: float, length: int | None) -> None:
        super().__init__(array)
        self._name, self._dtype, self._fill, self._length = name, dtype, fill, length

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
        from crossdock._types.columns.arrow import numbers_in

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
        width = self._length or max(map(len, lists), default=0)
        lists = [items[:width] for items in lists] if self._length else lists
        padded = np.full((len(lists), width), self._fill, self._dtype)
        if lists:
            padded[np.arange(width) < np.array(list(map(len, lists)))[:, None]] = np.concatenate(lists)
        return padded

    def _from_windows(self, offsets: memoryview, items: Array, rows: Array) -> Array | None:
        """Takes as many numbers from the start of each list as a row is wide. None if they run out."""
        bounds = np.asarray(offsets)
        firsts = bounds[:-1][rows]
        lengths = bounds[1:][rows] - firsts
        width = self._length or int(lengths.max(initial=0))
        if not width or int(firsts.max(initial=0)) + width > len(items):
            return None
        windows = np.ndarray((len(items) - width + 1, width), items.dtype, items.data, 0, items.strides * 2)
        padded = np.full((len(rows), width), self._fill, self._dtype)
        np.copyto(padded, windows[firsts], "unsafe", np.arange(width, dtype=lengths.dtype) < lengths[:, None])
        return padded

    def _made(self, chosen: Any) -> Array:
        import pyarrow.compute as pc

        counts = pc.list_value_length(chosen)
        lengths = (counts.fill_null(0) if counts.null_count else counts).to_numpy()
        items, longest = items_of(chosen, self._name), int(lengths.max(initial=0))
        width = self._length or longest
        if longest > width:
            items = items[np.arange(len(items)) - np.repeat(lengths.cumsum() - lengths, lengths) < width]
        padded = np.full((len(lengths), width, *items.shape[1:]), self._fill, self._dtype)
        padded[np.arange(width) < lengths[:, None]] = items
        return padded

    def joiner(self) -> Callable[[Sequence[Array]], Array]:
        return functools.partial(_joined_and_padded, self._fill)


def _is_plain_lists(chunk: Any) -> bool:
    import pyarrow as pa

    if not isinstance(chunk, pa.ListArray | pa.LargeListArray) or chunk.null_count:
        return False
    return bool(pa.types.is_integer(chunk.type.value_type) or pa.types.is_floating(chunk.type.value_type))


def _joined_and_padded(fill: float, pieces: Sequence[Array]) -> Array:
    shape = sum(map(len, pieces)), *max(piece.shape[1:] for piece in pieces)
    padded, start = np.full(shape, fill, pieces[0].dtype), 0
    for piece in pieces:
        padded[start : (start := start + len(piece)), : piece.shape[1]] = piece
    return padded


def as_lists(chosen: Any, name: Any) -> Any:
    """What `select` gave of a column of lists, as a ChunkedArray."""
    import pyarrow as pa

    from crossdock._types.columns.arrow import is_list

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


def taken(field: Array | Field, rows: slice | Array) -> Array:
    chosen: Array = field[rows] if isinstance(field, Field) else select(field, rows)
    return chosen


def gatherer(fields: Any, convert: Callable[[Array], Any] | None) -> Callable[[Array], Any]:
    """A function from positions to those rows of `fields`. It runs for each batch, so it decides nothing."""

    def of_field(field: Any) -> Callable[[Array], Any]:
        is_plain = type(field) is np.ndarray and field.flags.c_contiguous and field.flags.aligned
        take = functools.partial(field.take, axis=0) if is_plain else field.__getitem__
        return take if convert is None else lambda rows: convert(take(rows))

    def of_several(inner: Any) -> Callable[[Array], Any]:
        if isinstance(inner, dict):
            return lambda rows: {name: gather(rows) for name, gather in inner.items()}
        return lambda rows: tuple([gather(rows) for gather in inner])

    gather: Callable[[Array], Any] = map_fields(of_field, fields, pack=of_several)
    return gather
