"""The Loader: its arguments, its epochs and its state."""

from __future__ import annotations

import itertools
import operator
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

import crossdock as cd
from crossdock_loader._buffers import PrivateBlocks
from crossdock_loader._errors import choice, whole
from crossdock_loader._fetching import is_async
from crossdock_loader._handover import Handover
from crossdock_loader._job import Job
from crossdock_loader._keras import offer_to_keras
from crossdock_loader._order import Sampled, Shuffled
from crossdock_loader._processes.pool import Processes
from crossdock_loader._processes.settings import Settings
from crossdock_loader._sources.labels import Labelled
from crossdock_loader._sources.stored import Rows, open_source
from crossdock_loader._task import Task
from crossdock_loader._threads import Threads


class Loader:
    """Batches of `source`, as the types of the framework that is active now. Each pass is the next epoch.

    `source` is the id or name of a stored tensor, table or dataset, or has `__len__` and `__getitem__`,
    which may be async. `options` are those of a table, such as `label=`.
    """

    batch_sampler = None  # Lightning reads it wherever it finds a sampler

    def __init__(
        self,
        source: Any,
        batch_size: int = 1,
        *,
        shuffle: bool | Literal["blocks", "length"] = False,
        sample: Literal["uniform", "balanced"] | Sequence[float] | Any = None,
        draws: int | None = None,
        seed: int | None = None,
        sampler: Iterable[int] | None = None,
        transform: Callable[..., Any] | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        drop_last: bool = False,
        num_workers: int = 0,
        mode: Literal["thread", "process"] = "thread",
        prefetch: int = 2,
        rank: int | Literal["auto"] | None = None,
        world_size: int | None = None,
        framework: str | None = None,
        remainder: Literal["pad", "drop", "uneven"] | None = None,
        concurrency: int = 64,
        start_method: Literal["spawn", "fork"] = "spawn",
        store: cd.Store | None = None,
        **options: Any,
    ) -> None:
        self._batch_size = whole("batch_size=", batch_size, 1)
        batching: dict[str, Any] = {"batch_size": batch_size, "shuffle": shuffle, "seed": seed, "rank": rank}
        batching |= {"world_size": world_size, "remainder": remainder, "drop_last": drop_last}
        drawing = {} if sample is None and draws is None else {"sample": sample, "draws": draws}
        if sampler is not None and (shuffle or sample is not None):
            other = f"shuffle={shuffle!r}" if shuffle else "sample="
            raise cd.ArgumentValueError(f"sampler= gives the order, so {other} cannot be given with it.")
        self._has_repeats = sample is not None
        self._num_workers = whole("num_workers=", num_workers, 0)
        self._mode = choice("mode=", mode, "thread", "process")
        self._prefetch = whole("prefetch=", prefetch, 1)
        self._concurrency = whole("concurrency=", concurrency, 1)
        self._start_method = choice("start_method=", start_method, "spawn", "fork")
        self._handover = Handover(framework)
        self._job = Job(
            open_source(source, store, options, batch_size=batch_size, **drawing), transform, collate_fn
        )
        source, self._sampled = self._job.source, None
        order: Sampled | Shuffled | None = Shuffled(source) if shuffle in (True, np.True_) else None
        if sampler is not None:
            order = self._sampled = Sampled(source, sampler, numbers_draws=self._job.may_draw)
            batching = order.batching(batching)
        rows = source.whole if isinstance(source, Rows) else source
        if isinstance(sample, str) and sample == "balanced" and not isinstance(rows, cd.tabular.Samples):
            rows = Labelled(source)
        batching |= drawing | {"local": options.get("local")}
        self._epochs = cd.tabular.Epochs(rows, order=order, framework=self._handover.framework, **batching)
        self._reset_workers()

    def _reset_workers(self) -> None:
        self._starting = threading.Lock()
        self._blocks = PrivateBlocks(spare=4 * (self._num_workers * self._prefetch + 1))
        self._threads: weakref.WeakSet[Threads] = weakref.WeakSet()
        self._processes: Processes | None = None
        self._settings: Settings | None = None  # when the processes started
        if self._handover.framework == "tensorflow":
            offer_to_keras(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("_starting", "_blocks", "_threads", "_processes", "_settings"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._reset_workers()

    @property
    def batch_size(self) -> int:
        return self._batch_size

    @property
    def coding(self) -> cd.tabular.Coding | None:
        """How the table became numbers, for `like=`. None for any other source."""
        return getattr(self._job.source.whole, "coding", None) if isinstance(self._job.source, Rows) else None

    @property
    def sampler(self) -> cd.tabular.Epochs:
        """Where Lightning looks for `set_epoch`. It is not the argument `sampler=`."""
        return self._epochs

    def __len__(self) -> int:
        """The number of this rank's batches in a whole epoch."""
        return self._epochs.batch_count

    def __repr__(self) -> str:
        workers = f"{self._num_workers} {self._mode} worker{'s' * (self._num_workers != 1)}"
        return f"<Loader of {len(self._job.source):,} samples, in batches of {self._batch_size:,}, {workers}>"

    def __iter__(self) -> Iterator[Any]:
        """A pass starts with its first batch: a trainer may choose the epoch after it has an iterator."""
        yield from self._pass(self._epochs)

    def _pass(self, epochs: cd.tabular.Epochs) -> Iterator[Any]:
        this = epochs.begin()
        if self._sampled is not None:
            self._sampled.begin(this)
        return this.counted(self._batches(self._tasks(this)))

    def _tasks(self, this: Any) -> Iterator[Task]:
        samples = rows = len(self._job.source)
        if self._sampled is not None:
            rows = operator.length_hint(self._sampled, sys.maxsize)
        place = this.start + this.rank - this.world_size  # in the epoch, of the last row so far
        for indices in this.indices():
            place, draws = place + len(indices) * this.world_size, None
            if self._job.may_draw and self._has_repeats:  # each draw has the number of its place
                draws = place - this.world_size * np.arange(len(indices))[::-1]
            elif self._job.may_draw and (self._sampled is not None or place >= rows):
                draws, indices = np.divmod(indices, samples)
                if place >= rows:  # it pads the epoch, and no draw before it has so high a number
                    draws[-1] = place
            yield Task(this.seed, this.epoch, indices, draws)

    def _batches(self, tasks: Iterator[Task]) -> Iterator[Any]:
        ahead = self._ahead()
        pending: deque[Task] = deque()
        workers = self._workers(ahead)

        def submit(count: int) -> None:
            for task in itertools.islice(tasks, count):
                pending.append(task)
                workers.submit(task)

        def receive() -> Any:  # a function, so that no variable here refers to a batch that the user drops
            batch = workers.result(pending[0])
            pending.popleft()
            submit(ahead - len(pending))
            return self._handover(batch)

        try:
            submit(max(ahead, 1))
            while pending:
                yield receive()
                submit(not pending)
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

    def _workers(self, ahead: int) -> Threads | Processes:
        if self._mode == "thread" or not self._num_workers:
            threads = Threads(self._job, self._num_workers, self._blocks, self._concurrency)
            self._threads.add(threads)
            return threads
        with self._starting:
            if self._processes is None or self._processes.closed or Settings(self._job) != self._settings:
                self._processes = Processes(
                    self._job, self._num_workers, ahead, self._concurrency, self._start_method
                )
                self._settings = Settings(self._job)
            return self._processes

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. A position in it that `load_state_dict` has set is kept."""
        self._epochs.set_epoch(whole("set_epoch()", epoch, 0))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed over, in plain values."""
        state = self._epochs.state_dict()
        return state if self._sampled is None else state | self._sampled.state(state)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from `state`, also with other ranks or another batch size."""
        if self._sampled is not None and isinstance(state, Mapping):
            self._sampled.check_state(state)
        self._epochs.load_state_dict(state)
        if self._sampled is not None:
            self._sampled.load(state)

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
