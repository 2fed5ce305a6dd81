"""Putting a DistMatrix: one Tensor if the ranks share a store, else a GlobalTensor across their stores."""

from __future__ import annotations

import functools
import itertools
import math

import numpy as np

import crossdock as cd
from crossdock_mpi._exchange import Exchange
from crossdock_mpi._layouts import ROOT
from crossdock_mpi._matrix import DistMatrix, description
from crossdock_mpi._regions import NOTHING, Piece, Region, leading
from crossdock_mpi._teams import Team, team_of

PARTITION_BYTES = 64 << 20


def build_matrix(matrix: DistMatrix, builders: cd.BuilderContext) -> cd.CustomPut:
    if builders.store is None:
        raise cd.ConversionError("convert() runs in one process, as does save(). Pass A.local or A.gather().")
    return cd.CustomPut(functools.partial(_put, matrix, builders.store))


def _put(matrix: DistMatrix, store: cd.Store, name: str | None) -> cd.ObjectID:
    team = team_of(matrix.comm)
    with team.step("put") as step:
        step.alike = description(matrix) | {"name": name}
    leaders = _leaders(team, store)
    if leaders == {ROOT}:
        return _put_whole(matrix, team, store, name)
    return _put_partitions(matrix, team, store, name, is_leader=team.rank in leaders)


def _leaders(team: Team, store: cd.Store) -> set[int]:
    """The first rank of each store. Host names and paths mislead in containers, so ranks look for markers."""
    with team.resources("put") as cleanup:
        with team.step("put") as marking:
            held = [store.stage(None)]
            cleanup.callback(held.clear)
            marking.offer = held[0].id
        with team.step("put") as step:
            step.offer = next(rank for rank, marker in enumerate(marking.offers) if _has(store, marker))
    return set(step.offers)


def _has(store: cd.Store, object_id: str) -> bool:
    try:
        store.handle(object_id)
    except cd.ObjectNotFound:
        return False
    return True


def _put_whole(matrix: DistMatrix, team: Team, store: cd.Store, name: str | None) -> cd.ObjectID:
    """Rank 0 receives straight into the store, so that a later get of the one array copies nothing."""
    wanted = [Region.whole(matrix.shape)] + [NOTHING] * (team.size - 1)
    with team.resources("put") as drafts:
        with team.step("put"):
            exchange, target = Exchange(team, matrix.dtype), Piece(NOTHING, np.empty((0, 0), matrix.dtype))
            if team.rank == ROOT:
                draft = drafts.enter_context(store.create(matrix.shape, matrix.dtype, name))
                target = Piece(wanted[ROOT], draft.array)
        with exchange:
            exchange.move(matrix._piece, matrix._layout.sources(), target, wanted)
        with team.step("put") as step:
            drafts.close()
            step.offer = draft.id if team.rank == ROOT else None
    return cd.ObjectID(step.offers[ROOT])


def _put_partitions(
    matrix: DistMatrix, team: Team, store: cd.Store, name: str | None, *, is_leader: bool
) -> cd.ObjectID:
    """Each rank stages blocks of rows on its own host. Then one rank of each store publishes the whole."""
    blocks, held = _row_blocks(matrix, team.size), matrix._layout.sources()
    with team.step("put"):
        exchange = Exchange(team, matrix.dtype)
        buffer = np.empty(max(math.prod(block.shape) for block in blocks), matrix.dtype)

    staged: list[cd.Handle] = []
    partitions: list[cd.Partition] = []
    with team.resources("put") as cleanup:
        cleanup.callback(staged.clear)  # or the traceback of an error would hold their space
        for first in range(0, len(blocks), team.size):
            turn = blocks[first : first + team.size]
            wanted = turn + [NOTHING] * (team.size - len(turn))
            block = Piece(wanted[team.rank], leading(buffer, wanted[team.rank].shape))
            with exchange:
                exchange.move(matrix._piece, held, block, wanted)
            with team.step("put") as step:
                if team.rank < len(turn):
                    staged.append(store.stage(block.values))
                    step.offer = cd.Partition.of(staged[-1])
            partitions += step.offers[: len(turn)]

        with team.step("put") as step:
            if team.rank == ROOT:
                step.offer = store.publish(cd.Partitions.build(partitions, store), name=name)
        object_id = cd.ObjectID(step.offers[ROOT])
        with team.step("put"):
            if is_leader and team.rank != ROOT:
                store.publish(cd.Partitions.build(partitions, store), name=name, id=object_id)
    return object_id


def _row_blocks(matrix: DistMatrix, ranks: int) -> list[Region]:
    """Equally many for each rank, as far as there are rows."""
    rows, columns = matrix.shape
    tallest = max(PARTITION_BYTES // max(columns * matrix.dtype.itemsize, 1), 1)
    count = max(min(math.ceil(rows / (tallest * ranks)) * ranks, rows), 1)
    edges = [rows * at // count for at in range(count + 1)]
    return [Region(range(top, bottom), range(columns)) for top, bottom in itertools.pairwise(edges)]
