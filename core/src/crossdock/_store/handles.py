"""Stored Nodes, and Handles to them."""

from __future__ import annotations

import contextlib
import json
import numbers
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from crossdock._errors import (
    ArgumentTypeError,
    ArgumentValueError,
    CorruptObject,
    CrossdockError,
    ObjectNotFound,
    abridged,
    name_subject,
    printable,
)
from crossdock._kernel import describing, showing
from crossdock._kernel.active import kind_of
from crossdock._kernel.display import TitledTable
from crossdock._node import Handle, Node, ObjectID
from crossdock._store import derived, manifest, names, reading
from crossdock._store.directory import Directory
from crossdock._store.header import Header
from crossdock._store.manifest import Encoded, Reference

T = TypeVar("T")


class _Source:
    """What the Nodes and Handles of one get share. Values made from their buffers do not refer to it."""

    __slots__ = ("__weakref__", "_directory", "_id", "holder")

    def __init__(self, directory: Directory, object_id: ObjectID, holder: object) -> None:
        self._directory = directory
        self._id = object_id
        self.holder = holder

    def handle(self, path: tuple[str, ...]) -> Handle:
        return self.child((self._id, path))

    def child(self, reference: Reference) -> Handle:
        # Holding a parent holds its children.
        return StoredHandle(self._directory, reference, self)


def read_node(file: reading.OpenFile, *, readonly: bool = False, thorough: bool = False) -> Node:
    """The root Node of `file`, which is closed."""
    try:
        return use_node(file, *file.contents(readonly=readonly, thorough=thorough), lambda node: node)
    finally:
        file.close()


def use_node(file: reading.OpenFile, text: bytes, data: memoryview, use: Callable[[Node], T]) -> T:
    """`use` the root Node in the contents of `file`, which stays open.

    A pin takes longer than reading a small file does. So it is made only if a Node or Handle is left over.
    """
    source = _Source(file.directory, file.id, file.mapping)
    survivor = weakref.ref(source)
    try:
        return use(manifest.decode(text, data, source))
    finally:
        del source
        if (left := survivor()) is not None and left.holder is None:
            left.holder = file.pin()


def hold(file: reading.OpenFile) -> StoredHandle:
    """A Handle to the root of `file`, which is closed."""
    try:
        return StoredHandle(file.directory, (file.id, ()), file.pin())
    finally:
        file.close()


def directory_of(handle: Handle | None) -> Directory | None:
    """Where the object is, if `handle` refers to the whole of one."""
    return handle._directory if isinstance(handle, StoredHandle) and not handle._reference[1] else None


def encode(node: Node, directory: Directory) -> Encoded:
    """Lay out `node` for `directory`. Handles into that store become links; others are copied."""

    def refer(handle: Handle) -> Reference | None:
        if isinstance(handle, StoredHandle) and handle._directory.path == directory.path:
            return handle._reference
        return None

    return Encoded(node, refer)


class StoredHandle(Handle):
    __slots__ = ("_directory", "_holder", "_reference")

    def __init__(self, directory: Directory, reference: Reference, holder: object) -> None:
        self._directory = directory
        self._reference = reference
        self._holder = holder

    @property
    def id(self) -> ObjectID:
        return self._reference[0]

    @property
    def key(self) -> str:
        return self.id + "".join(f"[{json.dumps(step)}]" for step in self._reference[1])

    def open(self, readonly: bool = False) -> Node:
        file = reading.open_any(self._directory, self.id)
        if file is None:
            raise ObjectNotFound(
                f"the object {self.id} is not in the store {self._directory.path!r}. It was deleted while "
                "nothing held it, or it was put on another machine."
            )
        try:
            node = read_node(file, readonly=readonly)
            for step in self._reference[1]:
                member = node.members.get(step)
                if not isinstance(member, Node):
                    raise CorruptObject(f"a reference leads to its member {step!r}, which it does not hold.")
                node = member
        except CorruptObject as error:
            name_subject(error, self.id)
            raise
        return node

    @property
    def store_path(self) -> str:
        return self._directory.path

    @property
    def __arrow_c_stream__(self) -> Callable[..., object]:
        """Libraries go by hasattr, so only the Handle of a table has this."""
        if (export := kind_of(node := self.open()).arrow_stream(node)) is None:
            raise AttributeError(f"this {node.typename} has no __arrow_c_stream__, since it is not a table")
        return export

    @property
    def name(self) -> str | None:
        return names.name_in(self._header())

    def _header(self) -> Header | None:
        live, retired = self._directory.objects, self._directory.retired
        return names.header_at(f"{live}/{self.id}") or names.header_at(f"{retired}/{self.id}")

    @property
    def shape(self) -> tuple[int, ...]:
        if (shape := kind_of(node := self.open()).shape(node)) is None:
            raise AttributeError(f"this {describing.short_type(node)} has no shape")
        return shape

    @property
    def columns(self) -> list[Any]:
        kind, node = describing.reader(self.open(), "columns")
        if (columns := kind.columns(node)) is None:
            raise AttributeError(f"this {describing.short_type(node)} is no table, so it has no columns")
        return columns

    def head(self, n: int = 5) -> Any:
        return describing.head(self.open(), row_count(n, "head()"))

    def __len__(self) -> int:
        return describing.length(self.open())

    def _open_among_many(self) -> Node:
        try:
            is_held = self._holder is not None and not self._reference[1]
            if is_held and (contents := reading.read_held(self._directory, self.id)):
                return manifest.decode(*contents, _Source(self._directory, self.id, self._holder))
        except CorruptObject as error:
            name_subject(error, self.id)
            raise
        return self.open()

    def derived(self, key: str, build: Callable[[], Node], *, family: str | None = None) -> Node:
        if not isinstance(key, str):
            raise ArgumentTypeError(f"the key of a derived object is text, not {key!r}.")
        full_key = json.dumps([*self._reference[1], key])
        return derived.find_or_build(self._directory, self.id, full_key, build, read_node, family)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._directory, str(self.id), self._reference[1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoredHandle) and self._reference == other._reference

    def __hash__(self) -> int:
        return hash(self._reference)

    def _glance(self, most: int) -> TitledTable | None:
        """None if there is no more to show than the repr says."""
        if self._header() is None:
            return None
        with contextlib.suppress(CrossdockError, OSError):
            return showing.glance(node := self.open(), headline(self, node), most)
        return None

    def _repr_html_(self) -> str | None:
        table = self._glance(showing.MOST_COLUMNS)
        return None if table is None else table.html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython's text. In a list, each Handle takes one line."""
        table = None if len(printer.stack) > 1 else self._glance(8)
        printer.text(table.text() if table else repr(self))

    def __repr__(self) -> str:
        try:
            if self._directory.path_of(self.id) is None:  # `open` would wait for writers, to make sure
                return printable(f"<Handle {self.key}, not in this store>")
            return printable(f"<{headline(self, self.open())}>")
        except Exception:  # a debugger, a log or another error's message needs a repr, and a get says more
            return printable(f"<Handle {self.key}, unreadable>")


def headline(handle: Handle, node: Node) -> str:
    steps = handle._reference[1] if isinstance(handle, StoredHandle) else ()
    name, path = handle.name, "".join(f"[{abridged(repr(step), 100)}]" for step in steps)
    return showing.headline(node, name and f"{abridged(repr(name), 100)}{path}", f"{handle.id}{path}")


def row_count(rows: object, taker: str) -> int:
    if isinstance(rows, bool) or not isinstance(rows, numbers.Integral):
        raise ArgumentTypeError(f"{taker} takes a number of rows, not {rows!r:.80}.")
    if int(rows) < 0:
        raise ArgumentValueError(f"{taker} takes a number of rows from 0 up, not {rows}.")
    return int(rows)


def _unpickle(directory: Directory, object_id: str, path: tuple[str, ...]) -> Handle:
    """A Handle may pass through a machine that lacks its object, so only `open` complains of that."""
    file = reading.open_any(directory, ObjectID(object_id))
    return StoredHandle(directory, (ObjectID(object_id), path), hold(file)._holder if file else None)
