"""Connecting to a store, and the functions that use the default one."""

from __future__ import annotations

import errno
import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from crossdock._errors import ArgumentTypeError, StoreError

if TYPE_CHECKING:
    from crossdock._client.store import Store
    from crossdock._node import Handle, ObjectID
    from crossdock._store.listing import Entry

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
    """
    require_posix()
    from crossdock._client.arguments import check_allow_pickle
    from crossdock._client.store import Store
    from crossdock._store import directory, mutex
    from crossdock._store.pool import checked_size

    size, allow_pickle = directory.parse_size(limit), check_allow_pickle(allow_pickle)
    pool_size = checked_size(pool)
    spill_path = None if spill is None or spill is False else _real_path(spill, "spill")
    if path is None:
        path = os.environ.get("CROSSDOCK_STORE") or directory.default_path()
    spill_is_default = False
    if os.path.abspath(_text(path, "path")) == directory.default_path():
        directory.claim_default(directory.default_path())
        if spill is None and limit is None:
            spill_path, spill_is_default = directory.default_spill(), True
    home = directory.Directory(_real_path(path, "path"), size, spill_path, spill_is_default, pool_size)
    home.create()
    mutex.repair_if_needed(home)
    return Store(home, allow_pickle)


def require_posix() -> None:
    if sys.platform in ("win32", "cygwin"):
        raise StoreError(
            errno.ENOTSUP,
            "a crossdock store needs POSIX file locks and links, which Windows lacks, and save and load need "
            "its mappings. Run it under WSL 2. crossdock.convert() works without a store.",
        )


def _text(path: object, argument: str) -> str:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise ArgumentTypeError(f"{argument}= takes the path of a directory, not {path!r}.")
    return os.path.expanduser(os.fsdecode(path))


def _real_path(path: object, argument: str) -> str:
    return os.path.realpath(_text(path, argument))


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


def put(value: Any, *, name: str | None = None, allow_pickle: bool | None = None, **options: Any) -> ObjectID:
    """`Store.put` on the default store."""
    return default_store().put(value, name=name, allow_pickle=allow_pickle, **options)


def get(
    id_or_name: str | Handle,
    *,
    framework: str | None = None,
    timeout: float | None = 0,
    allow_pickle: bool | None = None,
    **options: Any,
) -> Any:
    """`Store.get` on the default store."""
    return default_store().get(
        id_or_name, framework=framework, timeout=timeout, allow_pickle=allow_pickle, **options
    )


def cached(
    name: str, build: Callable[[], Any], *, key: Any, allow_pickle: bool | None = None, **options: Any
) -> Any:
    """`Store.cached` on the default store."""
    return default_store().cached(name, build, key=key, allow_pickle=allow_pickle, **options)


def ls(pattern: str = "*") -> list[Entry]:
    """`Store.ls` on the default store."""
    return default_store().ls(pattern)


def delete(id_or_name: str | Handle | Entry, *, missing_ok: bool = False) -> None:
    """`Store.delete` on the default store."""
    default_store().delete(id_or_name, missing_ok=missing_ok)


def exists(id_or_name: str | Handle) -> bool:
    """`Store.exists` on the default store."""
    return default_store().exists(id_or_name)


def on_default_store(function: Callable[..., Any]) -> Callable[..., Any]:
    """A verb without its first argument."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return function(default_store(), *arguments, **options)

    signature = inspect.signature(function)
    call.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])  # type: ignore[attr-defined]
    call.__module__ = "crossdock"  # where pickle finds it
    return call
