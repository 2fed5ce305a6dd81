"""cached: an object that one of many processes builds, and that is kept until its key changes."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from crossdock._errors import ArgumentTypeError, ArgumentValueError, CorruptObject, Unsupported, type_name
from crossdock._node import Node, ObjectID
from crossdock._store import handles, keys, names, reading
from crossdock._store.derived import only_builder
from crossdock._store.directory import Directory, digest
from crossdock._store.json import dump_json
from crossdock._types.python import extent, inline
from crossdock._types.typenames import STREAM

if TYPE_CHECKING:
    from crossdock._client.store import Store

_MOST_REPEATS = 1_000_000  # in a key, whose text is made at every call
_building: ContextVar[tuple[str, ...]] = ContextVar("crossdock_building", default=())


def check_request(build: object, options: dict[str, Any]) -> None:
    if not callable(build):
        raise ArgumentTypeError(
            f"cached() takes a function that builds the value, not a {type_name(type(build))}. "
            "Write `lambda:` before it."
        )
    if "timeout" in options:
        raise ArgumentTypeError("cached() takes no timeout=: it waits for as long as another process builds.")


def put_built(store: Store, build: Callable[[], Any], name: str, allow_pickle: bool) -> ObjectID:
    """Store what `build` returns under `name`. An id, as from `ingest`, stands for its object."""
    began = time.time_ns()
    value = build()
    if not isinstance(value, ObjectID):
        return store.put(value, name=name, allow_pickle=allow_pickle)
    directory, held = store._directory, store.handle(value)
    if names.linked_id(directory.name_path(name)) == value:
        return value
    header = names.read_header_at(directory.path_of(value) or "")
    own_name, typename = header.name_and_typename()
    if typename == STREAM or header.keeper():
        raise ArgumentValueError(
            f"the build of {name!r} returned the id of a stream, or of an object on several hosts, which "
            f"cannot take another name. Store it there with name={name!r}."
        )
    object_id = store.put(held, name=name, allow_pickle=allow_pickle)
    if own_name is None and header.created_ns >= began:  # or each build would leave an object behind
        store.delete(value, missing_ok=True)
    return object_id


def find_or_put(directory: Directory, name: str, key: Any, put: Callable[[], ObjectID]) -> Node | None:
    """The Node of `name` as it was built with `key`. None if someone took it away as soon as it was put."""
    text = _key_text(key)
    if found := _find(directory, name, text):
        return found
    with _turn(directory, name):
        if found := _find(directory, name, text):
            return found
        object_id = put()
        # Still under the lock, or a caller with another key could replace it before it is held.
        file = reading.open_any(directory, object_id)
        node = handles.read_node(file) if file else None
        keys.record(directory, object_id, text)
        return node


@contextlib.contextmanager
def building(store: Store, name: str, key: Any) -> Iterator[str]:
    """A block in which no other process builds `name` in `store`, as in `cached`.

    It gives `key` as text, which is the same for equal keys in every process.
    """
    text = _key_text(key)
    with _turn(store._directory, name):
        yield text


@contextlib.contextmanager
def _turn(directory: Directory, name: str) -> Iterator[None]:
    lock = f"{directory.staging}/{digest(f'cached {name}')}.lock"
    if lock in _building.get():
        raise ArgumentValueError(f"the build of {name!r} asks for {name!r} itself, and would wait for ever.")
    if not os.path.isdir(directory.staging):  # removed under this connection: there must be a lock
        directory.renew()
    with only_builder(lock):
        token = _building.set((*_building.get(), lock))
        try:
            yield
        finally:
            _building.reset(token)


def _find(directory: Directory, name: str, key: str) -> Node | None:
    try:
        file = reading.open_live(directory, name)
        node = handles.read_node(file) if file else None
    except CorruptObject:  # it can be built again
        return None
    return node if file and keys.was_built_with(directory, file.id, key) else None


def _key_text(key: Any) -> str:
    try:
        extent.check([key], _MOST_REPEATS)
        return dump_json(_in_order(inline.encode(key))).hex()
    except Unsupported as error:
        raise ArgumentTypeError(
            f"key= takes plain values, such as text, numbers, dates and paths, or tuples and dicts of them, "
            f"not {error.args[0]}."
        ) from None


def _in_order(encoded: Any) -> Any:
    """Equal sets and dicts are one key. The order of a set even differs from one process to the next."""
    if type(encoded) is list:
        return list(map(_in_order, encoded))
    if type(encoded) is not dict:
        return encoded
    ordered = {tag: _in_order(payload) for tag, payload in encoded.items()}
    if "dict" in ordered:
        ordered["dict"] = list(zip(*ordered["dict"], strict=True))
    for tag in ordered.keys() & {"dict", "set", "frozenset"}:
        ordered[tag].sort(key=dump_json)
    return ordered
