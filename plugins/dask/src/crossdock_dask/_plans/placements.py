"""From what a user may write for a placement, to hosts and workers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from distributed.comm.addressing import get_address_host

import crossdock as cd
from crossdock_dask._hosts import Host, host_names


@dataclass(frozen=True)
class Place:
    """A store, and those of its workers that are to work on something there."""

    host: Host
    workers: tuple[str, ...]

    @staticmethod
    def of(host: Host) -> Place:
        return Place(host, host.workers)


class Places:
    def __init__(self, hosts: Sequence[Host], client: Any) -> None:
        self.all = [Place.of(host) for host in hosts if host.workers or client is None]
        known = {} if client is None else client.scheduler_info(n_workers=-1)["workers"]
        self._named: dict[object, list[Place]] = {}
        for place in self.all:
            addresses = {get_address_host(worker) for worker in place.workers}
            for name in {place.host, place.host.name, *addresses}:
                self._named.setdefault(name, []).append(place)
        for place in self.all:
            for worker in place.workers:
                name = known.get(worker, {}).get("name", worker)
                self._named[worker] = self._named[name] = [Place(place.host, (worker,))]

    def find(self, name: object) -> list[Place]:
        if name not in self._named:
            shown = str(name) if isinstance(name, Host) else name
            raise cd.ObjectNotFound(
                f"{shown!r} is neither a worker nor a host that has one. The hosts are "
                f"{host_names(place.host for place in self.all)}, and the workers "
                f"{cd.shortlist(worker for place in self.all for worker in place.workers)}."
            )
        return self._named[name]


def by_host(places: Iterable[Place]) -> list[Place]:
    """One place for each host, with all the workers that were named on it."""
    workers: dict[Host, dict[str, None]] = {}
    for place in places:
        workers.setdefault(place.host, {}).update(dict.fromkeys(place.workers))
    return [Place(host, tuple(addresses)) for host, addresses in workers.items()]
