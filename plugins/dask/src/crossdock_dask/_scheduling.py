"""The scheduler's part: running tasks where their data lies, and ending the leases of a lost client."""

from __future__ import annotations

import asyncio
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from dask.task_spec import Alias, DataNode, Task
from distributed import SchedulerPlugin

from crossdock_dask import _leases

_NAME = "crossdock"
_MARK = "crossdock-pinned"


@dataclass(frozen=True)
class Pin:
    """As an argument of a task, this makes it run on one of these workers, for as long as one is alive.

    Annotations cannot do that: DataFrames ignore them, and Arrays lose them when tasks are fused.
    """

    workers: tuple[str, ...]
    weight: int  # of several in a fused task, the heaviest wins


def _pins(node: object) -> Iterator[Pin]:
    if isinstance(node, Pin):
        yield node
    elif isinstance(node, Task):
        for argument in (*node.args, *node.kwargs.values()):
            yield from _pins(argument)
    elif isinstance(node, DataNode):
        yield from _pins(node.value)
    elif type(node) is dict and isinstance(next(iter(node.values()), None), Task | DataNode | Alias):
        for inner in node.values():  # the graph inside a fused task
            yield from _pins(inner)


class _Placer(SchedulerPlugin):
    def __init__(self) -> None:
        self.clients: dict[str, str] = {}  # by the token of each lease
        self._endings: set[asyncio.Task[None]] = set()

    def update_graph(self, scheduler: Any, *, tasks: Iterable[Any], **_: Any) -> None:
        for task in map(scheduler.tasks.__getitem__, tasks):
            if task.state != "released" or task.worker_restrictions or task.host_restrictions:
                continue
            weights: Counter[tuple[str, ...]] = Counter()
            for pin in _pins(task.run_spec):
                if any(worker in scheduler.workers for worker in pin.workers):
                    weights[pin.workers] += pin.weight
            if weights and not task.resource_restrictions:
                # Not loose, or idle workers of other hosts would steal the task.
                task.worker_restrictions = set(weights.most_common(1)[0][0])
                task.loose_restrictions = False
                task.metadata = {**(task.metadata or {}), _MARK: True}

    def remove_worker(self, scheduler: Any, worker: str, *, stimulus_id: str, **_: Any) -> None:
        """A task must not wait for them for ever. Elsewhere, it fetches its data or says what is lost."""
        stranded = {}
        for task in scheduler.tasks.values():
            pinned = task.worker_restrictions if _MARK in (task.metadata or ()) else None
            if pinned and not any(address in scheduler.workers for address in pinned):
                task.worker_restrictions = None
                if task.state == "no-worker":
                    stranded[task.key] = "processing"
        scheduler.transitions(stranded, stimulus_id)

    def remove_client(self, scheduler: Any, client: str) -> None:
        for token in [token for token, owner in self.clients.items() if owner == client]:
            ending = asyncio.create_task(end_lease(token, scheduler))
            self._endings.add(ending)
            ending.add_done_callback(self._endings.discard)


def install(dask_scheduler: Any) -> None:
    if _NAME not in dask_scheduler.plugins:
        dask_scheduler.add_plugin(_Placer(), name=_NAME)


def start_lease(token: str, client: str, dask_scheduler: Any) -> None:
    install(dask_scheduler)
    dask_scheduler.plugins[_NAME].clients[token] = client


async def end_lease(token: str, dask_scheduler: Any) -> None:
    dask_scheduler.plugins[_NAME].clients.pop(token, None)
    message = {"op": "run", "function": pickle.dumps(_end_here), "args": pickle.dumps((token,))}
    await dask_scheduler.broadcast(msg=message, on_error="ignore")


async def _end_here(token: str) -> None:
    await asyncio.to_thread(_leases.end, token)
