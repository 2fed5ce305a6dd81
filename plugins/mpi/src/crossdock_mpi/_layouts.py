"""Which rank holds which elements, in each distribution."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

import crossdock as cd
from crossdock_mpi._errors import pair
from crossdock_mpi._regions import NOTHING, Region, Shape

Distribution: TypeAlias = Literal[
    "MC_MR", "VC_STAR", "VR_STAR", "STAR_VC", "STAR_VR", "STAR_STAR", "CIRC_CIRC"
]
ROOT = 0


class Layout(NamedTuple):
    shape: Shape
    distribution: str
    grid: Shape

    @classmethod
    def checked(cls, shape: Any, distribution: Any, grid: Any, ranks: int) -> Layout:
        if not isinstance(distribution, str) or distribution not in get_args(Distribution):
            known = ", ".join(map(repr, get_args(Distribution)))
            raise cd.ArgumentValueError(f"there is no distribution {distribution!r:.80}. There are {known}.")
        height, width = _default_grid(ranks) if grid is None else pair(grid, "grid=", 1)
        if height * width != ranks:
            raise cd.ArgumentValueError(
                f"grid={grid!r} takes {height * width} ranks, but the communicator has {ranks}."
            )
        return cls(pair(shape, "a shape"), distribution, (height, width))

    @property
    def replicated(self) -> bool:
        return self.distribution == "STAR_STAR"

    def region(self, rank: int) -> Region:
        """What `rank` holds."""
        if self.distribution == "CIRC_CIRC":
            return Region.whole(self.shape) if rank == ROOT else NOTHING
        height, width = self.grid
        column, row = divmod(rank, height)  # ranks fill the grid column by column
        cycles = {
            "MC": (row, height),
            "MR": (column, width),
            "VC": (rank, height * width),
            "VR": (row * width + column, height * width),
            "STAR": (0, 1),
        }
        (top, down), (left, across) = (cycles[name] for name in self.distribution.split("_"))
        return Region(range(top, self.shape[0], down), range(left, self.shape[1], across))

    def regions(self) -> list[Region]:
        return [self.region(rank) for rank in range(math.prod(self.grid))]

    def sources(self) -> list[Region]:
        """What each rank contributes to the whole, with every element once."""
        return (self._replace(distribution="CIRC_CIRC") if self.replicated else self).regions()


def _default_grid(ranks: int) -> Shape:
    """As Elemental chooses it: the height is the first divisor from the square root, rounded down."""
    height = next(height for height in range(math.isqrt(ranks), ranks + 1) if ranks % height == 0)
    return height, ranks // height


def matrix_shape(shape: tuple[int, ...], what: str) -> Shape:
    """A vector is a matrix of one column."""
    if len(shape) not in (1, 2):
        raise cd.ArgumentValueError(f"{what} has shape {shape}, but a DistMatrix takes one or two axes.")
    return shape[0], shape[1] if len(shape) == 2 else 1


def number_dtype(dtype: Any, what: str) -> np.dtype[Any]:
    try:
        found: np.dtype[Any] = np.dtype(dtype)
    except (TypeError, ValueError):
        raise cd.ArgumentTypeError(f"{dtype!r:.80} is not a numpy dtype.") from None
    if found.kind not in "biufc" or found.type.__module__ != "numpy":
        raise cd.ArgumentTypeError(
            f"{what} has dtype {found}, but a DistMatrix holds numpy's booleans, integers, floats or complex "
            "numbers."
        )
    return np.dtype(found.str)  # without the names that h5py attaches to an enumeration
