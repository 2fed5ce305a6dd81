"""Which store a process works in, and which processes share one."""

from __future__ import annotations

import contextlib
import functools
import os
import socket
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import crossdock as cd

_VARIABLE = "CROSSDOCK_STORE"


@dataclass(frozen=True)
class Host:
    """A store, and the workers that use it."""

    name: str
    """The name of the machine."""
    path: str
    """The directory of the store."""
    _identity: tuple[object, ...] = field(repr=False)
    workers: tuple[str, ...] = field(default=(), compare=False)
    """The addresses of the workers."""

    def __str__(self) -> str:
        return f"{self.name}:{self.path}"


def host_names(hosts: Iterable[Host | str]) -> str:
    """For a message, each once."""
    return cd.shortlist(dict.fromkeys(map(str, hosts)), 10)


def host_of(store: cd.Store) -> Host:
    status = os.stat(store.path)
    return Host(socket.gethostname(), store.path, (_boot(), status.st_dev, status.st_ino))


@functools.cache
def _boot() -> str:
    """Machines that were made from one image may share their name, and the numbers of their files."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    except OSError:
        return ""


@dataclass(frozen=True)
class Origin:
    """The client's store, and what another process needs to know to choose its own."""

    store: cd.Store
    variable: str | None
    is_personal: bool  # the user's own store, whose path differs between users and systems
    process: tuple[str, int]

    @staticmethod
    def of(store: cd.Store) -> Origin:
        variable, is_personal = os.environ.get(_VARIABLE) or None, False
        if variable is None:
            with contextlib.suppress(cd.StoreError):
                is_personal = cd.connect().path == store.path
        return Origin(store, variable, is_personal, (socket.gethostname(), os.getpid()))

    @property
    def is_here(self) -> bool:
        return self.process == (socket.gethostname(), os.getpid())

    def own_store(self) -> cd.Store:
        """A variable with the client's value was most likely inherited, as in a LocalCluster."""
        if self.is_here:
            return self.store
        has_its_own = os.environ.get(_VARIABLE, "") not in ("", self.variable)
        store = cd.connect(None if has_its_own or self.is_personal else self.store.path)
        return self.store if store.path == self.store.path else store  # the former has the limit and spill
