"""Where the Values of a plan lie."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from crossdock_dask._hosts import Host
from crossdock_dask._plans.instructions import Instruction
from crossdock_dask._plans.parcels import Parcel
from crossdock_dask._plans.placements import Place


@dataclass(frozen=True)
class Piece:
    place: Place
    source: Any  # a Held, or the TaskRef of one


@dataclass(frozen=True)
class Layout:
    """Where a Value lies: its partitions in order or, with no grid, its copies."""

    pieces: Sequence[Piece]
    grid: tuple[int, ...] | None = None
    divisions: Parcel | None = None

    @functools.cached_property
    def copies(self) -> dict[Host, Piece]:
        return {piece.place.host: piece for piece in self.pieces}


@dataclass(frozen=True)
class Outcome:
    """What the client needs from the graph for a put, a delete or a fetch."""

    instruction: Instruction
    layout: Layout | None
