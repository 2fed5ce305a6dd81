"""Finding the rows of views, windows and partitions in the arrays below them, many batches at a time."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Callable, Iterator, Sized
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crossdock.extend import once
from crossdock_tables._codings.fields import Cast, Field, Gathered, gatherer
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import Pieces, Selected, composed, is_arrow, select
from crossdock_tables._frames.columns.strewn import Strewn, layout
from crossdock_tables._frames.datasets import leaves, map_fields
from crossdock_tables._views.selecting import Windows

_RUN = 1 << 14  # rows whose places are found together


class Flat(NamedTuple):
    """Arrays end to end, and where the rows of another array lie in them."""

    pieces: list[Any]
    rows_of: Callable[[Any], Any] | None = None  # None: where they lie in that array


def flattened(array: Any) -> Flat:
    if isinstance(array, Selected):
        pieces, inner = flattened(array.array)
        return Flat(pieces, lambda rows: (inner or np.asarray)(composed(array.rows, rows)))
    if isinstance(array, Pieces):
        return _of_pieces(array)
    if isinstance(array, Windows) and (runs := _runs(array.array)) is not None:
        return Flat(list(_windows(Pieces(runs), array.size)))
    return Flat(array.chunks if is_arrow(array) else [array])


def _of_pieces(array: Pieces) -> Flat:
    flats = list(map(flattened, array.arrays))
    pieces = [piece for flat in flats for piece in flat.pieces]
    if not any(flat.rows_of for flat in flats):
        return Flat(pieces)
    if not all(isinstance(piece, Sized) for piece in pieces):
        return Flat([array])
    starts = np.cumsum([0, *(sum(map(len, flat.pieces)) for flat in flats)])

    def rows_of(rows: Array) -> Array:
        owners = array.starts.searchsorted(rows, "right") - 1
        found = rows - array.starts[owners]
        for at in np.unique(owners).tolist():
            if (inner := flats[at].rows_of) is not None:
                found[owners == at] = inner(found[owners == at])
        located: Array = found + starts[owners]
        return located

    return Flat(pieces, rows_of)


def _runs(array: Any) -> list[Array] | None:
    """Numpy arrays that have its rows end to end, if there are such."""
    if isinstance(array, Pieces):
        found = list(map(_runs, array.arrays))
        return None if any(each is None for each in found) else [run for each in found for run in each or ()]
    if isinstance(array, Selected) and isinstance(rows := array.rows, range) and rows.step == 1:
        if (runs := _runs(array.array)) is None:
            return None
        starts = zip(runs, Pieces(runs).starts.tolist(), strict=False)
        return [run[max(rows.start - at, 0) : max(rows.stop - at, 0)] for run, at in starts]
    return [array] if type(array) is np.ndarray else None


def _windows(runs: Pieces, size: int) -> Iterator[Array]:
    """A window from each row on. Those that reach into later runs view a small copy of the seam."""
    for run, stop in zip(runs.arrays, runs.starts[1:].tolist(), strict=True):
        seam = select(runs, slice(stop - min(size - 1, len(run)), stop + size - 1))
        for rows in (run, seam):
            if len(rows) >= size:
                yield np.moveaxis(sliding_window_view(rows, size, 0), -1, 1)


class Located(Field):
    """A field for which finding the rows of one batch would take longer than copying them."""

    def __getstate__(self) -> dict[str, Any]:
        """A copy may be given other rows, so it finds out anew where they lie."""
        return {name: each for name, each in vars(self).items() if not hasattr(type(self), name)}

    @abc.abstractmethod
    def locate(self, rows: Array) -> Callable[[slice], Array]:
        """A function that gives any stretch of these rows."""

    def __getitem__(self, rows: slice | Array) -> Array:
        return super().__getitem__(rows) if isinstance(rows, slice) else self.locate(rows)(slice(None))


class InPieces(Located):
    """The rows of a tensor that lie in several arrays."""

    def __init__(self, field: Gathered | Cast) -> None:
        super().__init__(field.array)
        self._field = field

    def _made(self, chosen: Any) -> Array:
        return self._field._made(chosen)

    @once
    def _flat(self) -> tuple[Flat, Strewn | None]:
        flat = flattened(self.array)
        return flat, Strewn([flat.pieces]) if layout(flat.pieces) else None

    def locate(self, rows: Array) -> Callable[[slice], Array]:
        (pieces, rows_of), strewn = self._flat
        if not pieces or not all(type(piece) is np.ndarray for piece in pieces):
            return lambda span: self._made(select(self.array, rows[span]))
        found = rows if rows_of is None else rows_of(rows)
        if strewn is None:
            return lambda span: self._made(select(Pieces(pieces), found[span]))
        places = strewn.locate(found)[:, 0]
        read = strewn.reader(places)
        return (lambda span: self._made(read(span))) if isinstance(self._field, Cast) else read


def located(field: Any) -> Any:
    """The same field, but quicker if it lies in pieces."""
    array = field.array if type(field) in (Gathered, Cast) else None
    while isinstance(array, Selected | Windows):
        array = array.array
    return InPieces(field) if isinstance(array, Pieces) else field


def gathered(fields: Any, batches: Iterator[Any], convert: Callable[[Array], Any] | None) -> Iterator[Any]:
    """As `map(gatherer(fields, convert), batches)`. Each batch is still copied only when it is asked for.

    The batches are contiguous arrays of `intp`, and only the last can be shorter than the others.
    """
    if not any(isinstance(field, Located) for field in leaves(fields)):
        yield from map(gatherer(fields, convert), batches)
        return

    def by_span(field: Any) -> Any:
        if isinstance(field, Located):
            return SimpleNamespace(__getitem__=field.locate(rows))
        take = gatherer(field, None)
        return SimpleNamespace(__getitem__=lambda span: take(rows[span]))

    together = 1  # so that the first batch comes at once
    while some := list(itertools.islice(batches, together)):
        rows, size = np.frombuffer(bytearray().join(some), np.intp), len(some[0])  # concatenate is slower
        together = min(8 * together, _RUN // size + 1)
        spans: Any = map(slice, range(0, len(rows), size), itertools.count(size, size))
        yield from map(gatherer(map_fields(by_span, fields), convert), spans)
