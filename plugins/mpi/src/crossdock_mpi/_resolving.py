"""Stored tensors, whole or in partitions, as DistMatrix."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from mpi4py import MPI

import crossdock as cd
from crossdock_mpi._errors import RanksDisagree
from crossdock_mpi._exchange import Exchange
from crossdock_mpi._layouts import Layout, matrix_shape, number_dtype
from crossdock_mpi._matrix import DistMatrix, description, from_local
from crossdock_mpi._regions import NOTHING, Array, Piece, Region, Shape, as_columns
from crossdock_mpi._teams import Team, team_of


def resolve_tensor(
    node: cd.Node,
    resolvers: cd.ResolverContext,
    *,
    distribution: str = "MC_MR",
    comm: MPI.Intracomm | None = None,
    grid: Shape | None = None,
) -> DistMatrix:
    team = team_of(comm)
    with team.step("get") as step:
        whole = _values(node, resolvers)
        layout = Layout.checked(whole.shape, distribution, grid, team.size)
        local = whole[layout.region(team.rank).slices]
        if local.itemsize not in local.strides:  # BLAS could not use such a view
            local = local.copy()
        matrix = from_local(comm, layout, local)
        step.alike, step.offer = description(matrix), getattr(node.handle, "id", None)
    _check_one_object(step.offers)
    return matrix


def resolve_partitions(
    node: cd.Node,
    resolvers: cd.ResolverContext,
    *,
    distribution: str = "MC_MR",
    comm: MPI.Intracomm | None = None,
    grid: Shape | None = None,
) -> DistMatrix:
    team = team_of(comm)
    with team.step("get") as step:
        step.offer = getattr(node.handle, "id", None)
    _check_one_object(step.offers)

    with team.step("get") as step:
        partitions = cd.Partitions(node)
        layout = Layout.checked(_shape(tuple(partitions.shape)), distribution, grid, team.size)
        regions = _regions(partitions)
        here = {at: Piece(regions[at], _values(part, resolvers)) for at, part in partitions.local.items()}
        for at, piece in here.items():
            if piece.values.shape != piece.region.shape:
                raise cd.CorruptObject(f"its partition {at} does not have the shape that it lists.")
        step.alike = layout._asdict()
        step.offer = {at: piece.values.dtype for at, piece in here.items()}
    holdings: list[dict[int, np.dtype[Any]]] = step.offers

    with team.step("get"):
        queues = _senders(holdings, partitions)
        dtype, *others = {dtype for holding in holdings for dtype in holding.values()}
        if others:
            raise cd.ConversionError(f"its partitions have several dtypes, such as {dtype} and {others[0]}.")
        matrix, exchange = from_local(comm, layout, dtype), Exchange(team, dtype)
    if all(len(holding) == len(regions) for holding in holdings):
        for piece in here.values():
            matrix._piece.within(piece.region)[...] = piece.within(matrix._piece.region)
    else:
        _send_around(team, exchange, queues, regions, here, matrix)
    return matrix


def _send_around(
    team: Team,
    exchange: Exchange,
    queues: list[list[int]],
    regions: list[Region],
    here: dict[int, Piece],
    matrix: DistMatrix,
) -> None:
    idle, wanted = Piece(NOTHING, np.empty((0, 0), matrix.dtype)), matrix._layout.regions()
    with exchange:
        for turn in itertools.zip_longest(*queues):
            held = [NOTHING if at is None else regions[at] for at in turn]
            exchange.move(here.get(turn[team.rank], idle), held, matrix._piece, wanted)


def _senders(holdings: Sequence[dict[int, Any]], partitions: cd.Partitions) -> list[list[int]]:
    """For each rank, the partitions that it sends. Ranks that share a store share the work."""
    holders: dict[int, list[int]] = {at: [] for at in range(len(partitions.ids))}
    for rank, holding in enumerate(holdings):
        for at in holding:
            holders[at].append(rank)
    if missing := [at for at, ranks in holders.items() if not ranks]:
        hosts = cd.shortlist(sorted({partitions.hosts[at] for at in missing}))
        raise cd.ObjectNotFound(
            f"no rank has {len(missing)} of its {len(holders)} partitions in its store. They were put on "
            f"{hosts}: run a rank there, with the store that they were put in."
        )
    queues: list[list[int]] = [[] for _ in holdings]
    for at, ranks in holders.items():
        min((queues[rank] for rank in ranks), key=len).append(at)
    return queues


def _regions(partitions: cd.Partitions) -> list[Region]:
    """Partitions are numbered row by row of their grid."""
    spans = [list(itertools.starmap(range, itertools.pairwise(edges))) for edges in partitions.offsets]
    columns = spans[1] if len(spans) == 2 else [range(1)]
    return list(itertools.starmap(Region, itertools.product(spans[0], columns)))


def _shape(shape: tuple[int, ...], dtype: Any = float) -> Shape:
    try:
        found, _ = matrix_shape(shape, "it"), number_dtype(dtype, "it")
    except cd.CrossdockError as error:
        raise cd.ConversionError(f'{error} Get it as it is with framework="default".') from None
    return found


def _values(member: cd.Node | cd.Handle, resolvers: cd.ResolverContext) -> Array:
    array = np.asarray(resolvers.default(member))
    _shape(array.shape, array.dtype)
    return as_columns(array)


def _check_one_object(ids: list[str | None]) -> None:
    """Else the ranks would hold parts of different matrices."""
    for rank, found in enumerate(ids):
        if found != ids[0]:
            raise RanksDisagree(
                f"rank 0 found the object {ids[0]}, but rank {rank} found {found}. All ranks must get the "
                "same one: put it from one rank, before a barrier, or send it with DistMatrix.scatter."
            )
