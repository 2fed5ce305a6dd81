"""One epoch's work in this process: on threads, or with no workers in the caller's own."""

from __future__ import annotations

import os
import queue
import threading
import time
import weakref
from typing import Any

from crossdock_loader import _opencv
from crossdock_loader._buffers import PrivateBlocks
from crossdock_loader._errors import WorkerError
from crossdock_loader._fetching import Fetcher, is_async
from crossdock_loader._job import Failure, Job
from crossdock_loader._task import CLOSED, PATIENCE, Task


class Threads:
    """Not a ThreadPoolExecutor, with which a sample that hangs would keep the interpreter from exiting."""

    def __init__(self, job: Job, count: int, blocks: PrivateBlocks, concurrency: int) -> None:
        self._job, self._pid, self._closed = job, os.getpid(), False
        self._blocks = blocks
        self._fetcher = Fetcher(job.source, concurrency) if is_async(job.source) else None
        self._queue: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._outcomes: dict[Task, queue.SimpleQueue[Any]] = {}
        self._threads: list[threading.Thread] = []
        self._resume_opencv = _opencv.pause_threads() if count > 1 else None
        # Also at exit: a thread that is still in native code when the interpreter ends can abort it.
        self.close = weakref.finalize(self, self._close)
        try:
            for number in range(count):
                thread = threading.Thread(None, self._work, f"crossdock-loader-{number}", daemon=True)
                thread.start()
                self._threads.append(thread)
        except BaseException:
            self.close()
            raise

    def submit(self, task: Task) -> None:
        self._check_open()
        if self._fetcher is not None:
            self._fetcher.begin(task)
        self._outcomes[task] = queue.SimpleQueue()
        if self._threads:
            self._queue.put(task)

    def result(self, task: Task) -> Any:
        outcomes = self._outcomes.get(task)
        self._check_open()
        assert outcomes is not None
        outcome = outcomes.get() if self._threads else self._job.make(task, self._blocks.allocate)
        self._outcomes.pop(task, None)
        self._check_open()
        if type(outcome) is Failure:
            raise outcome.error
        return outcome

    def leave(self, unfinished: list[Task]) -> None:
        """End an epoch. This may run in a finalizer, in any thread."""
        self.close()
        if unfinished:  # no next epoch is to be expected
            self._blocks.clear()

    def _check_open(self) -> None:
        if self._closed:
            raise WorkerError(CLOSED)
        if os.getpid() != self._pid:
            raise WorkerError("an epoch cannot go on in a forked process. Iterate over the loader again.")

    def _work(self) -> None:
        while (task := self._queue.get()) is not None:
            if (outcomes := self._outcomes.get(task)) is not None:
                try:
                    outcomes.put(self._job.make(task, self._blocks.allocate))
                except BaseException as error:
                    outcomes.put(Failure(error))

    def _close(self) -> None:
        if os.getpid() != self._pid:
            return
        self._closed = True
        while self._outcomes:
            task, outcomes = self._outcomes.popitem()
            task.cancel()
            outcomes.put(None)  # wakes a reader in another thread
        for _ in self._threads:
            self._queue.put(None)
        if threading.current_thread().name.startswith("crossdock-loader-"):
            # The garbage collector has ended the epoch, in a thread that cannot wait for itself.
            threading.Thread(target=self._wait, daemon=True).start()
        else:
            self._wait()

    def _wait(self) -> None:
        deadline = time.monotonic() + PATIENCE
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        if self._resume_opencv is not None:
            self._resume_opencv()
        if self._fetcher is not None:
            self._fetcher.close()
