"""The values of a column as they are stored, and choosing rows of them without touching the others.

An array here is a numpy array, an Arrow ChunkedArray, a pandas extension array, `Pieces` or `Selected`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from crossdock_tables._frames.basics import Array, object_array

EVERY_ROW = slice(None)
_MANY = 64  # rows for each piece, from which it is quicker to search for the pieces among the rows


class Pieces:
    """Arrays of one type, end to end."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.arrays = arrays
        self.starts = np.array([0, *itertools.accumulate(map(len, arrays))])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def split(self, rows: Array) -> tuple[Iterator[tuple[Any, Array]], Array | None]:
        """The rows of each piece that has some, and the order that puts these back as they were asked for."""
        runs, back = by_piece(self.starts, rows)
        return ((self.arrays[at], run) for at, run in runs), back


def by_piece(starts: Array, rows: Array) -> tuple[Iterator[tuple[int, Array]], Array | None]:
    """The same for pieces that have these `starts`, and then their end. Each is known by its number."""
    _check_bounds(rows, starts[-1])
    if len(rows) > _MANY * len(starts) and (rows[1:] >= rows[:-1]).all():  # as a part of a split has them
        spans = enumerate(itertools.pairwise(rows.searchsorted(starts).tolist()))
        return ((at, rows[a:b] - starts[at]) for at, (a, b) in spans if a < b), None
    pieces, back = starts.searchsorted(rows, "right") - 1, None
    if (pieces[1:] < pieces[:-1]).any():
        order = pieces.argsort(kind="stable")
        rows, pieces, back = rows[order], pieces[order], np.empty_like(order)
        back[order] = np.arange(len(order))
    edges = [0, *(np.flatnonzero(np.diff(pieces)) + 1).tolist(), len(rows)]
    runs = ((int(pieces[a]) if b else 0, rows[a:b]) for a, b in itertools.pairwise(edges))
    return ((at, run - starts[at]) for at, run in runs), back


def _check_bounds(rows: Array, total: int) -> None:
    if len(rows) and not 0 <= rows.min() <= rows.max() < total:
        raise IndexError(f"a row is out of bounds for {total} rows.")


class Selected:
    """Some rows of an array, which stay where they are. `rows` is a range, or positions from 0 up."""

    def __init__(self, array: Any, rows: range | Array) -> None:
        self.array, self.rows = array, rows

    def __len__(self) -> int:
        return len(self.rows)


def composed(outer: range | Array, rows: slice | Array) -> slice | Array:
    """`outer[rows]`, as a slice if it is one run of rows."""
    if not isinstance(outer, range):
        chosen: Array = select(outer, rows).astype(np.intp)
        return chosen
    if not isinstance(rows, slice):
        _check_bounds(rows, len(outer))
        rows = rows.astype(np.intp, copy=False)
        return rows if (outer.start, outer.step) == (0, 1) else outer.start + rows * outer.step
    run = outer[rows]
    return slice(run.start, run.stop) if run.step == 1 else np.arange(run.start, run.stop, run.step)


def select(array: Any, rows: slice | Array = EVERY_ROW) -> Any:
    """These rows, as an array that is neither Pieces nor Selected. A slice has no step, and copies least."""
    if isinstance(array, np.ndarray):
        # take is the faster of the two, but first copies all of an array that is not contiguous.
        is_plain = type(array) is np.ndarray and array.flags.c_contiguous and array.flags.aligned
        return array.take(rows, axis=0) if is_plain and not isinstance(rows, slice) else array[rows]
    if isinstance(array, Selected):
        return select(array.array, composed(array.rows, rows))
    if isinstance(array, Pieces):
        return _of_pieces(array, rows)
    if isinstance(rows, slice) or not is_arrow(array):
        return array if rows is EVERY_ROW else array[rows]
    import pyarrow as pa

    if array.num_chunks == 1:
        return pa.chunked_array([_take(array.chunk(0), rows)])
    # Arrow's own take would join all chunks first.
    runs, back = Pieces(array.chunks or [pa.nulls(0, array.type)]).split(rows)
    return _reordered(pa.chunked_array([_take(*run) for run in runs], array.type), back)


def is_arrow(array: Any) -> bool:
    return hasattr(array, "num_chunks")


def _of_pieces(pieces: Pieces, rows: slice | Array) -> Any:
    if not isinstance(rows, slice):
        runs, back = pieces.split(rows)
        return _reordered(_concatenated([select(*run) for run in runs]), back)
    start, stop, _ = rows.indices(len(pieces))
    first = min(int(pieces.starts.searchsorted(start, "right")), len(pieces.arrays)) - 1
    last = max(int(pieces.starts.searchsorted(stop)), first + 1)
    bases = zip(pieces.arrays[first:last], pieces.starts[first:last].tolist(), strict=True)
    return _concatenated([select(each, slice(max(start - at, 0), max(stop - at, 0))) for each, at in bases])


def _reordered(array: Any, order: Array | None) -> Any:
    if order is None:
        return array
    if not is_arrow(array):
        return select(array, order)
    import pyarrow as pa

    try:
        return pa.chunked_array([_take(array.combine_chunks(), order)])
    except pa.ArrowInvalid:  # the chunks have more categories together than their codes can count
        pieces = Pieces(array.chunks)
        at = pieces.starts.searchsorted(order, "right") - 1
        runs = np.split(order, 1 + np.flatnonzero(np.diff(at)))
        return pa.chunked_array([_take(*next(pieces.split(run)[0])) for run in runs], array.type)


def _take(chunk: Any, rows: Array) -> Any:
    import pyarrow as pa

    from crossdock_tables._frames.arrow.flatten import is_view

    if is_view(chunk.type):  # Arrow has no take for these, but each row is 16 bytes that say where it lies
        _, views, *data = chunk.buffers()
        taken = np.frombuffer(views or b"", "V16", len(chunk), chunk.offset * 16)[rows].view(np.uint8)
        valid = chunk.is_valid().take(rows).buffers()[1] if chunk.null_count else None
        return pa.Array.from_buffers(chunk.type, len(rows), [valid, pa.py_buffer(taken), *data])
    try:
        return chunk.take(rows)
    except pa.ArrowNotImplementedError:  # nor for runs, or for what has views inside
        return pa.concat_arrays([chunk[:0], *(chunk.slice(row, 1) for row in rows.tolist())])


def _concatenated(arrays: list[Any]) -> Any:
    first = arrays[0]
    if len(arrays) == 1:
        return first
    if is_arrow(first):
        import pyarrow as pa

        return pa.chunked_array([chunk for array in arrays for chunk in array.chunks], first.type)
    if all(isinstance(each, np.ndarray) and each.shape[1:] == first.shape[1:] for each in arrays):
        if any(each.dtype != first.dtype for each in arrays):
            return np.concatenate(arrays)
        return np.concatenate(arrays, dtype=first.dtype)  # or it would lose its byte order and padding
    if hasattr(first, "codes") and all(first.categories.is_(getattr(a, "categories", None)) for a in arrays):
        # pandas would compare all the categories for each.
        return type(first).from_codes(np.concatenate([each.codes for each in arrays]), dtype=first.dtype)
    if all(each.dtype == first.dtype and not isinstance(each, np.ndarray) for each in arrays):
        return type(first)._concat_same_type(arrays)  # which pandas documents for every extension array
    return np.concatenate([as_objects(each) for each in arrays])


def values_and_nulls(masked: Any) -> tuple[Array, Array]:
    """Of one of pandas' nullable arrays, whose public ways out all copy."""
    return masked._data, masked._mask


def as_objects(array: Any) -> Array:
    """A Python value for each row of what `select` gave, and None for a null."""
    if is_arrow(array):
        from crossdock_tables._frames.columns.arrow import is_text

        if is_text(array.type):
            return np.asarray(array.to_numpy(), object)
        return object_array(array.to_pylist())
    import pandas as pd

    if array.ndim > 1:
        return object_array(list(array))
    # numpy alone would turn a time in nanoseconds into an integer.
    objects = np.array(pd.Index(array).array if array.dtype.kind in "mM" else array, object)
    objects[pd.isna(objects)] = None
    return objects
