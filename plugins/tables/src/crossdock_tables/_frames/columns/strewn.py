"""Gathering rows from many arrays in one numpy call, however many of them a batch draws on.

A call for each piece would cost more than the copying. So one array is laid over all the memory from the
first piece to the last, and rows are taken by their addresses. What lies between the pieces may not even be
mapped: that array never leaves this module, and only the places that `locate` gives are read.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from crossdock_tables._frames.basics import Array


def layout(pieces: Sequence[Any]) -> tuple[Any, ...] | None:
    """What columns must have in common to be gathered together. None if they cannot be."""
    if not all(type(piece) is np.ndarray for piece in pieces):
        return None
    filled = [piece for piece in pieces if len(piece)]
    kinds = {(piece.dtype, piece.shape[1:]) for piece in pieces}
    steps = {piece.strides[0] for piece in filled if len(piece) > 1}
    if len(kinds) > 1 or len(steps) > 1 or not filled or min(steps, default=0) < 0:
        return None
    # Beyond 32 KiB a row, the size of the array could overflow, and the calls no longer count.
    is_plain = not pieces[0].dtype.hasobject and 0 < filled[0][:1].nbytes <= 1 << 15
    if not is_plain or not all(piece[:1].flags.c_contiguous for piece in filled):
        return None
    return *kinds, min(steps, default=0), tuple(map(len, pieces))


class Strewn:
    """One or more columns, each a sequence of pieces, that have one `layout`."""

    def __init__(self, columns: Sequence[Sequence[Array]]) -> None:
        self._columns = columns
        (self._dtype, self._shape), step, lengths = layout(columns[0])  # type: ignore[misc]
        filled, nbytes = np.flatnonzero(lengths), self._dtype.itemsize * math.prod(self._shape)
        starts = np.append(0, np.cumsum(lengths)[filled])
        firsts = np.array([[column[at].ctypes.data for column in columns] for at in filled], np.int64)
        low = int(firsts.min())
        unit = math.gcd(int(np.gcd.reduce(firsts - low, axis=None)), step, nbytes)
        firsts, self._step = (firsts - low) // unit, step // unit
        places = int((firsts + (np.diff(starts)[:, None] - 1) * self._step).max()) + 1
        self._stops, self._origins = starts[1:].astype(np.uint64), firsts - starts[:-1, None] * self._step
        interface = {"version": 3, "typestr": f"|V{nbytes}", "data": (low, True)}
        interface |= {"shape": (places,), "strides": (unit,)}
        memory = np.asarray(SimpleNamespace(__array_interface__=interface, owner=columns))
        # take is the faster of the two, but first copies all of an array that is not contiguous.
        self._take = memory.take if unit == nbytes else memory.__getitem__

    def __reduce__(self) -> tuple[Any, ...]:
        return Strewn, (self._columns,)

    def locate(self, rows: Array) -> Array:
        """The places of these rows, with one for each column."""
        rows = rows.astype(np.int64, copy=False)
        # As unsigned, a negative row lies beyond the last piece too, for which `take` raises IndexError.
        pieces = self._stops.searchsorted(rows.view(np.uint64), "right")
        places: Array = self._origins.take(pieces, axis=0)
        places += (rows * self._step)[:, None]
        return places

    def read(self, places: Array) -> Array:
        """A copy of the rows at `places`, in their shape."""
        return np.ndarray(places.shape + self._shape, self._dtype, self._take(places))
