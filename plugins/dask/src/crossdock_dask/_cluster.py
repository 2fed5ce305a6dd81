"""The hosts behind a Dask client, and calling a function once on each. With no client, there is one."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import functools
import pickle
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import dask.base
import distributed

import crossdock as cd
from crossdock_dask import _leases, _scheduling
from crossdock_dask._hosts import Host, Origin, host_of
from crossdock_dask._leases import Lease

T = TypeVar("T")

_locks: weakref.WeakKeyDictionary[Any, contextlib.AbstractContextManager[Any]] = weakref.WeakKeyDictionary()


def current_client() -> Any:
    """The client that Dask knows here, whether or not it is the chosen scheduler."""
    client = client_of(dask.base.get_scheduler())
    if client is None:
        with contextlib.suppress(ValueError):
            client = distributed.get_client()
    return None if client is None or client.asynchronous else client


def client_of(scheduler: object) -> Any:
    owner = getattr(scheduler, "__self__", None)
    return owner if isinstance(owner, distributed.Client) else None


def on_workers(client: Any, call: Callable[[], T], workers: list[str] | None = None) -> dict[str, T]:
    """The result of each worker that can be reached. Any other failure is raised once all have answered."""
    results = {}
    for worker, reply in client.run(_serve, call, workers=workers, on_error="return").items():
        if isinstance(reply, bytes):
            failure, results[worker] = pickle.loads(reply)
            if failure is not None:
                failure.add_note(f"Raised on the worker {worker}.")
                raise failure
        elif not isinstance(reply, OSError):
            raise reply
    return results


async def _serve(call: Callable[[], object]) -> bytes:
    """Outside the event loop, which must go on answering, and outside the task threads, which may be busy."""

    def answer() -> bytes:
        try:
            return pickle.dumps((None, call()))
        except (cd.CrossdockError, OSError) as error:
            return pickle.dumps((error, None))

    return await asyncio.to_thread(answer)


def _own_host(origin: Origin) -> Host:
    return host_of(origin.own_store())


class Cluster:
    def __init__(self, origin: Origin, client: Any) -> None:
        self.origin = origin
        self.client = client
        self.home = _own_host(origin)

    def hosts(self) -> list[Host]:
        """Every store, with the workers that use it now. The client's is among them, with or without any."""
        workers: dict[Host, list[str]] = {self.home: []}
        if self.client is not None:
            found = on_workers(self.client, functools.partial(_own_host, self.origin))
            for worker, host in sorted(found.items()):
                workers.setdefault(host, []).append(worker)
        hosts = [dataclasses.replace(host, workers=tuple(addresses)) for host, addresses in workers.items()]
        return sorted(hosts, key=lambda host: (host.name, host.path, host.workers))

    def on(self, hosts: Iterable[Host], function: Callable[..., T], *args: Any) -> dict[Host, T]:
        """Call `function` once on each host that can be reached, and on the client's last."""
        hosts, call = list(hosts), functools.partial(function, *args)
        others = {host.workers[0]: host for host in hosts if host != self.home}
        found = on_workers(self.client, call, list(others)) if others else {}
        results = {host: found[worker] for worker, host in others.items() if worker in found}
        return results | {host: call() for host in hosts if host == self.home}

    def honour_pins(self) -> None:
        if self.client is not None:
            self.client.run_on_scheduler(_scheduling.install)

    @contextlib.contextmanager
    def lease(self, allow_pickle: bool) -> Iterator[Lease]:
        """The scheduler ends it if the client does not live to."""
        token = uuid.uuid4().hex
        if self.client is not None:
            self.client.run_on_scheduler(_scheduling.start_lease, token, self.client.id)
        try:
            yield Lease(token, self.origin, allow_pickle)
        finally:
            _leases.end(token)
            if self.client is not None and self.client.status == "running":
                with contextlib.suppress(OSError):  # workers end with their scheduler
                    self.client.run_on_scheduler(_scheduling.end_lease, token)

    def exclusive(self) -> contextlib.AbstractContextManager[Any]:
        """Without this, two puts under one name could each win on some of the hosts."""
        if self.client is None:
            return contextlib.nullcontext()
        client = self.client
        if client not in _locks:  # each Lock leaves a timer in the client's event loop
            _locks[client] = distributed.Lock(
                "crossdock-names", scheduler_rpc=client.scheduler, loop=client.loop
            )
        return _locks[client]
