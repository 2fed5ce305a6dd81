"""A source with partitions on several hosts. Each is worked on where it lies, and its result stays there."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import socket
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import crossdock as cd
from crossdock import extend
from crossdock_map import _dask, _pieces, _places, _results
from crossdock_map._inputs import Source
from crossdock_map._outputs import Seen
from crossdock_map._planning import Plan
from crossdock_map._working import Worker

_VARIABLE = "CROSSDOCK_STORE"


class _Host(NamedTuple):
    addresses: list[str]  # of its workers
    source: bytes  # a pickled Handle, which means something only there
    partitions: list[int]


class _Done(NamedTuple):
    address: str
    runs: bytes  # pickled
    seen: Seen
    empty: Any  # the source with no rows, if the result is to be a view of it


class _Result(NamedTuple):
    id: str
    table: str
    name: str | None
    about: _results.About
    partitions: list[cd.Partition]
    empty: Any
    schema: Any


@dataclass(frozen=True)
class _Task:
    """What runs on the hosts."""

    worker: Worker
    store: cd.Store  # the client's
    variable: str | None  # its CROSSDOCK_STORE
    is_personal: bool  # whether it is the default store, whose path differs between users
    how: dict[str, Any]

    def own_store(self) -> cd.Store:
        """The store that the plugin `dask` gives this process."""
        has_its_own = os.environ.get(_VARIABLE, "") not in ("", self.variable)
        store = cd.connect() if has_its_own or self.is_personal else self.store
        return self.store if store.path == self.store.path else store  # the former has the limit and spill

    def host(self) -> tuple[str, str]:
        return socket.gethostname(), self.own_store().path

    def receive(self, addresses: list[str], sent: _places.Sent) -> _Host:
        store = self.own_store()
        found = sent.arrived(store)
        self.worker.hold(
            source := found if isinstance(found, cd.Handle) else _results.stored(store, found, None)
        )
        return _Host(addresses, pickle.dumps(source), [*cd.Partitions(_places.whole_of(source.open())).local])

    def work(self, whole: bytes, rows: range) -> _Done:
        import distributed

        store = self.own_store()
        own = store.view(pickle.loads(whole), rows=slice(rows.start, rows.stop))
        plan = Plan(self.worker, source := Source(store, own, first_row=rows.start, **self.how))
        plan.do_here()
        self.worker.hold(*(run.piece.handle for run in plan.runs))
        assert plan.seen is not None
        empty = None
        if self.worker.job.attach and source.is_table:
            empty = _places.without_rows(store, own)
        return _Done(distributed.get_worker().address, pickle.dumps(plan.runs), plan.seen, empty)

    def settle(self, runs: bytes, schema: Any) -> list[cd.Partition]:
        self.worker.hold(*(pieces := _pieces.settled(self.own_store(), pickle.loads(runs), schema)))
        return list(map(cd.Partition.of, pieces))

    def publish(self, result: _Result, whole: bytes, store: cd.Store | None = None) -> None:
        store, about, view = store or self.own_store(), result.about, None
        node = _results.whole_node(store, result.partitions, about)
        table = store.handle(store.publish(node, id=result.table))
        store.delete(table)  # only the result holds it, but a view of it must find it by one id on all hosts
        if result.empty is not None:
            view = _places.with_columns(store, pickle.loads(whole), table, result.empty, result.schema)
        node = _results.result_node(store, table, view, about, self.worker.job.name is not None)
        store.publish(node, name=result.name, id=result.id, keeper="dask")
        if result.name is not None:
            _pieces.forget_unfinished(store, result.name)


def on_hosts(
    client: Any,
    store: cd.Store,
    handle: cd.Handle,
    worker: Worker,
    how: dict[str, Any],
    name: str | None,
    note: str,
) -> cd.Handle:
    """For a source with partitions on other hosts. Those of the result stay where they are made."""
    if how["options"]:  # or each partition would learn its own
        how = how | {
            "options": how["options"] | {"like": cd.tabular.coding(handle, store=store, **how["options"])}
        }
    variable = os.environ.get(_VARIABLE) or None
    task = _Task(worker, store, variable, variable is None and cd.connect().path == store.path, how)
    addresses: dict[tuple[str, str], list[str]] = {}
    for address, host in client.run(task.host).items():
        addresses.setdefault(host, []).append(address)
    everyone = [address for own in addresses.values() for address in own]
    results = functools.partial(_dask.results, client, addresses=everyone)

    def at(workers: list[str], function: Callable[..., Any], *arguments: Any) -> Any:
        return client.submit(functools.partial(function, *arguments), workers=workers, pure=False)

    def hosts_of(source: cd.Handle) -> list[_Host]:
        sent = _places.Sent.of(source.open())
        return results([at(own[:1], task.receive, own, sent) for own in addresses.values()])

    with _dask.sent(client, worker, everyone), contextlib.ExitStack() as stack:
        source, hosts, runs = handle, hosts_of(handle), _places.runs_of(handle.open())
        found = sorted(number for host in hosts for number in host.partitions)
        if runs is None or found != [*range(len(cd.Partitions(_places.whole_of(handle.open())).ids))]:
            source = _gathered(store, handle, name)
            stack.callback(store.delete, source, missing_ok=True)
            hosts, runs = hosts_of(source), _places.runs_of(source.open())
        host_of = {number: host for host in hosts for number in host.partitions}
        tasks = [at(host_of[n].addresses, task.work, host_of[n].source, rows) for n, rows in runs or ()]
        done = results(tasks, advance=extend.progress.counter("partitions", len(tasks)))
        schema, empty = functools.reduce(Seen.joined, (each.seen for each in done)).schema, done[0].empty
        pieces = results([at([each.address], task.settle, each.runs, schema) for each in done])
        about = _results.About.of(
            handle.open(), empty is not None and source is handle, note, worker.job.function
        )
        ids = (f"o{os.urandom(16).hex()}" for _ in range(2))
        result = _Result(next(ids), next(ids), name, about, [*chain(*pieces)], empty, schema)
        task.publish(
            result, pickle.dumps(source), store
        )  # first, which frees the name's old object on all hosts
        others = [
            host
            for key, host in zip(addresses, hosts, strict=True)
            if key != (socket.gethostname(), store.path)
        ]
        try:
            results([at(host.addresses[:1], task.publish, result, host.source) for host in others])
        except BaseException:
            store.delete(result.id, missing_ok=True)
            raise
    return store.handle(result.id)


def _gathered(store: cd.Store, source: cd.Handle, name: str | None) -> cd.Handle:
    """A copy on the workers' hosts, in which each run of rows is whole on one."""
    rows = store.get(source, framework="dask")
    if not hasattr(rows, "divisions"):
        rows = rows.rechunk(dict.fromkeys(range(1, rows.ndim), -1))
    return store.handle(store.put(rows, name=name and f"{name}.unfinished/source"))
