"""The tasks of a plan, and those that carry an object to where one is needed."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from dask.task_spec import Task, TaskRef

from crossdock_dask._cluster import Cluster
from crossdock_dask._leases import Lease
from crossdock_dask._plans import steps
from crossdock_dask._plans.instructions import Instruction
from crossdock_dask._plans.layouts import Layout, Piece
from crossdock_dask._plans.parcels import Parcel
from crossdock_dask._plans.placements import Place


class Graph:
    def __init__(self, cluster: Cluster, lease: Lease) -> None:
        self.tasks: dict[Any, Task] = {}
        self.owners: dict[Any, str] = {}  # the instruction of each task
        self._cluster, self._lease = cluster, lease

    def begin(self, instruction: Instruction) -> None:
        """The tasks that are added from now on belong to this instruction."""
        self.instruction, self.text = instruction, str(instruction)

    def copied(self, layout: Layout, places: Sequence[Place]) -> Layout:
        first, parcel, pieces = layout.pieces[0], None, []
        for place in places:
            if place.host in layout.copies:
                pieces.append(Piece(place, layout.copies[place.host].source))
            else:
                parcel = self._sent(first, None) if parcel is None else parcel
                pieces.append(self.add(place, None, steps.receive, parcel))
        return Layout(pieces)

    def moved(self, piece: Piece, place: Place, part: int) -> Piece:
        if piece.place.host == place.host:
            return Piece(place, piece.source)
        return self.add(place, part, steps.receive, self._sent(piece, part))

    def _sent(self, piece: Piece, part: int | None) -> Any:
        parcel = self.add(piece.place, part, steps.send, piece.source).source
        return self._cluster.client.scatter([parcel], hash=False)[0] if isinstance(parcel, Parcel) else parcel

    def each(self, layout: Layout, pieces: Sequence[Piece], action: Callable[..., Any]) -> Layout:
        made = [
            self.add(p.place, at if layout.grid else None, action, p.source) for at, p in enumerate(pieces)
        ]
        return dataclasses.replace(layout, pieces=made)

    def add(self, place: Place, part: int | None, action: Callable[..., Any], *sources: Any) -> Piece:
        """What lies in a store that only the client has is dealt with by the client, now."""
        step = steps.Step(place.workers, 1, self._lease, place.host, self.text, part, action)
        if self.is_clients(place):
            return Piece(place, steps.perform(step, *sources))
        name = f"crossdock-{self.instruction.verb}-{self._lease.token}"
        key = name, self.instruction.number, len(self.tasks)
        self.tasks[key], self.owners[key] = Task(key, steps.perform, step, *sources), self.text
        return Piece(place, TaskRef(key))

    def is_clients(self, place: Place) -> bool:
        return self._cluster.client is not None and not place.workers
