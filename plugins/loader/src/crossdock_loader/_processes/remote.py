"""The parent's side of one worker: its tasks, its replies and its shared memory."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import subprocess
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from crossdock_loader._buffers import Array, lease
from crossdock_loader._errors import WorkerError, several
from crossdock_loader._processes.channel import Channel
from crossdock_loader._processes.launch import Process
from crossdock_loader._processes.memory import SharedBlock
from crossdock_loader._task import Task


class Remote:
    """Its user holds a lock. Finalizers cannot, and only append to `released` and `cancelled`."""

    def __init__(self, process: Process, channel: Channel, depth: int, tidy: Callable[[], None]) -> None:
        self.process, self.channel = process, channel
        self.released: deque[int] = deque()
        self.cancelled: deque[int] = deque()
        self.replies: dict[int, tuple[Any, dict[int, Array]]] = {}
        self.lent = 0  # blocks that batches refer to
        self._tasks: dict[int, Task] = {}
        self._blocks: dict[int, SharedBlock] = {}
        self._idle: Counter[int] = Counter()  # the other blocks, by size
        self._depth, self._spare, self._tidy = depth, 0, tidy

    def send(self, ticket: int | None = None, task: Task | None = None) -> None:
        """Tell the worker of a new task, if any, and of all that has been released or cancelled."""
        released = [self._recycle(self.released.popleft()) for _ in range(len(self.released))]
        cancelled = [self.cancelled.popleft() for _ in range(len(self.cancelled))]
        for each in cancelled:
            self.replies.pop(each, None)
            self._tasks.pop(each, None)
        order = None
        if ticket is not None and task is not None:
            self._tasks[ticket] = task
            order = ticket, task.seed, task.epoch, task.indices, task.draws
        if released or cancelled or order:
            with contextlib.suppress(ConnectionError):  # its death is reported to whoever waits for it
                self.channel.send((released, cancelled, order))

    def _recycle(self, number: int) -> tuple[int, bool]:
        self.lent -= 1
        size = self._blocks[number].size
        keep = self._idle[size] < self._spare
        if keep:
            self._idle[size] += 1
        else:
            del self._blocks[number]
        return number, keep

    def receive(self) -> None:
        try:
            message, descriptors = self.channel.receive()
        except (EOFError, ConnectionError):
            raise self.death() from None
        if isinstance(message, int):
            self._map(message, descriptors)
            return
        ticket, taken, reply = message
        self._spare = max(self._spare, len(taken) * (self._depth + 2))
        blocks = {number: self._lend(number) for number in taken}
        if self._tasks.pop(ticket, None) is not None:
            self.replies[ticket] = reply, blocks

    def _map(self, number: int, descriptors: list[int]) -> None:
        if not descriptors:
            raise OSError(errno.EMFILE, "too many open files to receive a batch. Raise `ulimit -n`.")
        try:
            self._blocks[number] = block = SharedBlock(descriptors[0])
        finally:
            os.close(descriptors[0])
        self._idle[block.size] += 1

    def _lend(self, number: int) -> Array:
        def ended() -> None:
            self.released.append(number)
            if len(self.released) > self._spare:  # many kept batches have gone, and no task may follow soon
                self._tidy()

        block = self._blocks[number]
        self._idle[block.size] -= 1
        self.lent += 1
        return lease(block, ended)

    def wait(self, seconds: float) -> int | None:
        """The exit status, if the process ends in time."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.process.wait(seconds)
        return None

    def death(self) -> WorkerError:
        status = self.wait(1)
        if status is None:
            how = "closed its connection"
        elif status >= 0:
            how = f"exited with status {status}"
        else:
            how = (
                f"was killed by {next((s.name for s in signal.Signals if s == -status), f'signal {-status}')}"
            )
        waiting = [several(task.indices.tolist()) for task in self._tasks.values()]
        hint = " The system may have run out of memory." if status == -signal.SIGKILL else ""
        when = f" before it delivered {waiting[0]}" if waiting else ""
        return WorkerError(f"the worker process {self.process.pid} {how}{when}.{hint}")

    def forget(self) -> None:
        """Drop all memory but that of the batches that the user holds."""
        self.channel.close()
        self.replies.clear()
        self._blocks.clear()
