"""The Parts of a stored object, each pinned to the workers that can read it."""

from __future__ import annotations

import math
import pickle
import socket
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import crossdock as cd
from crossdock_dask import _categories
from crossdock_dask._cluster import Cluster, current_client
from crossdock_dask._hosts import Host, Origin
from crossdock_dask._parts import Part, Whole, cut, lost, workers_of

T = TypeVar("T")


class Source:
    """A stored object on its way to becoming a lazy collection."""

    def __init__(self, node: cd.Node, resolvers: cd.ResolverContext, count: int | None) -> None:
        assert node.handle is not None
        assert resolvers.store is not None
        origin = Origin.of(resolvers.store)
        reference = pickle.dumps(node.handle)
        self._cluster = Cluster(origin, current_client())
        self._whole = Whole(node.handle.id, reference, origin, resolvers.allow_pickle, count)
        self._handle = node.handle
        self._cluster.honour_pins()
        self._hosts: dict[int, list[Host]] = {}
        self.label = f"crossdock-{self._whole.id}"

    def hold_for(self, owner: object) -> None:
        """Keep the object in this store, even if it is deleted, for as long as `owner` lives."""
        weakref.finalize(owner, [self._handle].clear).atexit = False

    def regions(self, regions: Sequence[tuple[slice, ...]]) -> list[Part]:
        """Of an object that has no partitions."""
        self._hosts = self._whole.locate(self._cluster)
        workers, reference = workers_of(self._hosts[0]), self._whole.reference
        whole, host = self._whole, socket.gethostname()
        return [
            Part(workers, _size(region), whole, 0, whole.id, host, reference, region, _first(region))
            for region in regions
        ]

    def partitions(self, layout: cd.Partitions, chosen: Sequence[int]) -> list[Part]:
        self._hosts = self._whole.locate(self._cluster)
        if missing := [index for index in chosen if index not in self._hosts]:
            raise lost(self._cluster, self._whole, missing, [layout.hosts[index] for index in missing])
        parts, shapes = [], layout.shapes
        rows_apart = math.prod(layout.grid[1:])
        for index in chosen:
            member = layout.local.get(index)
            handle = member.handle if isinstance(member, cd.Node) else member
            reference = None if handle is None else pickle.dumps(handle)
            workers, size = workers_of(self._hosts[index]), math.prod(shapes[index])
            oid, host, first = layout.ids[index], layout.hosts[index], layout.offsets[0][index // rows_apart]
            parts.append(Part(workers, size, self._whole, index, oid, host, reference, first_row=first))
        return parts

    def examine(self, parts: Sequence[Part], function: Callable[[Any], T]) -> list[T]:
        """`function` of each partition, called where that lies."""
        shares: dict[Host, list[int]] = {}
        for at, part in enumerate(parts):
            host = self._cluster.home if part.reference else self._hosts[part.index][0]
            shares.setdefault(host, []).append(at)
        results: dict[int, T] = {}
        for host, places in shares.items():
            share = [parts[at] for at in places]
            answer = self._cluster.on([host], _examine, share, function)
            if host not in answer:
                raise lost(self._cluster, self._whole, [part.index for part in share], [host.name])
            results.update(zip(places, answer[host], strict=True))
        return [results[at] for at in range(len(parts))]

    def joined_categories(self, parts: Sequence[Part], meta: Any) -> _categories.Dtypes:
        """For each position at which these partitions of a table differ in their categories."""
        if not _categories.dtypes_of(meta):
            return {}
        digests = self.examine(parts, _categories.digests)
        if not (positions := _categories.varying(digests)):
            return {}
        distinct = {tuple(each.values()): part for each, part in zip(digests, parts, strict=True)}
        found = self.examine(list(distinct.values()), _categories.dtypes_of)
        return {
            at: _categories.joined([each[at] for each in found], _categories.label_of(meta, at))
            for at in positions
        }

    def reachable(self, parts: Sequence[Part]) -> list[Any]:
        """Workers cannot call their client, so it sends them now what only its store has."""
        client = self._cluster.client
        if all(part.workers for part in parts) or not any(host.workers for host in self._cluster.hosts()):
            return list(parts)
        return [part if part.workers else client.scatter([part.read_here()], hash=False)[0] for part in parts]


def _examine(parts: Sequence[Part], function: Callable[[Any], T]) -> list[T]:
    return [function(part.read_here()) for part in parts]


def _size(region: tuple[slice, ...]) -> int:
    return math.prod(each.stop - each.start for each in region)


def _first(region: tuple[slice, ...]) -> int:
    return int(region[0].start) if region else 0


def is_stored(node: cd.Node, resolvers: cd.ResolverContext) -> bool:
    return node.handle is not None and resolvers.store is not None


def in_regions(
    node: cd.Node, resolvers: cd.ResolverContext, regions: Sequence[tuple[slice, ...]]
) -> tuple[Source | None, list[Any]]:
    """Under `convert` there is nothing to refer to, so the graph holds the data."""
    if not is_stored(node, resolvers):
        return None, [cut(node, resolvers.default, region, _first(region), None) for region in regions]
    source = Source(node, resolvers, None)
    return source, source.reachable(source.regions(regions))


def chosen_partitions(layout: cd.Partitions, local: object) -> list[int]:
    if not isinstance(local, bool):
        raise cd.ArgumentTypeError(f"local= takes True or False, not {local!r}.")
    if local and not layout.local:
        raise cd.ConversionError("none of its partitions is in this store. Get it without local=True.")
    return list(layout.local if local else range(len(layout.ids)))
