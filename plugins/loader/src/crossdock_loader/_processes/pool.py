"""The worker processes of one loader, which last from epoch to epoch."""

from __future__ import annotations

import contextlib
import itertools
import os
import socket
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any

from crossdock_loader._errors import WorkerError
from crossdock_loader._job import Job
from crossdock_loader._processes import replies
from crossdock_loader._processes.channel import Channel
from crossdock_loader._processes.launch import launcher
from crossdock_loader._processes.remote import Remote
from crossdock_loader._task import CLOSED, PATIENCE, Task

# Linux allows a process 65,530 mappings. Once the user keeps this many blocks, further batches are copied.
_MOST_LENT = 4096


class Processes:
    def __init__(self, job: Job, count: int, ahead: int, concurrency: int, method: str) -> None:
        self._pid, self._lock = os.getpid(), threading.Lock()
        self._remotes: list[Remote] = []
        self._tickets: dict[Task, int] = {}
        self._numbers = itertools.count()
        self._stop = weakref.finalize(self, _stop, self._remotes, self._pid)
        tidy = weakref.WeakMethod(self._tidy)  # a batch that is kept does not keep the workers

        def tidy_if_alive() -> None:
            if (method := tidy()) is not None:
                method()

        with self._exclusive(), launcher(job, concurrency, method) as (launch, self._classes):
            for _ in range(count):
                ours, theirs = socket.socketpair()
                with theirs, contextlib.ExitStack() as undo:
                    undo.enter_context(ours)
                    self._remotes.append(
                        Remote(launch(theirs), Channel(ours), -(-ahead // count), tidy_if_alive)
                    )
                    undo.pop_all()

    @property
    def closed(self) -> bool:
        return not self._stop.alive or os.getpid() != self._pid

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[None]:
        if self.closed:
            raise WorkerError(CLOSED)
        with self._lock:
            if self.closed:
                raise WorkerError(CLOSED)
            try:
                yield
            except BaseException:  # also Ctrl-C, which may have cut a message in two
                self._stop()
                raise

    def _remote(self, ticket: int) -> Remote:
        return self._remotes[ticket % len(self._remotes)]

    def submit(self, task: Task) -> None:
        with self._exclusive():
            self._tickets[task] = ticket = next(self._numbers)
            self._remote(ticket).send(ticket, task)

    def result(self, task: Task) -> Any:
        ticket = self._tickets[task]
        remote = self._remote(ticket)
        try:
            while ticket not in remote.replies:
                self._listen(remote, ticket)
        except KeyboardInterrupt:  # also between two turns, or a worker that hangs would stay
            self.close()
            raise
        reply, blocks = remote.replies.pop(self._tickets.pop(task))
        if isinstance(reply, replies.Error):
            raise reply.open(self._classes)
        return reply.open(blocks, self._classes, copy=sum(each.lent for each in self._remotes) > _MOST_LENT)

    def _listen(self, remote: Remote, ticket: int) -> None:
        """Wait a moment for a reply, and then let other threads have their turn."""
        with self._exclusive():
            for each in self._remotes:
                if each.process.poll() is not None:
                    while each.channel.is_readable(0):  # to learn which batch it did not deliver
                        each.receive()
                    raise each.death()
            if ticket not in remote.replies and remote.channel.is_readable(0.2):
                remote.receive()

    def leave(self, unfinished: list[Task]) -> None:
        for task in unfinished:
            if (ticket := self._tickets.pop(task, None)) is not None:
                self._remote(ticket).cancelled.append(ticket)
        self._tidy()

    def _tidy(self) -> None:
        """Pass on what finalizers have noted. If the lock is taken, that goes with the next task."""
        if not self.closed and self._lock.acquire(blocking=False):
            try:
                for remote in self._remotes if not self.closed else ():
                    remote.send()
            except BaseException:
                self._stop()
                raise
            finally:
                self._lock.release()

    def close(self) -> None:
        if not self.closed:
            with self._lock:
                self._stop()


def _stop(remotes: list[Remote], pid: int) -> None:
    if os.getpid() == pid:  # and not a forked child, whose workers these are not
        for remote in remotes:
            remote.channel.hang_up()
        deadline = time.monotonic() + PATIENCE
        try:
            for remote in remotes:
                remote.wait(max(0, deadline - time.monotonic()))
        finally:
            for remote in remotes:
                remote.process.kill()
                remote.process.wait()
    for remote in remotes:
        remote.process.poll()  # a forked child learns that it has nobody to wait for
        remote.forget()
