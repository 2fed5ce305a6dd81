"""Moving elements straight from the ranks that hold them to the ranks that want them."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from mpi4py import MPI

from crossdock_mpi._regions import Array, Piece, Region, leading, tiles
from crossdock_mpi._teams import Team

# Far below MPI's count limit of 2 GiB, and small enough to be packed and unpacked in the cache.
MESSAGE_BYTES = 1 << 20
_OUTBOXES = 3


class Exchange:
    """Make it inside a step. It takes its memory at once, so that `move` cannot fail on one rank alone.

    Call `move` in a `with` block: packed messages travel while the rank works on, until the block ends.
    """

    def __init__(self, team: Team, dtype: np.dtype[Any]) -> None:
        self._team = team
        self._most = MESSAGE_BYTES // dtype.itemsize
        self._inbox, *outboxes = np.empty((1 + _OUTBOXES, self._most), dtype)
        self._outboxes = deque((outbox, MPI.Request()) for outbox in outboxes)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, *details: object) -> None:
        if kind is None:
            MPI.Request.Waitall([request for _, request in self._outboxes])

    def move(self, source: Piece, held: Sequence[Region], target: Piece, wanted: Sequence[Region]) -> None:
        """Fill each rank's `target`, which covers `wanted[rank]`, from the `source`s, which cover `held`."""
        rank, size = self._team.rank, self._team.size
        for shift in range(1, size):
            to, of = (rank + shift) % size, (rank - shift) % size
            outgoing = self._messages(source.within(held[rank] & wanted[to]))
            incoming = self._messages(target.within(held[of] & wanted[rank]))
            for sent, received in itertools.zip_longest(outgoing, incoming):
                self._swap(sent, to, received, of)
        kept = held[rank] & wanted[rank]
        target.within(kept)[...] = source.within(kept)

    def _messages(self, values: Array) -> Iterator[Array]:
        for tile in tiles((values.shape[0], values.shape[1]), self._most):
            yield values[tile.slices]

    def _swap(self, sent: Array | None, to: int, received: Array | None, of: int) -> None:
        comm, requests, landing = self._team.comm, [], received
        if sent is not None and sent.flags.c_contiguous:
            requests.append(comm.Isend(_bytes(sent), to))
        elif sent is not None:
            outbox, earlier = self._outboxes.popleft()
            earlier.Wait()
            packed = leading(outbox, sent.shape)
            packed[...] = sent
            self._outboxes.append((outbox, comm.Isend(_bytes(packed), to)))
        if received is not None:
            landing = received if received.flags.c_contiguous else leading(self._inbox, received.shape)
            requests.append(comm.Irecv(_bytes(landing), of))
        MPI.Request.Waitall(requests)
        if received is not None and landing is not received:
            received[...] = landing


def _bytes(contiguous: Array) -> Array:
    """MPI has no type for some dtypes, such as float16 or a foreign byte order."""
    return contiguous.reshape(-1).view(np.uint8)
