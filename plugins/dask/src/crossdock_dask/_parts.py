"""What a task of a lazy collection holds in place of data, and how it reads that on any worker."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import distributed
import numpy as np
import pandas as pd
import pyarrow as pa

import crossdock as cd
from crossdock_dask import _frames
from crossdock_dask._categories import Recoding
from crossdock_dask._cluster import Cluster, current_client
from crossdock_dask._hosts import Host, Origin, host_names
from crossdock_dask._scheduling import Pin
from crossdock_dask._view_nodes import region_of

_ARROW = (pa.Table, pa.RecordBatch)
_FETCH_PRIORITY = 1000
_NOT_HERE = (cd.ObjectNotFound, PermissionError)  # the client's store may be another user's


@dataclass(frozen=True)
class Whole:
    """The object that was got. It holds nothing, since a scheduler keeps tasks long after they have run."""

    id: cd.ObjectID
    reference: bytes  # its pickled Handle
    origin: Origin
    allow_pickle: bool
    count: int | None  # of its partitions, if it has any

    def locate(self, cluster: Cluster) -> dict[int, list[Host]]:
        """The hosts from which each partition can be read."""
        found: dict[int, list[Host]] = {}
        for host, share in cluster.on(cluster.hosts(), Whole._share, self).items():
            for index in share:
                found.setdefault(index, []).append(host)
        return found

    def _share(self) -> set[int]:
        """What this process can read: in the client's store if that is on its machine, and in its own."""
        own, share = self.origin.own_store(), set[int]()
        with contextlib.suppress(*_NOT_HERE):
            node = pickle.loads(self.reference).open()
            share.update([0] if self.count is None else cd.Partitions(node).local)
        if self.count is not None and own.path != self.origin.store.path:
            with contextlib.suppress(cd.ObjectNotFound, cd.ConversionError):  # the latter: it is a container
                share.update(cd.Partitions(own.handle(self.id)).local)
        return share


@dataclass(frozen=True)
class Part(Pin):
    """A partition, or a region of an object that has none."""

    whole: Whole
    index: int
    id: cd.ObjectID
    host: str
    reference: bytes | None  # a pickled Handle, if the client's store has it
    region: tuple[slice, ...] = ()
    first_row: int = 0
    recoding: Recoding | None = None

    def __dask_tokenize__(self) -> tuple[object, ...]:
        how = self.whole.allow_pickle, repr(self.region), self.recoding and self.recoding.token
        return self.whole.id, self.index, self.reference, *how

    def read_here(self, columns: list[Any] | None = None) -> Any:
        handle = (
            pickle.loads(self.reference) if self.reference else self.whole.origin.own_store().handle(self.id)
        )
        resolve = functools.partial(cd.convert, framework="default", allow_pickle=self.whole.allow_pickle)
        value = cut(handle.open(), resolve, self.region, self.first_row, columns)
        return value if self.recoding is None else self.recoding(value, is_projected=columns is not None)


def cut(
    node: cd.Node, resolve: Any, region: tuple[slice, ...], first_row: int, columns: list[Any] | None
) -> Any:
    """Arrow has no index, so its rows are numbered from `first_row`."""
    if node.typename == "crossdock::Tensor":
        array: Any = np.asarray(resolve(node))
        return array[(*region, ...)]
    rows, positions = region[0] if region else slice(None), None
    if node.typename in _frames.ARROW:  # unified first, or a code would mean something else in each slice
        table = pa.table(resolve(node) if columns is None else resolve(node).select(columns))
        return _frames.from_arrow(table.unify_dictionaries()[rows], first_row)
    if columns is not None and len(columns) != node.meta["shape"][1]:  # no other column is decoded
        none = region_of(node, slice(0), resolve)
        names = pd.Index(none.schema.names if isinstance(none, _ARROW) else none.columns)
        positions = names.get_indexer(columns).tolist()
    value = region_of(node, rows, resolve, positions)
    if isinstance(value, _ARROW):
        return _frames.from_arrow(value, first_row)
    return np.asarray(value)[(slice(None), *region[1:])] if isinstance(value, np.ndarray) else value


def read(part: Any) -> Any:
    return read_columns(part, None)


def read_columns(part: Any, columns: list[Any] | None) -> Any:
    """`part` is the data itself where the client had to send it."""
    if not isinstance(part, Part):
        return part if columns is None or len(columns) == part.shape[1] else part[columns]
    with contextlib.suppress(*_NOT_HERE):
        return part.read_here(columns)
    with _client_for_waiting() as client:
        return _fetch(Cluster(part.whole.origin, client), part, columns)


@contextlib.contextmanager
def _client_for_waiting() -> Iterator[Any]:
    """A task that waits for another must give up its worker's thread, which that one may need."""
    try:
        distributed.get_worker()
    except ValueError:
        yield current_client()
    else:
        with distributed.worker_client() as client:
            yield client


@functools.lru_cache(maxsize=32)
def _last_seen(whole: cd.ObjectID) -> dict[int, tuple[str, ...]]:
    """The workers of each partition. Asking every host for each task would take quadratic time."""
    return {}


def _fetch(cluster: Cluster, part: Part, columns: list[Any] | None) -> Any:
    def attempt(workers: tuple[str, ...]) -> Any:
        pinned = dataclasses.replace(part, workers=workers)
        future = cluster.client.submit(_send, pinned, columns, pure=False, priority=_FETCH_PRIORITY)
        try:
            return future.result()
        finally:
            future.release()

    cluster.honour_pins()
    seen = _last_seen(part.whole.id)
    workers = seen.get(part.index, part.workers) if cluster.client is not None else ()
    if workers and (value := attempt(workers)) is not None:
        return value
    found = part.whole.locate(cluster)
    seen.update({index: workers_of(hosts) for index, hosts in found.items()})
    workers = workers_of(found.get(part.index, ()))
    if workers and (value := attempt(workers)) is not None:
        return value
    count = part.whole.count or 1
    missing = [index for index in range(count) if index not in found or index == part.index]
    raise lost(cluster, part.whole, missing, [part.host])


def _send(part: Part, columns: list[Any] | None) -> Any:
    try:
        return part.read_here(columns)
    except _NOT_HERE:
        return None


def workers_of(hosts: Sequence[Host]) -> tuple[str, ...]:
    return hosts[0].workers if len(hosts) == 1 else tuple(worker for host in hosts for worker in host.workers)


def lost(cluster: Cluster, whole: Whole, missing: Sequence[int], hosts: Sequence[str]) -> cd.ObjectNotFound:
    share = f"{len(missing)} of the {whole.count} partitions of {whole.id} ({cd.shortlist(missing)})"
    what = whole.id if whole.count is None else share
    if cluster.client is None:
        remedy = (
            "No Dask client is connected: start one, or pass local=True for the partitions that are here. If "
            "the object was deleted or replaced, get it again"
        )
    else:
        remedy = "Start a worker on the store that was lost or, if the object was deleted, put it again"
    return cd.ObjectNotFound(f"cannot reach {what}, stored on {host_names(hosts)}. {remedy}.")
