"""Running the graph of a plan, and only then changing names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import dask.threaded
import distributed
from dask.task_spec import TaskRef

import crossdock as cd
from crossdock_dask import _frames
from crossdock_dask._cluster import Cluster
from crossdock_dask._leases import Lease
from crossdock_dask._plans.compiling import Compiler
from crossdock_dask._plans.instructions import Instruction, blaming, failure
from crossdock_dask._plans.layouts import Layout, Outcome
from crossdock_dask._publishing import Change, commit


def run(cluster: Cluster, lease: Lease, instructions: Sequence[Instruction]) -> list[Any]:
    compiled = Compiler(cluster, lease, instructions)
    results = _computed(cluster, compiled)
    fetched = [_fetched(outcome, results, lease) for outcome in compiled.fetches]
    changes = [_change(name, outcome, results, lease) for name, outcome in compiled.names.items()]
    if changes:
        with blaming(", ".join(str(outcome.instruction) for outcome in compiled.names.values())):
            commit(cluster, lease, changes)
    return fetched


def _computed(cluster: Cluster, compiled: Compiler) -> dict[Any, Any]:
    """Every task runs, also one whose result nothing reads."""
    graph = compiled.graph.tasks
    read = {key for task in graph.values() for key in task.dependencies}
    keys = [key for key in graph if key not in read]
    if not keys:
        return {}
    get = dask.threaded.get if cluster.client is None else cluster.client.get
    try:
        return dict(zip(keys, get(graph, keys), strict=True))
    except distributed.KilledWorker as error:
        raise failure(compiled.graph.owners[error.task], error) from error


def _results(layout: Layout, results: Mapping[Any, Any]) -> list[Any]:
    return [results[p.source.key] if isinstance(p.source, TaskRef) else p.source for p in layout.pieces]


def _fetched(outcome: Outcome, results: Mapping[Any, Any], lease: Lease) -> Any:
    assert outcome.layout is not None
    options = {"allow_pickle": lease.allow_pickle, **outcome.instruction.options}
    with blaming(outcome.instruction):
        values = [cd.convert(parcel.node(), **options) for parcel in _results(outcome.layout, results)]
    return values if outcome.layout.grid else values[0]


def _change(name: str, outcome: Outcome, results: Mapping[Any, Any], lease: Lease) -> Change:
    layout = outcome.layout
    if layout is None:
        return Change(name)
    made = _results(layout, results)
    if layout.grid is None:
        return Change(name, copies={p.place.host: held for p, held in zip(layout.pieces, made, strict=True)})
    members = {_frames.DIVISIONS: layout.divisions.node()} if layout.divisions else {}
    change = Change(name, [partition for partition, _ in made], layout.grid, members=members)
    with blaming(outcome.instruction):
        change.node(lease.origin.store)  # do the partitions fit together?
    return change
