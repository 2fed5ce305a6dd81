"""The note of a Coding that was learned, and where it is kept: beside a name, or else in this process."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from crossdock._client.connect import default_store
from crossdock._errors import StoreError
from crossdock._kernel.once import once
from crossdock._node import Node
from crossdock._store.json import dump_json, load_json
from crossdock._tabular.agreement.identity import Identity, identity
from crossdock._tabular.coding import Coding, coding_from_json
from crossdock._tabular.options import Request

if TYPE_CHECKING:  # the store's modules need POSIX
    from crossdock._store.directory import Directory

_TOPIC = "crossdock.tabular notes 1"

# By the path of a store and a topic: each Coding as JSON, and the tables that were given it.
_in_process: dict[tuple[str, str], dict[bytes, dict[bytes, None]]] = {}


@dataclass
class Note:
    table: Identity
    labels: list[str]
    """The `repr` of each."""
    steps: list[str]
    """The options that were given, of those that change what a value becomes."""
    asked: str | None
    """A digest of all options, if a get of the table itself learned it."""
    json: bytes

    @once
    def coding(self) -> Coding:
        return coding_from_json(self.json)

    @once
    def head(self) -> bytes:
        return dump_json([self.table, self.labels, self.steps, self.asked])


class Notebook:
    """The notes on all tables that have the features of `coding`, in the store of `node`."""

    def __init__(self, node: Node, request: Request, coding: Coding, *, is_got: bool = False) -> None:
        labels = request.label if isinstance(request.label, list | tuple) else [request.label]
        steps = sorted([*request.steps, *["missing"] * (request.missing is not None)])
        self.own = Note(
            identity(node),
            [repr(label) for label in labels if label is not None],
            steps,
            hashlib.sha256(ascii(request.key()).encode()).hexdigest()[:16] if is_got else None,
            coding._worked_out.json,
        )
        vars(self.own)["coding"] = coding
        self._topic = ascii([_TOPIC, *sorted(repr(each.name) for each in coding._features)])
        self._path, self._directory = _store_of(node)

    def __iter__(self) -> Iterator[Note]:
        if self._directory is not None:
            from crossdock._store import notes

            for text in notes.read(self._directory, self._topic):
                yield _read(*text.split(b"\n", 1))
        for json, heads in list(_in_process.get((self._path, self._topic), {}).items()):
            yield from (_read(head, json) for head in list(heads))

    def keep_own(self) -> None:
        own, owner = self.own, self.own.table.owner
        if self._directory is not None and owner is not None:
            from crossdock._store import notes

            if notes.add(self._directory, owner, self._topic, own.head + b"\n" + own.json):
                return
        _in_process.setdefault((self._path, self._topic), {}).setdefault(own.json, {})[own.head] = None


def _read(head: bytes, json: bytes) -> Note:
    table, labels, steps, asked = load_json(head)
    return Note(Identity(*table), labels, steps, asked, json)


def _store_of(node: Node) -> tuple[str, Directory | None]:
    """A value that is in no store goes with the default store, but does not make it."""
    directory: Any = getattr(node.handle, "_directory", None)
    if directory is not None:
        return directory.path, directory
    try:
        from crossdock._store.directory import default_path
    except ImportError:  # without POSIX there is no store
        return "", None
    path = os.path.realpath(os.path.expanduser(os.environ.get("CROSSDOCK_STORE") or default_path()))
    try:
        return path, default_store()._directory if os.path.isdir(f"{path}/notes") else None
    except StoreError:  # it is no store of this user's
        return path, None
