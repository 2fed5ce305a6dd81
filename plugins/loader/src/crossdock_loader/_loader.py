"""The Loader: its arguments, its epochs and its state."""

from __future__ import annotations

import itertools
import secrets
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, Self

import crossdock as cd
from crossdock_loader._buffers import PrivateBlocks
from crossdock_loader._errors import choice, flag, whole
from crossdock_loader._fetching import is_async
from crossdock_loader._handover import Handover
from crossdock_loader._job import Job
from crossdock_loader._keras import offer_to_keras
from crossdock_loader._order import Order
from crossdock_loader._processes.pool import Processes
from crossdock_loader._progress import Position, Progress
from crossdock_loader._sources.stored import open_source
from crossdock_loader._task import Task, Workers
from crossdock_loader._threads import Threads


class Loader:
    """Batches of `source`, as the types of the framework that is active now. Each pass is the next epoch.

    `source` is the id or name of a stored tensor, table or dataset, or has `__len__` and `__getitem__`,
    which may be async. `options` are those of a table, such as `label=`.
    """

    def __init__(
        self,
        source: Any,
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        sampler: Iterable[int] | None = None,
        transform: Callable[..., Any] | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        drop_last: bool = False,
        num_workers: int = 0,
        mode: Literal["thread", "process"] = "thread",
        prefetch: int = 2,
        rank: int = 0,
        world_size: int = 1,
        framework: str | None = None,
        remainder: Literal["pad", "drop", "uneven"] = "pad",
        concurrency: int = 64,
        start_method: Literal["spawn", "fork"] = "spawn",
        store: cd.Store | None = None,
        **options: Any,
    ) -> None:
        self._order = Order(
            whole("batch_size=", batch_size, 1),
            flag("shuffle=", shuffle),
            sampler,
            flag("drop_last=", drop_last),
            whole("rank=", rank, 0),
            whole("world_size=", world_size, 1),
            choice("remainder=", remainder, "pad", "drop", "uneven"),
        )
        if seed is None:  # ranks that drew their own would shuffle differently, and their shares overlap
            seed = 0 if world_size > 1 else secrets.randbits(63)
        self._seed = whole("seed=", seed, 0)
        self._num_workers = whole("num_workers=", num_workers, 0)
        self._mode = choice("mode=", mode, "thread", "process")
        self._prefetch = whole("prefetch=", prefetch, 1)
        self._concurrency = whole("concurrency=", concurrency, 1)
        self._start_method = choice("start_method=", start_method, "spawn", "fork")
        self._handover = Handover(framework)
        self._job = Job(open_source(source, store, options), transform, collate_fn)
        self._progress = Progress()
        self._reset_workers()

    def _reset_workers(self) -> None:
        self._starting = threading.Lock()
        self._blocks = PrivateBlocks(spare=4 * (self._num_workers * self._prefetch + 1))
        self._threads: weakref.WeakSet[Threads] = weakref.WeakSet()
        self._processes: Processes | None = None
        self._samples_in_processes = 0
        if self._handover.framework == "tensorflow":
            offer_to_keras(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("_starting", "_blocks", "_threads", "_processes"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset_workers()

    @property
    def batch_size(self) -> int:
        return self._order.batch_size

    def __len__(self) -> int:
        """The number of this rank's batches in a whole epoch."""
        return self._order.count(len(self._job.source))

    def __iter__(self) -> Iterator[Any]:
        return self._epoch(self._progress.begin(), self._seed)

    def _epoch(self, position: Position, seed: int) -> Iterator[Any]:
        samples = len(self._job.source)
        batches = itertools.islice(self._order.batches(samples, seed, position.epoch), position.batches, None)
        ahead = self._ahead()
        pending: deque[Task] = deque()
        workers = self._workers(samples, ahead)

        def submit(count: int) -> None:
            for indices in itertools.islice(batches, count):
                pending.append(Task(seed, position.epoch, indices))
                workers.submit(pending[-1])

        def receive() -> Any:  # a function, so that no variable here refers to a batch that the user drops
            batch = workers.result(pending[0])
            pending.popleft()
            submit(ahead - len(pending))
            batch = self._handover(batch)
            position.batches += 1
            return batch

        try:
            submit(max(ahead, 1))
            while pending:
                yield receive()
                submit(not pending)
            position.ended = True
        finally:
            workers.leave(list(pending))

    def _ahead(self) -> int:
        """How many batches are in the making while the user has one."""
        if not is_async(self._job.source):
            return self._num_workers * self._prefetch
        loops = max(self._num_workers, 1) if self._mode == "process" else 1
        return max(
            max(self._num_workers, 1) * self._prefetch, loops * -(-self._concurrency // self.batch_size)
        )

    def _workers(self, samples: int, ahead: int) -> Workers:
        if self._mode == "thread" or not self._num_workers:
            threads = Threads(self._job, self._num_workers, self._blocks, self._concurrency)
            self._threads.add(threads)
            return threads
        with self._starting:
            # Their copy of a source that has grown or shrunk is out of date.
            if self._processes is None or self._processes.closed or samples != self._samples_in_processes:
                self._processes = Processes(
                    self._job, self._num_workers, ahead, self._concurrency, self._start_method
                )
                self._samples_in_processes = samples
            return self._processes

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. A position in it that `load_state_dict` has set is kept."""
        self._progress.set_epoch(whole("set_epoch()", epoch, 0))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed over, in plain values."""
        position = self._progress.now()
        return {"epoch": position.epoch, "batches": position.batches, "seed": self._seed, **self._settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from `state`, with its seed. No earlier sample is loaded again."""
        if not isinstance(state, Mapping):
            raise cd.ArgumentTypeError(f"load_state_dict() takes what state_dict() gave, not {state!r:.80}.")
        if missing := [key for key in self.state_dict() if key not in state]:
            raise cd.ArgumentValueError(f"this is not the state of a Loader: it lacks {', '.join(missing)}.")
        epoch, batches, seed = (whole(f"state[{k!r}]", state[k], 0) for k in ("epoch", "batches", "seed"))
        for name, value in self._settings().items():
            if batches and state[name] != value:
                raise cd.ArgumentValueError(
                    f"the state is from the middle of an epoch with {name}={state[name]!r}, but this loader "
                    f"has {name}={value!r}. Make them alike, or start the epoch again with set_epoch()."
                )
        self._seed = seed
        self._progress.move_to(Position(epoch, batches))

    def _settings(self) -> dict[str, Any]:
        """What a count of batches depends on. Not the rank: all ranks can resume from the state of one."""
        order = self._order
        return {
            "samples": len(self._job.source),
            "batch_size": order.batch_size,
            "shuffle": order.shuffle,
            "sampler": order.sampler is not None,
            "world_size": order.world_size,
        }

    def close(self) -> None:
        """End all workers now. Batches stay valid, and a later pass starts new workers."""
        for threads in list(self._threads):
            threads.close()
        self._blocks.clear()
        if self._processes is not None:
            self._processes.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
