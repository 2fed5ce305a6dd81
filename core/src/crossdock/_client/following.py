"""A get that can be repeated."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from crossdock._client import getting
from crossdock._errors import ArgumentTypeError, ArgumentValueError, CorruptObject, abridged, name_subject
from crossdock._kernel import followed
from crossdock._node import ID_PATTERN, ObjectID
from crossdock._store import names, reading
from crossdock._store.directory import Directory
from crossdock._store.watching import Watch
from crossdock._types.python.extent import PACK_FROM


class Follower:
    """One version of a name at a time, from `crossdock.follow`. Threads can share it."""

    def __init__(
        self,
        directory: Directory,
        name: str,
        timeout: float | None,
        resolve: Callable[[reading.OpenFile], Any],
    ) -> None:
        if not isinstance(name, str) or ID_PATTERN.fullmatch(name):
            kind = ArgumentValueError if isinstance(name, str) else ArgumentTypeError
            raise kind(f"follow() takes a name, not {name!r:.80}. Only a name gets new versions.")
        self._directory, self._name, self._resolve, self._watch = directory, name, resolve, Watch()
        self._locks: dict[int, threading.RLock] = {}  # by process: a fork may find one taken
        try:
            file = getting.find(directory, name, timeout)
        except CorruptObject as error:
            name_subject(error, repr(name))
            raise
        self._kept: dict[Any, Any] = {}
        self._current: tuple[ObjectID, Any] = file.id, self._value_of(file)

    @property
    def value(self) -> Any:
        """What `get` returned for the version that was got last."""
        return self._current[1]

    @property
    def id(self) -> ObjectID:
        """The id of that version."""
        return self._current[0]

    def refresh(self, timeout: float | None = 0) -> bool:
        """Get the newest version, if it is another, and tell whether `value` has changed.

        It sleeps for up to `timeout` seconds until there is one, or for ever with None. If the name is
        absent, or the get raises an error, `value` stays as it is.

        >>> _ = cd.put(1, name="step")
        >>> step = cd.follow("step")
        >>> _ = cd.put(2, name="step")
        >>> step.refresh(), step.refresh(timeout=0.01), step.value
        (True, False, 2)
        """
        getting.check_timeout(timeout)
        had = self.id

        def look() -> bool | None:
            if names.linked_id(self._directory.name_path(self._name)) not in (self.id, None):
                self._get_newest()
            return self.id != had or None

        return bool(look() or (timeout != 0 and self._watch.until(look, self._directory.names, timeout)))

    def _get_newest(self) -> None:
        # Under the lock, so that a slow thread cannot bring back an older version.
        with self._locks.setdefault(os.getpid(), threading.RLock()):
            file = reading.open_live(self._directory, self._name)
            if file is not None and file.id == self.id:
                file.close()
            elif file is not None:
                value = self._value_of(file)
                _go_on(value, self.value)
                self._current = file.id, value

    def _value_of(self, file: reading.OpenFile) -> Any:
        token = followed.kept.set(kept := dict(self._kept))  # a version that is refused leaves nothing
        try:
            value = self._resolve(file)
        finally:
            followed.kept.reset(token)
        self._kept = kept
        return value

    def __reduce__(self) -> NoReturn:
        raise ArgumentTypeError("a Follower cannot be pickled or copied. Call follow() in each process.")

    def __repr__(self) -> str:
        return f"<Follower of {abridged(repr(self._name))}, at {self.id}>"


def _go_on(new: Any, old: Any) -> None:
    """Batches that began at epoch 0 again would repeat their order, or their draws, with each version."""
    if new is old:  # a target of into=, which has loaded its position
        return
    if hasattr(new, "__crossdock_follows__") and hasattr(old, "__crossdock_follows__"):
        new.__crossdock_follows__(old)
    elif type(old) is type(new) and isinstance(old, dict | list | tuple) and len(old) < PACK_FROM:
        keys = old.keys() & new.keys() if isinstance(old, dict) else range(min(len(old), len(new)))
        for key in keys:
            _go_on(new[key], old[key])
