"""Connecting to a store, and the functions that use the default one."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from crossdock._errors import ArgumentTypeError, require_posix

if TYPE_CHECKING:
    from crossdock._client.store import Store

_default: tuple[object, Store] | None = None


def connect(
    path: str | os.PathLike[str] | None = None,
    *,
    limit: int | str | None = None,
    spill: str | os.PathLike[str] | Literal[False] | None = None,
    allow_pickle: bool = False,
    pool: int | str | Literal[False] | None = None,
) -> Store:
    """Open the store at `path`, else at $CROSSDOCK_STORE, else this user's own in /dev/shm.

    A put that would take the store over `limit`, or finds no space, goes to the directory `spill` or
    raises StoreFull. The user's own store spills to their cache directory unless `limit` or `spill` is set.
    Up to `pool` bytes of what this connection deletes or replaces are kept, which makes later puts faster.
    `allow_pickle` is the default of its puts and gets.

    >>> store = cd.connect("my store", limit="1GiB")
    >>> store.get(store.put([1, 2]))
    [1, 2]
    """
    require_posix()
    from crossdock._client.arguments import check_allow_pickle
    from crossdock._client.store import Store
    from crossdock._store import directory, mutex
    from crossdock._store.pool import checked_size

    size, allow_pickle = directory.parse_size(limit), check_allow_pickle(allow_pickle)
    pool_size = checked_size(pool)
    spill_path = None if spill is None or spill is False else os.path.realpath(_text(spill, "spill"))
    usual = os.environ.get("CROSSDOCK_STORE") or directory.default_path()
    path = _text(usual if path is None else path, "path")
    spill_is_default = False
    if os.path.abspath(path) == directory.default_path():
        directory.claim_default(directory.default_path())
        if spill is None and limit is None:
            spill_path, spill_is_default = directory.default_spill(), True
    home = directory.Directory(os.path.realpath(path), size, spill_path, spill_is_default, pool_size)
    home.create()
    mutex.repair_if_needed(home)
    return Store(home, allow_pickle)


def _text(path: object, argument: str) -> str:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise ArgumentTypeError(f"{argument}= takes the path of a directory, not {path!r}.")
    return os.path.expanduser(os.fsdecode(path))


def default_store() -> Store:
    """Connect again if the variable has changed, or the directory is no longer the one that was checked."""
    global _default
    known = _default
    if known is None or known[0] != _identity(known[1]):
        store = connect()
        known = _default = _identity(store) or object(), store
    return known[1]


def _identity(store: Store) -> object:
    try:
        status = os.lstat(store.path)
    except OSError:
        return None
    return os.environ.get("CROSSDOCK_STORE"), status.st_ino, status.st_uid, status.st_mode, status.st_ctime_ns


def on_default_store(function: Callable[..., Any]) -> Callable[..., Any]:
    """A method of Store, or a verb, without its first argument."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return function(default_store(), *arguments, **options)

    signature = inspect.signature(function)
    call.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])  # type: ignore[attr-defined]
    call.__module__, call.__qualname__ = "crossdock", function.__name__  # where pickle finds it
    return call
