"""A source with partitions on several hosts. Each is worked on where it lies, and its result stays there."""

from __future__ import annotations

import functools
import os
import pickle
import socket
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

import crossdock as cd
from crossdock import extend
from crossdock_map import _dask, _pieces, _results
from crossdock_map._inputs import Source
from crossdock_map._outputs import Seen
from crossdock_map._planning import Plan
from crossdock_map._working import Worker

_VARIABLE = "CROSSDOCK_STORE"


def is_spread(node: cd.Node) -> bool:
    if node.typename in ("crossdock::GlobalDataFrame", "crossdock::GlobalTensor"):
        return bool(cd.Partitions(node).missing)
    return any(is_spread(member.open()) for member in node.members.values())


@dataclass(frozen=True)
class _Task:
    """What runs beside each partition of a source that lies on several hosts."""

    worker: Worker
    store: cd.Store  # the client's
    variable: str | None  # its CROSSDOCK_STORE
    is_personal: bool  # whether it is the default store, whose path differs between users
    how: dict[str, Any]
    offsets: list[int]
    __name__ = "map"  # of its tasks

    def own_store(self) -> cd.Store:
        """The store that the plugin `dask` gives this process."""
        has_its_own = os.environ.get(_VARIABLE, "") not in ("", self.variable)
        store = cd.connect() if has_its_own or self.is_personal else self.store
        return self.store if store.path == self.store.path else store  # the former has the limit and spill

    def __call__(self, partition: Any, partition_info: Any = None, block_id: Any = None) -> _Done:
        import distributed

        at, store, job = (
            block_id[0] if block_id else partition_info["number"],
            self.own_store(),
            self.worker.job,
        )
        self.worker.hold(rows := store.stage(partition))
        source = Source(store, rows, first_row=self.offsets[at], **self.how)
        plan = Plan(self.worker, source)
        if source.rows or self.offsets[-1] == at == 0:
            plan.do_here()
        self.worker.hold(*(run.piece.handle for run in plan.runs))
        base = rows if job.attach and source.is_table else None
        return _Done(distributed.get_worker().address, pickle.dumps((base, plan.runs)), plan.seen)

    def __dask_tokenize__(self) -> str:
        return self.worker.token

    def settle(self, done: _Done, schema: Any) -> tuple[list[cd.Partition], list[cd.Partition]]:
        """The partitions of the result for one of the source, and its pieces."""
        store, (base, runs) = self.own_store(), pickle.loads(done.work)
        partitions = pieces = _pieces.settled(store, runs, schema)
        if base is not None:  # a view cannot be a partition, so this is its copy
            partitions = [store.stage(store.view(base, add=_pieces.whole(store, pieces)))]
        self.worker.hold(*pieces, *partitions)
        return list(map(cd.Partition.of, partitions)), list(map(cd.Partition.of, pieces))

    def publish(self, result: _Result, store: cd.Store | None = None) -> None:
        store = store or self.own_store()
        table = store.handle(store.publish(cd.Partitions.build(result.partitions, store), id=result.table))
        store.delete(table)  # only the result holds it, but a view of it must find it by one id on all hosts
        pieces = None if self.worker.job.name is None else cd.Partitions.build(result.pieces, store)
        node = _results.result_node(
            store,
            table,
            source=None,
            part=result.part,
            pieces=pieces,
            note=result.note,
            function=self.worker.job.function,
        )
        store.publish(node, name=result.name, id=result.id, keeper="dask")
        if result.name is not None:
            _pieces.forget_unfinished(store, result.name)

    def host(self) -> tuple[str, str]:
        return socket.gethostname(), self.own_store().path


class _Done(NamedTuple):
    address: str
    work: bytes  # pickled Handles, which mean something only there
    seen: Seen | None


class _Result(NamedTuple):
    id: str
    table: str
    name: str | None
    part: str | None
    note: str
    partitions: list[cd.Partition]
    pieces: list[cd.Partition]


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
    if worker.job.attach:
        _results.refuse_repeats(handle.open())
    if how["options"]:  # or each partition would learn its own
        how = how | {
            "options": how["options"] | {"like": cd.tabular.coding(handle, store=store, **how["options"])}
        }
    rows, addresses = store.get(handle, framework="dask"), list(client.nthreads())
    if is_array := hasattr(rows, "chunks") and not hasattr(rows, "divisions"):
        rows = rows.rechunk(dict.fromkeys(range(1, rows.ndim), -1))
        lengths = rows.chunks[0]
    else:
        lengths = rows.map_partitions(len).compute()
    variable = os.environ.get(_VARIABLE) or None
    is_personal = variable is None and cd.connect().path == store.path
    task = _Task(worker, store, variable, is_personal, how, np.cumsum([0, *lengths]).tolist())
    if is_array:
        tasks = rows.map_blocks(task, meta=rows._meta).to_delayed().ravel().tolist()
    else:
        tasks = rows.map_partitions(task, meta=rows._meta, enforce_metadata=False).to_delayed()
    advance = extend.progress.counter("partitions", len(tasks))

    results = functools.partial(_dask.results, client, addresses=addresses)

    def at(address: str, function: Callable[..., Any], *arguments: Any) -> Any:
        return client.submit(functools.partial(function, *arguments), workers=[address], pure=False)

    with _dask.sent(client, worker, addresses):
        done = [each for each in results(client.compute(tasks), advance=advance) if each.seen is not None]
        schema = functools.reduce(Seen.joined, (each.seen for each in done)).schema
        partitions, pieces = zip(
            *results([at(each.address, task.settle, each, schema) for each in done]), strict=True
        )
        ids = (f"o{os.urandom(16).hex()}" for _ in range(2))
        part = handle.open().meta.get("part")
        result = _Result(next(ids), next(ids), name, part, note, [*chain(*partitions)], [*chain(*pieces)])
        task.publish(result, store)  # first, which frees the name's old object on all hosts
        hosts = {host: address for address, host in client.run(task.host).items()}
        hosts.pop((socket.gethostname(), store.path), None)
        try:
            results([at(address, task.publish, result) for address in hosts.values()])
        except BaseException:
            store.delete(result.id, missing_ok=True)
            raise
    return store.handle(result.id)
