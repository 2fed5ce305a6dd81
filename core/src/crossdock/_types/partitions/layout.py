"""Which partitions an object has, where each lies in it, and which are here."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from crossdock._errors import ArgumentTypeError, ConversionError, shortlist
from crossdock._node import Handle, Node, ObjectID
from crossdock._types.checks import checked, count, require
from crossdock._types.offering import ArrowStream
from crossdock._types.typenames import GLOBALS, PARALLEL_STREAM

if TYPE_CHECKING:
    from crossdock import Store
    from crossdock._types.partitions.partition import Partition


class Partitions:
    """The layout of an object that `assemble` has made. Indexes count in row-major order."""

    grid: tuple[int, ...]
    """The number of partitions along each axis."""
    offsets: tuple[tuple[int, ...], ...]
    """For each axis, where each partition starts, and then the length of the whole. Streams have no axes."""
    ids: list[ObjectID]
    hosts: list[str]
    """The name of the machine on which each partition was stored."""
    local: dict[int, Node | Handle]
    """The partitions that are in this store."""

    __arrow_c_stream__ = ArrowStream(lambda partitions: partitions._handle)

    def __init__(self, node: Node | Handle) -> None:
        node = node.open()
        self._handle = node.handle
        if node.typename not in (*GLOBALS, PARALLEL_STREAM):
            raise ConversionError(
                f"a {node.typename} has no partitions. store.assemble() makes one that has."
            )
        _read(node, self)

    @staticmethod
    def build(partitions: Sequence[Partition], store: Store, grid: Sequence[int] | int | None = None) -> Node:
        """The Node of the whole, for `Store.publish`. It refers to those partitions that `store` has."""
        from crossdock._types.partitions.fitting import build

        return build(partitions, store, grid)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis[-1] for axis in self.offsets)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of each partition."""
        lengths = [[stop - start for start, stop in itertools.pairwise(axis)] for axis in self.offsets]
        return list(itertools.product(*lengths)) if lengths else [()] * len(self.ids)

    @property
    def missing(self) -> list[int]:
        """The partitions that are not in this store."""
        return [index for index in range(len(self.ids)) if index not in self.local]

    def here(self, local: object) -> dict[int, Node | Handle]:
        """The partitions in this store. It raises unless they are all or, with `local=True`, some."""
        if not isinstance(local, bool):
            raise ArgumentTypeError(f"local= takes True or False, not {local!r}.")
        missing = self.missing
        if missing and not (local and self.local):
            hosts = dict.fromkeys(self.hosts[index] for index in missing)
            part = "Pass local=True for the rest alone, or get" if self.local else "Get"
            raise ConversionError(
                f"{len(missing)} of its {len(self.ids)} partitions are not in this store: "
                f"{shortlist(missing, 10)}, stored on {shortlist(hosts, 10)}. "
                f"{part} it under crossdock.for_dask() or for_mpi()."
            )
        return self.local

    def nodes(self, local: object) -> Iterator[Node]:
        """The same, each opened in turn. For many small ones this is quicker than `open()`."""
        found = self.here(local).values()
        return (each if isinstance(each, Node) else each._open_among_many() for each in found)

    def __repr__(self) -> str:
        return f"<Partitions shape={self.shape} grid={self.grid}: {len(self.local)} of {len(self.ids)} here>"


@checked
def _read(node: Node, layout: Partitions) -> None:
    meta = node.meta
    layout.ids = [ObjectID(each) for each in meta["ids"]]
    layout.hosts = list(meta["hosts"])
    layout.offsets = tuple((0, *itertools.accumulate(map(count, axis))) for axis in meta["lengths"])
    layout.grid = tuple(len(axis) - 1 for axis in layout.offsets) or (len(layout.ids),)
    require(0 < len(layout.ids) == len(layout.hosts) == math.prod(layout.grid), "its grid does not fit it")
    members = ((index, node.members.get(str(index))) for index in range(len(layout.ids)))
    layout.local = {index: member for index, member in members if member is not None}
