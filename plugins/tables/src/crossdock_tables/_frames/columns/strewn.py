"""Gathering rows from many arrays in one numpy call, however many of them a batch draws on.

A call for each piece would cost more than the copying. So one array is laid over all the memory from the
first piece to the last, and rows are taken by their addresses. What lies between the pieces may not even be
mapped: that array never leaves this module, and only the places that `locate` gives may be read.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from crossdock_tables._frames.basics import Array

MOST_BYTES = 1 << 15  # of a row. Beyond that the size of the array could overflow, and calls no longer count


def layout(pieces: Sequence[Any]) -> tuple[Any, ...] | None:
    """What columns must have in common to be gathered together. None if they cannot be."""
    if not all(type(piece) is np.ndarray and piece[:1].flags.c_contiguous for piece in pieces):
        return None
    if len({(piece.dtype, piece.shape[1:]) for piece in pieces}) != 1 or pieces[0].dtype.hasobject:
        return None
    fits = 0 < max(piece[:1].nbytes for piece in pieces) <= MOST_BYTES
    return (pieces[0].dtype, pieces[0].shape[1:], tuple(map(len, pieces))) if fits else None


class Strewn:
    """One or more columns, each a sequence of pieces, that have one `layout`."""

    def __init__(self, columns: Sequence[Sequence[Array]]) -> None:
        self._columns, self._dtype, self._shape = columns, columns[0][0].dtype, columns[0][0].shape[1:]
        pieces = [across for across in zip(*columns, strict=True) if len(across[0])]
        lengths = np.array([[len(across[0])] for across in pieces])
        firsts = np.array([[piece.ctypes.data for piece in across] for across in pieces])
        steps = np.array([[piece.strides[0] for piece in across] for across in pieces]) * (lengths > 1)
        ends = np.stack([firsts, firsts + (lengths - 1) * steps])
        low, nbytes = int(ends.min()), self._dtype.itemsize * math.prod(self._shape)
        self.unit = unit = math.gcd(*(firsts - low).ravel().tolist(), *steps.ravel().tolist(), nbytes)
        self._stops, self._steps = lengths.cumsum().astype(np.uint64), steps // unit
        self._origins = (firsts - low) // unit - (lengths.cumsum()[:, None] - lengths) * self._steps
        interface = {"version": 3, "typestr": "|u1", "data": (low, True)}
        interface["shape"] = (int(ends.max()) - low + nbytes,)
        self._memory = np.asarray(SimpleNamespace(__array_interface__=interface, owner=columns)).data
        rows = self._all(self._shape)
        # take is the faster of the two, but first copies all of an array that is not contiguous or aligned.
        is_plain = rows.flags.c_contiguous and rows.flags.aligned
        self._take = (lambda places: rows.take(places, axis=0)) if is_plain else rows.__getitem__

    def __reduce__(self) -> tuple[Any, ...]:
        return Strewn, (self._columns,)

    def _all(self, shape: tuple[int, ...]) -> Array:
        """A row of this shape at every place."""
        row = np.empty(shape, self._dtype)
        places = (len(self._memory) - row.nbytes) // self.unit + 1
        return np.ndarray((places, *shape), self._dtype, self._memory, 0, (self.unit, *row.strides))

    def locate(self, rows: Array) -> Array:
        """The places of these rows, with one for each column."""
        rows = rows.astype(np.int64, copy=False)
        # As unsigned, a negative row lies beyond the last piece too, for which `take` raises IndexError.
        pieces = self._stops.searchsorted(rows.view(np.uint64), "right")
        places: Array = self._steps.take(pieces, axis=0)
        places *= rows[:, None]
        places += self._origins.take(pieces, axis=0)
        return places

    def read(self, places: Array) -> Array:
        """A copy of the rows at `places`."""
        rows: Array = self._take(places)
        return rows

    def read_runs(self, places: Array, width: int) -> Array:
        """Of contiguous numbers, `width` from each place on. Each run must end within its piece."""
        runs: Array = self._all((width,))[places]
        return runs
