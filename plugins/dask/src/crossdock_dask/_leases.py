"""What a worker holds for a put or a plan that is still running."""

from __future__ import annotations

import collections
import pickle
import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import crossdock as cd
from crossdock_dask._hosts import Origin

_GRACE = 30  # seconds for which a process of a pool holds what it has handed to its parent


@dataclass
class _Holdings:
    results: weakref.WeakSet[Held] = field(default_factory=weakref.WeakSet)
    kept: dict[Hashable, Any] = field(default_factory=dict)
    builds: dict[Hashable, threading.Lock] = field(default_factory=dict)
    expiry: threading.Timer | None = None


_lock = threading.RLock()
_leases: dict[str, _Holdings] = {}
_ended: collections.deque[str] = collections.deque(maxlen=1000)


def _holdings(token: str) -> _Holdings:
    """A task can outlast its lease. What it then makes is held by nothing."""
    with _lock:
        if token not in _leases and token not in _ended:
            _leases[token] = _Holdings()
        return _leases.get(token) or _Holdings()


def end(token: str) -> None:
    with _lock:
        _ended.append(token)
        holdings = _leases.pop(token, None) or _Holdings()
        results = list(holdings.results)
    for result in results:
        result.let_go()
    holdings.kept.clear()


class Held:
    """A stored object as the result of a task. It is freed when Dask drops the result, or the lease ends."""

    def __init__(self, token: str, reference: bytes, handle: cd.Handle | None = None) -> None:
        self._token = token
        self._reference = reference
        self._handle = handle

    def handle(self) -> cd.Handle:
        handle: cd.Handle = pickle.loads(self._reference)
        return handle

    def let_go(self) -> None:
        self._handle = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask may drop this original once it has spilled or sent a copy, which holds nothing.
        with _lock:
            if self._handle is not None:
                _holdings(self._token).kept[self._reference] = self._handle
        return Held, (self._token, self._reference)


@dataclass(frozen=True)
class Lease:
    """The right of one put or plan to hold objects in every process, until it ends."""

    token: str
    origin: Origin
    allow_pickle: bool

    def stage(self, value: Any) -> Held:
        return self.hold(self.origin.own_store().stage(value, allow_pickle=self.allow_pickle))

    def hold(self, handle: cd.Handle) -> Held:
        with _lock:
            holdings = _holdings(self.token)
            held = Held(self.token, pickle.dumps(handle), handle if self.token in _leases else None)
            holdings.results.add(held)
        return held

    def keep(self, handle: cd.Handle) -> None:
        """Hold an object until the end."""
        with _lock:
            _holdings(self.token).kept[handle] = handle

    def keep_briefly(self, handle: cd.Handle) -> None:
        """For a process that cannot be told of the end."""
        with _lock:
            holdings = _holdings(self.token)
            holdings.kept[handle] = handle
            if holdings.expiry is not None:
                holdings.expiry.cancel()
            holdings.expiry = threading.Timer(_GRACE, _leases.pop, [self.token, None])
            holdings.expiry.daemon = True
            holdings.expiry.start()

    def once(self, key: Hashable, build: Callable[[], Any]) -> Any:
        """What `build()` returned for this key, in this process."""
        holdings = _holdings(self.token)
        with holdings.builds.setdefault(key, threading.Lock()):
            if key in holdings.kept:
                return holdings.kept[key]
            value = holdings.kept[key] = build()
            return value

    def value(self, source: cd.Node | cd.Handle, framework: str = "default") -> Any:
        return cd.convert(source, framework=framework, allow_pickle=self.allow_pickle)
