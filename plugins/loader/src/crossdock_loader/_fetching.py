"""Fetching from an async source, with many requests in flight."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import inspect
from collections.abc import Awaitable, Callable
from typing import Any
from weakref import WeakKeyDictionary

from crossdock_loader._eventloop import event_loop
from crossdock_loader._job import Failure
from crossdock_loader._random import CURSOR, FETCH, Cursor
from crossdock_loader._sources.files import Files
from crossdock_loader._task import PATIENCE, Task

_Get = Callable[[Any], Awaitable[Any]]


def _getter(source: Any) -> _Get | None:
    if type(source) is Files:
        return source._read_async if source._is_remote else None
    get = getattr(source, "__getitems__", None) or source.__getitem__
    return get if inspect.iscoroutinefunction(get) else None


def is_async(source: Any) -> bool:
    return _getter(source) is not None


class _Entered:
    """The sources that are open as async context managers. Epochs that overlap share one entry."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._users: dict[int, set[object]] = {}

    async def enter(self, source: Any, user: object) -> None:
        async with self._lock:
            if id(source) not in self._users:
                await source.__aenter__()
            self._users.setdefault(id(source), set()).add(user)

    async def exit(self, source: Any, user: object) -> None:
        async with self._lock:
            users = self._users.get(id(source), set())
            if users == {user}:
                del self._users[id(source)]
                await source.__aexit__(None, None, None)
            users.discard(user)


_entered: WeakKeyDictionary[object, _Entered] = WeakKeyDictionary()


class Fetcher:
    def __init__(self, source: Any, concurrency: int) -> None:
        get = _getter(source)
        assert get is not None
        self._source, self._get = source, get
        self._whole_batches = getattr(source, "__getitems__", None) is not None
        self._slots = asyncio.Semaphore(concurrency)
        self._running: set[asyncio.Task[Any]] = set()
        self._entering: asyncio.Task[Any] | None = None
        self._owner = event_loop()
        self._entered = _entered.setdefault(self._owner, _Entered())
        self._loop = self._owner.acquire()

    def begin(self, task: Task) -> None:
        task.fetching = asyncio.run_coroutine_threadsafe(self._fetch(task), self._loop)

    def _start(self, work: Any) -> asyncio.Task[Any]:
        started = self._loop.create_task(work)
        self._running.add(started)
        started.add_done_callback(self._running.discard)
        return started

    async def _fetch(self, task: Task) -> Any:
        if hasattr(self._source, "__aenter__"):
            self._entering = self._entering or self._start(self._enter())
            if (failure := await asyncio.shield(self._entering)) is not None:
                return failure
        indices = task.indices.tolist()
        if self._whole_batches:
            return await self._start(self._request(task, 0, indices))
        return await asyncio.gather(*(self._start(self._request(task, *each)) for each in enumerate(indices)))

    async def _enter(self) -> Failure | None:
        try:
            await self._entered.enter(self._source, self)
        except BaseException as error:
            return Failure(error)
        return None

    async def _request(self, task: Task, row: int, key: Any) -> Any:
        async with self._slots:
            draws = None if task.draws is None else task.draws[row:]
            CURSOR.set(Cursor(task.seed, task.epoch, [int(task.indices[row])], FETCH, draws))
            try:
                return await self._get(key)
            except BaseException as error:  # a SystemExit would stop the loop for everyone
                return Failure(error)

    async def _finish(self) -> None:
        await asyncio.sleep(0)  # a fetch that was just begun starts its requests
        for running in self._running:
            running.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._entered.exit(self._source, self)

    def close(self) -> None:
        try:
            finishing = asyncio.run_coroutine_threadsafe(self._finish(), self._loop)
            with contextlib.suppress(concurrent.futures.TimeoutError):
                finishing.result(PATIENCE)
        finally:
            self._owner.release()
