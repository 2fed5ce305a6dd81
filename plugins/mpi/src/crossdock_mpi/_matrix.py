"""A dense matrix whose elements are dealt out to the ranks of a communicator."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt
from mpi4py import MPI

import crossdock as cd
from crossdock_mpi import _norms
from crossdock_mpi._errors import whole_number
from crossdock_mpi._exchange import Exchange
from crossdock_mpi._layouts import ROOT, Layout, matrix_shape, number_dtype
from crossdock_mpi._regions import NOTHING, Array, Piece, Region, Shape, as_columns
from crossdock_mpi._teams import communicator, team_of


class DistMatrix:
    """Each rank holds `local`: the elements at its `row_indices` and `column_indices`.

    Making one, which gives zeros, and calling any method are collective. The attributes are not.
    """

    __slots__ = ("_comm", "_layout", "_piece")

    _comm: MPI.Intracomm
    _layout: Layout
    _piece: Piece

    def __init__(
        self,
        shape: Shape,
        distribution: str = "MC_MR",
        *,
        dtype: npt.DTypeLike = np.float64,
        comm: MPI.Intracomm | None = None,
        grid: Shape | None = None,
    ) -> None:
        team = team_of(comm)
        with team.step("DistMatrix()") as step:
            layout = Layout.checked(shape, distribution, grid, team.size)
            _adopt(self, comm, layout, number_dtype(dtype, "the matrix"))
            step.alike = description(self)

    @staticmethod
    def scatter(
        array: npt.ArrayLike | None,
        distribution: str = "MC_MR",
        *,
        comm: MPI.Intracomm | None = None,
        grid: Shape | None = None,
    ) -> DistMatrix:
        """Deal out a copy of rank 0's `array`. What the other ranks pass for it is ignored."""
        team = team_of(comm)
        with team.step("scatter") as step:
            if team.rank == ROOT:
                values = _numbers(array, "the array on rank 0")
                step.offer = matrix_shape(values.shape, "the array on rank 0"), values.dtype
        shape, dtype = step.offers[ROOT]
        with team.step("scatter"):
            layout = Layout.checked(shape, "CIRC_CIRC", grid, team.size)
            source = from_local(comm, layout, as_columns(values) if team.rank == ROOT else dtype)
        return source.redistribute(distribution)

    @property
    def shape(self) -> Shape:
        """Of the whole matrix."""
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.local.dtype

    @property
    def distribution(self) -> str:
        return self._layout.distribution

    @property
    def grid(self) -> Shape:
        """The rows and columns of the grid of ranks."""
        return self._layout.grid

    @property
    def comm(self) -> MPI.Intracomm:
        return self._comm

    @property
    def local(self) -> Array:
        """This rank's elements. Change them in place, or assign an array of the same shape."""
        return self._piece.values

    @local.setter
    def local(self, values: npt.ArrayLike) -> None:
        array, region = _numbers(values, "the new local array"), self._piece.region
        if array.shape != region.shape:
            raise cd.ArgumentValueError(
                f"this rank's part of the matrix has shape {region.shape}, not {array.shape}."
            )
        self._piece = Piece(region, array)

    @property
    def row_indices(self) -> npt.NDArray[np.int64]:
        """For each row of `local`, its index in the whole matrix."""
        return _indices(self._piece.region.rows)

    @property
    def column_indices(self) -> npt.NDArray[np.int64]:
        """For each column of `local`, its index in the whole matrix."""
        return _indices(self._piece.region.columns)

    def redistribute(self, distribution: str, *, grid: Shape | None = None) -> DistMatrix:
        """A copy in another distribution, on the same grid unless one is given."""
        team = team_of(self._comm)
        with team.step("redistribute") as step:
            layout = Layout.checked(self.shape, distribution, self.grid if grid is None else grid, team.size)
            step.alike = description(self) | {"new distribution": distribution, "new grid": layout.grid}
            result, exchange = from_local(self._comm, layout, self.dtype), Exchange(team, self.dtype)
        self._fill(result._piece, layout.regions(), exchange)
        return result

    def gather(self, root: int | None = 0) -> Array | None:
        """A copy of the whole matrix on rank `root`, and None on the others. `root=None` gives it to all."""
        team = team_of(self._comm)
        with team.step("gather") as step:
            if root is not None and whole_number(root, "root=") >= team.size:
                raise cd.ArgumentValueError(f"root={root} is no rank of a communicator of {team.size}.")
            step.alike = description(self) | {"root": root}
            wanted = [Region.whole(self.shape) if root in (None, at) else NOTHING for at in range(team.size)]
            whole = Piece(wanted[team.rank], np.empty(wanted[team.rank].shape, self.dtype))
            exchange = Exchange(team, self.dtype)
        self._fill(whole, wanted, exchange)
        return whole.values if root in (None, team.rank) else None

    def norm(self) -> float:
        """The Frobenius norm, computed in float64, and the same on every rank."""
        team = team_of(self._comm)
        with team.step("norm") as step:
            step.alike = description(self)
            step.offer = _norms.norm(self._piece.within(self._layout.sources()[team.rank]))
        return _norms.combine(step.offers)

    def pad_columns(self, width: int) -> DistMatrix:
        """A copy that has `width` columns in all, of which the new ones are zero and come last."""
        with team_of(self._comm).step("pad_columns") as step:
            rows, columns = self.shape
            if (width := whole_number(width, "the width")) < columns:
                raise cd.ArgumentValueError(
                    f"the matrix has {columns} columns, so it cannot be padded to {width}. "
                    "The width counts all columns, not only the new ones."
                )
            step.alike = description(self) | {"width": width}
            result = from_local(self._comm, self._layout._replace(shape=(rows, width)), self.dtype)
            result.local[:, : self.local.shape[1]] = self.local
        return result

    def _fill(self, target: Piece, wanted: list[Region], exchange: Exchange) -> None:
        if self._layout.replicated:
            target.values[...] = self._piece.within(target.region)
        else:
            with exchange:
                exchange.move(self._piece, self._layout.regions(), target, wanted)

    def __repr__(self) -> str:
        return (
            f"<DistMatrix {self.shape[0]} x {self.shape[1]} {self.dtype}, {self.distribution} on a "
            f"{self.grid[0]} x {self.grid[1]} grid, {self.local.shape[0]} x {self.local.shape[1]} here>"
        )

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise cd.ArgumentTypeError(
            "a DistMatrix is no array. Use .local for this rank's part, or .gather() for all."
        )

    def __reduce__(self) -> NoReturn:
        raise cd.ArgumentTypeError(
            "a DistMatrix cannot be pickled or copied by one rank, which has only a part. "
            "Use crossdock.put(A) to pass it on, or A.redistribute(A.distribution) for a copy."
        )


def from_local(comm: MPI.Intracomm | None, layout: Layout, local: Array | np.dtype[Any]) -> DistMatrix:
    """Not collective. A dtype stands for zeros."""
    matrix = object.__new__(DistMatrix)
    _adopt(matrix, comm, layout, local)
    return matrix


def description(matrix: DistMatrix) -> dict[str, Any]:
    """What all ranks must agree on before they exchange elements."""
    return matrix._layout._asdict() | {"dtype": matrix.dtype}


def _adopt(
    matrix: DistMatrix, comm: MPI.Intracomm | None, layout: Layout, local: Array | np.dtype[Any]
) -> None:
    matrix._comm, matrix._layout = communicator(comm), layout
    region = layout.region(matrix._comm.rank)
    matrix._piece = Piece(region, local if isinstance(local, np.ndarray) else np.zeros(region.shape, local))


def _numbers(values: Any, what: str) -> Array:
    if values is None or isinstance(values, np.ma.MaskedArray):
        found = "None" if values is None else "a masked array, whose mask would be lost"
        raise cd.ArgumentTypeError(f"{what} must be an array of numbers, not {found}.")
    array = np.asarray(values)
    return array.view(number_dtype(array.dtype, what))


def _indices(axis: range) -> npt.NDArray[np.int64]:
    return np.arange(len(axis), dtype=np.int64) * axis.step + axis.start
