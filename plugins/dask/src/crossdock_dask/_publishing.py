"""Giving a name one meaning on every host: first a rehearsal that changes nothing, then the change."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import crossdock as cd
from crossdock_dask._cluster import Cluster, current_client, on_workers
from crossdock_dask._hosts import Host, Origin, host_names, host_of
from crossdock_dask._leases import Held, Lease

_KEEPER = "dask"

_on_all_hosts: ContextVar[bool] = ContextVar("crossdock_dask_on_all_hosts", default=False)


@dataclass(frozen=True)
class Change:
    """The new meaning of a name: partitions, or copies on some hosts, or with neither, nothing."""

    name: str | None
    partitions: Sequence[cd.Partition] = ()
    grid: tuple[int, ...] | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)
    members: Mapping[str, cd.Node] = field(default_factory=dict)
    copies: Mapping[Host, Held] = field(default_factory=dict)
    id: cd.ObjectID = field(default_factory=lambda: cd.ObjectID(f"o{os.urandom(16).hex()}"))

    def node(self, store: cd.Store) -> cd.Node | None:
        if not self.partitions:
            copy = self.copies.get(host_of(store))
            return None if copy is None else copy.handle().open()
        node = cd.Partitions.build(self.partitions, store, self.grid)
        node.meta.update(self.meta)
        node.members.update(self.members)
        return node

    def share(self, node: cd.Node | None) -> list[int]:
        """The partitions that a host has."""
        return list(cd.Partitions(node).local) if node is not None and self.partitions else []

    def require(self, shares: Mapping[Host, list[int]]) -> None:
        found = {index for share in shares.values() for index in share}
        if lost := [index for index in range(len(self.partitions)) if index not in found]:
            hosts = host_names(self.partitions[at].host for at in lost)
            raise cd.ObjectNotFound(
                f"the partitions {cd.shortlist(lost)} were written on {hosts}, but their worker was lost, or "
                "joined with another store, before they could be listed. Try again."
            )
        if gone := [host for host in self.copies if host not in shares]:
            raise cd.ObjectNotFound(
                f"{host_names(gone)} was lost before {self.name!r} could be stored. Try again."
            )


def commit(cluster: Cluster, lease: Lease, changes: Sequence[Change]) -> None:
    hosts = cluster.hosts()

    def everywhere(function: Any) -> None:
        shares = cluster.on(hosts, function, lease, changes, len(hosts) > 1)
        for at, change in enumerate(changes):
            change.require({host: share[at] for host, share in shares.items()})

    everywhere(_rehearse)
    with cluster.exclusive():
        try:
            everywhere(_apply)
        except BaseException:
            with contextlib.suppress(cd.CrossdockError, OSError):
                cluster.on(hosts, _take_back, lease, [change.id for change in changes])
            raise


def _rehearse(lease: Lease, changes: Sequence[Change], spread: bool) -> list[list[int]]:
    """Find out that the partitions are here, fit together, and leave room for the rest."""
    store = lease.origin.own_store()
    nodes = [change.node(store) for change in changes]
    trials = [store.stage(node) for node in nodes if node is not None and (spread or len(nodes) > 1)]
    del trials
    return [change.share(node) for change, node in zip(changes, nodes, strict=True)]


def _apply(lease: Lease, changes: Sequence[Change], spread: bool) -> list[list[int]]:
    store, shares = lease.origin.own_store(), []
    with _acting_on_all_hosts() if spread else contextlib.nullcontext():
        for change in changes:
            node = change.node(store)
            if node is not None:
                is_elsewhere = spread and len(change.copies) != 1
                store.publish(node, name=change.name, id=change.id, keeper=_KEEPER if is_elsewhere else None)
            elif change.name is not None:
                _delete(store, change.name)
            shares.append(change.share(node))
    return shares


def _take_back(lease: Lease, ids: Sequence[str]) -> None:
    with _acting_on_all_hosts():
        for each in ids:
            _delete(lease.origin.own_store(), each)


def _delete(store: cd.Store, id_or_name: str) -> bool:
    try:
        store.delete(id_or_name)
    except cd.ObjectNotFound:
        return False
    return True


@contextlib.contextmanager
def _acting_on_all_hosts() -> Iterator[None]:
    """Every host does the same, so none has to tell the others."""
    token = _on_all_hosts.set(True)
    try:
        yield
    finally:
        _on_all_hosts.reset(token)


def delete_elsewhere(store: cd.Store, object_id: cd.ObjectID) -> None:
    if _on_all_hosts.get():
        return
    client = current_client()
    if client is None:
        raise cd.CrossdockError("no Dask client is connected through which to reach them")
    if not any(on_workers(client, functools.partial(_delete_here, Origin.of(store), object_id)).values()):
        raise cd.CrossdockError("no worker of the connected Dask cluster has found it in its store")


def _delete_here(origin: Origin, object_id: cd.ObjectID) -> bool:
    with _acting_on_all_hosts():
        return _delete(origin.own_store(), object_id)
