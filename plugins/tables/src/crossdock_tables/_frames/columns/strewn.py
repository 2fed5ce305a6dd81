"""Gathering rows from many arrays in one numpy call, however many of them a batch draws on.

A call for each piece would cost more than the copying. So one array is laid over all the memory from the
first piece to the last, and rows are taken by their addresses. What lies between the pieces may not even be
mapped: that array never leaves this module, and only the places that `locate` gives may be read.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from crossdock.extend import once
from crossdock_tables._frames.basics import Array

MOST_BYTES = 1 << 15  # of a row. Beyond that the size of the array could overflow, and calls no longer count
_BUCKET_BITS = 13
_FEW = 512  # rows, for which further calls cost more than the search


def layout(pieces: Sequence[Any]) -> tuple[Any, ...] | None:
    """What columns must have in common to be gathered together. None if they cannot be."""
    if not all(
        type(each) is np.ndarray and (each.flags.c_contiguous or each[:1].flags.c_contiguous)
        for each in pieces
    ):
        return None
    if len(kinds := {(piece.dtype, piece.shape[1:]) for piece in pieces}) != 1:
        return None
    ((dtype, shape),), lengths = kinds, tuple(map(len, pieces))
    fits = any(lengths) and 0 < dtype.itemsize * math.prod(shape) <= MOST_BYTES and not dtype.hasobject
    return (dtype, shape, lengths) if fits else None


class Strewn:
    """One or more columns, each a sequence of pieces, that have one `layout`."""

    def __init__(self, columns: Sequence[Sequence[Array]]) -> None:
        self._columns = columns = tuple(map(tuple, columns))  # a list could let go of a piece
        if None in (layouts := set(map(layout, columns))) or len(layouts) != 1:
            raise ValueError("pieces of other layouts would be read beyond their ends.")
        self._dtype = columns[0][0].dtype
        self._row = np.dtype((self._dtype, columns[0][0].shape[1:]))
        pieces = [across for across in zip(*columns, strict=True) if len(across[0])]
        lengths = np.array([[len(across[0])] for across in pieces])
        firsts = np.array([[piece.__array_interface__["data"][0] for piece in across] for across in pieces])
        steps = np.array([[piece.strides[0] for piece in across] for across in pieces]) * (lengths > 1)
        ends = np.stack([firsts, firsts + (lengths - 1) * steps])
        low, nbytes = int(ends.min()), self._row.itemsize
        self.unit = unit = math.gcd(*(firsts - low).ravel().tolist(), *steps.ravel().tolist(), nbytes)
        self._stops, self._steps = lengths.cumsum().astype(np.uint64), steps // unit
        self._origins = (firsts - low) // unit - (lengths.cumsum()[:, None] - lengths) * self._steps
        self._are_steps_alike = bool((steps == steps[0]).all())
        interface = {"version": 3, "typestr": "|u1", "data": (low, True)}
        interface["shape"] = (int(ends.max()) - low + nbytes,)
        self._memory = np.asarray(SimpleNamespace(__array_interface__=interface, owner=columns)).data
        self._take = self._taker(nbytes)

    @once
    def _buckets(self) -> tuple[Any, Array]:
        """A shift that gives a row's bucket, and the piece of each bucket, or -1 if it has several."""
        shift = np.uint64(max(int(self._stops[-1]).bit_length() - _BUCKET_BITS, 1))
        edges = np.arange((int(self._stops[-1]) >> int(shift)) + 2, dtype=np.uint64) << shift
        first, last = (
            self._stops.searchsorted(each, "right") for each in (edges[:-1], edges[1:] - np.uint64(1))
        )
        return shift, np.where(first == last, first, -1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Strewn, (self._columns,)

    def _taker(self, nbytes: int) -> Callable[[Array], Array]:
        """From places to so many bytes at each, as one item."""
        places = (len(self._memory) - nbytes) // self.unit + 1
        items: Array = np.ndarray(places, (np.void, nbytes), self._memory, 0, (self.unit,))
        # take is the faster of the two, but first copies all of an array that is not contiguous.
        return items.take if nbytes == self.unit else items.__getitem__

    def pieces_of(self, rows: Array) -> Array:
        """The piece of each row, of those that have rows. For a row out of bounds it is one past the last."""
        unsigned = rows.astype(np.int64, copy=False).view(np.uint64)
        if len(rows) < _FEW:
            return self._stops.searchsorted(unsigned, "right")
        shift, buckets = self._buckets  # a search for each row would take as long as its copy
        pieces: Array = buckets.take((unsigned >> shift).view(np.int64))
        unsure = np.flatnonzero(pieces < 0)
        pieces[unsure] = self._stops.searchsorted(unsigned[unsure], "right")
        return pieces

    def locate(self, rows: Array) -> Array:
        """The places of these rows, with one for each column. A row out of bounds is an IndexError."""
        try:
            places: Array = self._origins.take(pieces := self.pieces_of(rows), axis=0)
        except IndexError:
            raise IndexError(f"a row is out of bounds for {self._stops[-1]} rows.") from None
        steps = self._steps[0] if self._are_steps_alike else self._steps.take(pieces, axis=0)
        places += steps * rows.astype(np.int64, copy=False)[:, None]
        return places

    def read(self, places: Array) -> Array:
        """A copy of the rows at `places`."""
        return self._take(places).view(self._row)

    def reader(self, places: Array) -> Callable[[slice], Array]:
        """As `read`, for any stretch of `places`. For small batches each call counts."""
        take, row = self._take, self._row
        return lambda span: take(places[span]).view(row)

    def read_runs(self, places: Array, width: int) -> Array:
        """Of contiguous numbers, `width` from each place on. Each run must end within its piece."""
        return self._taker(width * self._dtype.itemsize)(places)[:, None].view(self._dtype)
