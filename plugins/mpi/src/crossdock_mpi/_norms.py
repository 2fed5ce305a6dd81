"""The Frobenius norm, in bounded memory, and with no overflow or underflow on the way."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from crossdock_mpi._regions import Array, tiles

_TILE = 1 << 16
_SAFE = 1e-200  # beside a sum above this, squares that underflowed count for nothing


def norm(values: Array) -> float:
    parts = (values.real, values.imag) if values.dtype.kind == "c" else (values,)
    shape = values.shape[0], values.shape[1]
    with np.errstate(all="ignore"):
        return combine([_tile_norm(part[tile.slices]) for part in parts for tile in tiles(shape, _TILE)])


def combine(norms: Sequence[float]) -> float:
    """The norm of a whole, from those of its parts."""
    return math.nan if any(map(math.isnan, norms)) else math.hypot(*norms)  # to hypot, infinity beats NaN


def _tile_norm(values: Array) -> float:
    flat = np.asarray(values, np.float64).reshape(-1)
    squares = float(np.einsum("i,i", flat, flat))  # BLAS would start threads on every rank
    if _SAFE < squares < math.inf:
        return math.sqrt(squares)
    largest = float(np.abs(flat).max())
    if largest == 0 or not math.isfinite(largest):
        return largest
    return largest * math.sqrt(np.square(flat / largest).sum())
