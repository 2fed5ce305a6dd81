"""What a name stands for on all the hosts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import crossdock as cd
from crossdock_dask import _frames
from crossdock_dask._cluster import Cluster
from crossdock_dask._hosts import Host, host_names
from crossdock_dask._leases import Held, Lease
from crossdock_dask._plans.layouts import Layout, Piece
from crossdock_dask._plans.parcels import Parcel, refuse_stream
from crossdock_dask._plans.placements import Place

_GLOBALS = ("crossdock::GlobalTensor", "crossdock::GlobalDataFrame")


@dataclass(frozen=True)
class Found:
    """What one host has under a name. An object without partitions is its own part 0."""

    id: cd.ObjectID
    parts: dict[int, Held]
    grid: tuple[int, ...] | None = None
    hosts: Sequence[str] = ()
    divisions: Parcel | None = None


def _find(lease: Lease, id_or_name: str) -> Found | None:
    try:
        node = lease.origin.own_store().node(id_or_name)
    except cd.ObjectNotFound:
        return None
    refuse_stream(node)
    assert node.handle is not None
    lease.keep(node.handle)
    if node.typename not in _GLOBALS:
        return Found(node.handle.id, {0: lease.hold(node.handle)})
    layout = cd.Partitions(node)
    handles = {
        at: member.handle if isinstance(member, cd.Node) else member for at, member in layout.local.items()
    }
    parts = {at: lease.hold(handle) for at, handle in handles.items() if handle is not None}
    divisions = node.members.get(_frames.DIVISIONS)
    return Found(
        node.handle.id, parts, layout.grid, layout.hosts, Parcel.of(divisions) if divisions else None
    )


def exists(lease: Lease, name: str) -> bool:
    return lease.origin.own_store().exists(name)


def stored_layout(cluster: Cluster, hosts: Sequence[Host], lease: Lease, name: str) -> Layout:
    """The client's store decides what a name means, if it knows it."""
    own = _find(lease, name)
    answers = cluster.on(hosts, _find, lease, own.id if own else name)
    found = {host: answer for host, answer in answers.items() if answer is not None}
    if not found:
        raise cd.ObjectNotFound(f"no host has an object named {name!r}.")
    first = next(iter(found.values()))
    if any(answer.id != first.id for answer in found.values()):
        raise cd.ConversionError(
            f"{name!r} names different objects on {host_names(found)}. Refer to one by its id."
        )
    holders: dict[int, list[Piece]] = {}
    for host in sorted(found, key=lambda host: (not host.workers, host.name, host.path)):
        for at, held in found[host].parts.items():
            holders.setdefault(at, []).append(Piece(Place.of(host), held))
    if first.grid is None:
        return Layout(holders[0])
    if missing := [at for at in range(len(first.hosts)) if at not in holders]:
        names = host_names(first.hosts[at] for at in missing)
        raise cd.ObjectNotFound(f"cannot reach the partitions {cd.shortlist(missing)}, stored on {names}.")
    grid = first.grid
    while len(grid) > 1 and grid[-1] == 1:  # what is computed from rows may have fewer dimensions
        grid = grid[:-1]
    return Layout([holders[at][0] for at in range(len(holders))], grid, first.divisions)
