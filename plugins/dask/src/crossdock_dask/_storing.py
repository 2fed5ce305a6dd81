"""Builders: each task that makes a partition writes it into the store of its own host."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.base
import numpy as np

import crossdock as cd
from crossdock_dask import _categories, _frames
from crossdock_dask._cluster import Cluster, client_of
from crossdock_dask._hosts import Host, Origin, host_of
from crossdock_dask._leases import Lease
from crossdock_dask._publishing import Change, commit

_Compute = Callable[[list[Any]], list["_Written"]]
_Write = Callable[[Cluster, Lease, "_Writer", _Compute], Change]


@dataclass(frozen=True)
class _Written:
    partition: cd.Partition
    host: Host
    categories: dict[int, str]
    handle: cd.Handle | None  # only on its way from a process of a pool


@dataclass(frozen=True)
class _Writer:
    lease: Lease
    has_client: bool

    def __call__(self, value: Any) -> _Written:
        lease, store = self.lease, self.lease.origin.own_store()
        handle = store.stage(value, allow_pickle=lease.allow_pickle)
        in_pool = not self.has_client and not lease.origin.is_here
        (lease.keep_briefly if in_pool else lease.keep)(handle)
        categories = _categories.digests(value) if hasattr(value, "iloc") else {}
        return _Written(cd.Partition.of(handle), host_of(store), categories, handle if in_pool else None)

    def __dask_tokenize__(self) -> str:
        return self.lease.token


def build_array(array: Any, builders: cd.BuilderContext) -> cd.Node | cd.CustomPut:
    if builders.store is None or not array.ndim:
        return builders(np.asanyarray(array.compute()))

    def write(cluster: Cluster, lease: Lease, writer: _Writer, compute: _Compute) -> Change:
        tasks = array.map_blocks(writer, meta=array._meta, name=f"crossdock-put-{lease.token}")
        written = compute(tasks.to_delayed().ravel().tolist())
        return Change(None, [each.partition for each in written], array.numblocks)

    return _put(array, builders, builders.store, write)


def build_frame(frame: Any, builders: cd.BuilderContext) -> cd.Node | cd.CustomPut:
    if builders.store is None:
        return builders(frame.compute())

    def write(cluster: Cluster, lease: Lease, writer: _Writer, compute: _Compute) -> Change:
        # The optimizer may join partitions, so only its result has the right divisions.
        tasks = frame.map_partitions(writer, meta=frame._meta, enforce_metadata=False).optimize()
        written = _with_fitting_empties(cluster, writer, compute(tasks.to_delayed(optimize_graph=False)))
        meta = {_frames.VARYING: _categories.varying(each.categories for each in written)}
        members = {_frames.DIVISIONS: builders(list(tasks.divisions))} if tasks.known_divisions else {}
        return Change(None, [each.partition for each in written], None, meta, members)

    return _put(frame, builders, builders.store, write)


def _put(
    collection: Any, builders: cd.BuilderContext, store: cd.Store, write: _Write
) -> cd.Node | cd.CustomPut:
    scheduler: Any = dask.base.get_scheduler(collections=[collection])
    cluster, allow_pickle = Cluster(Origin.of(store), client_of(scheduler)), builders.allow_pickle

    def run(lease: Lease) -> Change:
        def compute(tasks: list[Any]) -> list[_Written]:
            # They share one graph, which dask.compute would merge with itself once for each.
            written: list[_Written] = list(scheduler(tasks[0].dask, [task.key for task in tasks]))
            for each in written:
                if each.handle is not None:
                    lease.keep(each.handle)
            return written

        return write(cluster, lease, _Writer(lease, cluster.client is not None), compute)

    def put_on_all_hosts(name: str | None) -> cd.ObjectID:
        with cluster.lease(allow_pickle) as lease:
            change = dataclasses.replace(run(lease), name=name)
            commit(cluster, lease, [change])
        return change.id

    hosts = cluster.hosts()
    if len(hosts) > 1 or (cluster.client is not None and not hosts[0].workers):
        return cd.CustomPut(put_on_all_hosts)
    with cluster.lease(allow_pickle) as lease:
        change = run(lease)
        node = change.node(store)
    assert node is not None
    change.require({cluster.home: change.share(node)})
    return node


def _with_fitting_empties(cluster: Cluster, writer: _Writer, written: list[_Written]) -> list[_Written]:
    """pandas often gives a result with no rows other dtypes than it gives one with some."""
    filled = [each for each in written if each.partition.shape[0]]
    if len(filled) in (0, len(written)):
        return written
    hosts = [host for host in cluster.hosts() if host == filled[0].host]
    empty = cluster.on(hosts, _write_emptied, writer, filled[0].partition.id).get(filled[0].host)
    if empty is None:  # that host is lost, which the commit reports
        return written
    return [each if each.partition.shape[0] else empty for each in written]


def _write_emptied(writer: _Writer, partition: cd.ObjectID) -> _Written:
    lease = writer.lease
    return writer(_frames.emptied(lease.value(lease.origin.own_store().handle(partition))))
