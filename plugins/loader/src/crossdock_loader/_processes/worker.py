"""What runs in a worker process."""

from __future__ import annotations

import contextlib
import itertools
import os
import queue
import signal
import socket
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Sequence

from crossdock_loader._buffers import Array, Spec, carve, lease, size_class
from crossdock_loader._fetching import Fetcher, is_async
from crossdock_loader._job import Job
from crossdock_loader._processes import parcel, replies
from crossdock_loader._processes.channel import Channel
from crossdock_loader._processes.memory import SharedBlock, anonymous_file
from crossdock_loader._random import seed_globals
from crossdock_loader._task import PATIENCE, Task

importing = False  # whether this is a worker that is importing the modules of its job


class _Blocks:
    """This worker's shared memory. A block that was taken is the parent's until the parent gives it back."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._numbers = itertools.count()
        self._blocks: dict[int, SharedBlock] = {}
        self._free: dict[int, list[int]] = defaultdict(list)
        self.taken: dict[int, Array] = {}

    def allocate(self, specs: Sequence[Spec]) -> list[Array]:
        return carve(specs, self._take)

    def _take(self, nbytes: int) -> Array:
        free = self._free[size_class(nbytes)]
        number = free.pop() if free else self._create(size_class(nbytes))
        self.taken[number] = lease(self._blocks[number])
        return self.taken[number]

    def _create(self, size: int) -> int:
        number, descriptor = next(self._numbers), anonymous_file()
        try:
            os.ftruncate(descriptor, size)
            self._blocks[number] = SharedBlock(descriptor)
            self._channel.send(number, descriptor)
        finally:
            os.close(descriptor)
        return number

    def locate(self, array: Array) -> tuple[int, int] | None:
        """The block and the offset of an array that `allocate` gave."""
        for number, data in self.taken.items():
            if array.base is data and array.flags.c_contiguous:
                return number, array.ctypes.data - self._blocks[number].address
        return None

    def give_back(self, number: int, keep: bool) -> None:
        if keep:
            self._free[self._blocks[number].size].append(number)
        else:
            del self._blocks[number]


class _Worker:
    def __init__(self, channel: Channel, job: Job, classes: list[type], concurrency: int) -> None:
        self._channel, self._job, self._classes = channel, job, classes
        self._positions = {id(cls): at for at, cls in enumerate(classes)}
        self._blocks = _Blocks(channel)
        self._fetcher = Fetcher(job.source, concurrency) if is_async(job.source) else None
        self._tasks: dict[int, Task] = {}
        self._queue: queue.SimpleQueue[int | None] = queue.SimpleQueue()

    def run(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        with contextlib.suppress(ConnectionError):  # the parent has gone
            while (ticket := self._queue.get()) is not None:
                reply = self._reply(self._tasks[ticket])
                taken, self._blocks.taken = list(self._blocks.taken), {}
                del self._tasks[ticket]
                self._channel.send((ticket, taken, reply))
        if self._fetcher is not None:
            self._fetcher.close()

    def _reply(self, task: Task) -> replies.Batch | replies.Error | None:
        if task.cancelled:
            return None
        try:
            draw = 0 if task.draws is None else int(task.draws[0])
            seed_globals(task.seed, task.epoch, int(task.indices[0]), draw)
            batch = self._job.make(task, self._blocks.allocate)
            return replies.Batch.of(batch, self._positions, self._blocks.allocate, self._blocks.locate)
        except BaseException as error:
            return None if task.cancelled else replies.Error.of(error, self._positions)

    def _listen(self) -> None:
        """Always ready to read, so that the parent never waits to write while this process does too."""
        try:
            while True:
                (released, cancelled, order), _ = self._channel.receive()
                for number, keep in released:
                    self._blocks.give_back(number, keep)
                for ticket in cancelled:
                    if (task := self._tasks.get(ticket)) is not None:
                        task.cancel()
                if order is not None:
                    ticket, *arguments = order
                    self._tasks[ticket] = Task(*arguments)
                    if self._fetcher is not None:
                        self._fetcher.begin(self._tasks[ticket])
                    self._queue.put(ticket)
        except (EOFError, OSError):
            pass
        finally:
            for task in list(self._tasks.values()):
                task.cancel()
            self._queue.put(None)


def _end_with(parent: int) -> None:
    """Linux could send a signal instead, but does so as soon as the thread that started this one ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        time.sleep(PATIENCE / 2)  # for an orderly end
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def spawned(parent: int, end: int, parcel_file: int, concurrency: int) -> None:
    global importing
    _end_with(parent)
    channel = Channel(socket.socket(fileno=end))
    with contextlib.closing(channel):
        try:
            importing = True
            job, classes = parcel.unpack(parcel_file)
            importing = False
        except BaseException as error:
            error.add_note(
                "Raised while a worker process was unpickling the source, transform or collate_fn."
            )
            _refuse(channel, replies.Error.of(error, {}))
        else:
            _Worker(channel, job, classes, concurrency).run()


def _refuse(channel: Channel, reply: replies.Error) -> None:
    with contextlib.suppress(EOFError, OSError):
        while True:
            (_, _, order), _ = channel.receive()
            if order is not None:
                channel.send((order[0], [], reply))


def forked(parent: int, end: socket.socket, job: Job, classes: list[type], concurrency: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _end_with(parent)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its pool of threads has not survived the fork
    _Worker(Channel(end), job, classes, concurrency).run()
