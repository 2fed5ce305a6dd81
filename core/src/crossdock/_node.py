"""The neutral form of a value, and the reference to a stored one."""

from __future__ import annotations

import abc
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

from crossdock._errors import ConversionError, printable, type_name
from crossdock._kernel.buffers import Buffer, LazyBuffer, array_buffer, byte_view
from crossdock._kernel.display import TitledTable, size_text

MAX_NESTING = 64  # values inside values
MAX_TREE_DEPTH = 128  # Nodes inside Nodes, and JSON inside meta: one value may take several levels
MAX_NODES = 1_000_000

_COPIED_AT_ONCE = 64 << 20

ID_PATTERN = re.compile("o[0-9a-f]{32}")


class ObjectID(str):
    """The id of a stored object: `o` and 32 hexadecimal digits."""

    __slots__ = ()


class Handle(abc.ABC):
    """A reference to a stored Node. It pickles to a few bytes, and holds its object while it lives."""

    __slots__ = ()

    @property
    @abc.abstractmethod
    def id(self) -> ObjectID:
        """The object that holds the Node."""

    @property
    def name(self) -> str | None:
        """The name under which its object was put, even if another has taken that since."""
        return None

    @property
    def store_path(self) -> str | None:
        """The directory of the store that holds its object."""
        return None

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The rows and columns of a table, or the axes of a tensor. Other objects have no such attribute."""

    @property
    @abc.abstractmethod
    def columns(self) -> list[Any]:
        """The names of a table's columns. Other objects have no such attribute."""

    @abc.abstractmethod
    def head(self, n: int = 5) -> Any:
        """The first `n` rows, as a get with no framework would give them. No others are read.

        >>> cd.connect().handle(cd.put(np.arange(100))).head(3)
        array([0, 1, 2])
        """

    @abc.abstractmethod
    def __len__(self) -> int:
        """The number of its rows, or of a container's items."""

    def __bool__(self) -> bool:
        """True, also for an object with no rows."""
        return True

    def _open_among_many(self) -> Node:
        """As `open`, but the Node may hold all that this Handle does, which saves a lock of its own."""
        return self.open()

    @property
    def key(self) -> str:
        """Text that stands for this Node alone, in every process. The members of one object share an `id`."""
        return self.id

    @abc.abstractmethod
    def open(self, readonly: bool = False) -> Node:
        """The Node in a new copy-on-write mapping or, if `readonly`, in a shared read-only one."""

    @abc.abstractmethod
    def derived(self, key: str, build: Callable[[], Node], *, family: str | None = None) -> Node:
        """What `build()` returns, built once for all processes and kept under `key` beside this Node.

        It is dropped with its source, or when space is short. Where the store has no room for it, the
        result is in private memory and has no handle. Before one of a `family` is built, the others of it
        that nobody uses are dropped.
        """


class Origin(Protocol):
    """The open object that a Node was read from."""

    def handle(self, path: tuple[str, ...]) -> Handle | None: ...


class Node:
    """A typename, strict JSON `meta`, named `buffers` of bytes, and named child Nodes or Handles."""

    __slots__ = ("_buffers", "_lazy", "_origin", "_path", "members", "meta", "typename")

    typename: str
    meta: dict[str, Any]
    members: dict[str, Node | Handle]
    _buffers: dict[str, Buffer]
    _lazy: bool  # some of the buffers may not have been produced yet
    _origin: Origin | None
    _path: tuple[str, ...]

    def __init__(
        self,
        typename: str,
        meta: Mapping[str, Any] | None = None,
        buffers: Mapping[str, Any] | None = None,
        members: Mapping[str, Node | Handle] | None = None,
    ) -> None:
        if not isinstance(typename, str) or not 0 < len(typename) <= 1000:
            raise ConversionError(f"a typename is short text such as 'geo::Point', not {typename!r:.80}.")
        self.typename = typename
        self.meta = _strict_json(dict(meta), typename, 0) if meta else {}
        self._buffers = {name: _as_buffer(typename, name, data) for name, data in (buffers or {}).items()}
        self.members = dict(members or {})
        self._lazy = True
        self._origin = None
        self._path = ()
        for name, member in self.members.items():
            if not isinstance(name, str) or not isinstance(member, Node | Handle):
                raise ConversionError(
                    f"member {name!r} of a {typename} is a {type_name(type(member))}. Members are Nodes or "
                    "Handles named by text: convert a value with builders(value)."
                )

    @property
    def buffers(self) -> Mapping[str, memoryview]:
        """Each buffer as a flat view of bytes."""
        if self._lazy:
            for name, data in self._buffers.items():
                if isinstance(data, LazyBuffer):
                    self._buffers[name] = data.materialize()
            self._lazy = False
        return self._buffers  # type: ignore[return-value]

    @property
    def lazy_buffers(self) -> Mapping[str, Buffer]:
        """The buffers, with any LazyBuffer left as it is."""
        return self._buffers

    @property
    def nbytes(self) -> int:
        """The size of its buffers and those of its members, but for Handles. No lazy buffer is produced."""
        inner = (member for member in self.members.values() if isinstance(member, Node))
        return sum(each.nbytes for each in self._buffers.values()) + sum(each.nbytes for each in inner)

    @property
    def handle(self) -> Handle | None:
        """A reference to this Node in its store, or None if it is not stored."""
        return None if self._origin is None else self._origin.handle(self._path)

    def open(self, readonly: bool = False) -> Node:
        """This Node, so that a member opens alike as a Node or a Handle.

        With `readonly`, one that is stored is opened again in a shared read-only mapping.
        """
        handle = self.handle if readonly else None
        return self if handle is None else handle.open(readonly=True)

    def __reduce__(self) -> tuple[Any, ...]:
        buffers = {name: bytearray(data) for name, data in self.buffers.items()}
        return Node, (self.typename, self.meta, buffers, self.members)

    def __repr__(self) -> str:
        sizes = {name: data.nbytes for name, data in self._buffers.items()}
        meta, buffers, members = (
            printable(repr(part), 300) for part in (self.meta, sizes, list(self.members))
        )
        return f"<Node {self.typename!r} meta={meta} buffers={buffers} members={members}>"

    def _repr_html_(self) -> str:
        rows = [("meta", name, repr(value)) for name, value in self.meta.items()]
        rows += [("buffer", name, size_text(data.nbytes)) for name, data in self._buffers.items()]
        for name, member in self.members.items():
            rows.append(("member", name, member.typename if isinstance(member, Node) else repr(member)))
        return TitledTable(f"Node {self.typename}", ("part", "name", "holds"), rows).html()


def unchecked_node(
    typename: str,
    meta: dict[str, Any],
    buffers: dict[str, Buffer],
    members: dict[str, Node | Handle],
    origin: Origin | None = None,
    path: tuple[str, ...] = (),
) -> Node:
    """A Node from parts that need no check or copy: a built-in builder's, or those read from `origin`."""
    node = object.__new__(Node)
    node.typename = typename
    node.meta = meta
    node._buffers = buffers
    node.members = members
    node._lazy = origin is None
    node._origin = origin
    node._path = path
    return node


def _as_buffer(typename: str, name: object, data: Any) -> Buffer:
    try:
        if not isinstance(name, str):
            raise TypeError("its name is not text")
        if isinstance(data, memoryview) and not data.c_contiguous and data.nbytes > _COPIED_AT_ONCE:
            data = np.asarray(data)
        if isinstance(data, np.ndarray) and not data.dtype.hasobject and data.nbytes > _COPIED_AT_ONCE:
            return array_buffer(np.asarray(data))  # a view may stand for more bytes than there is room for
        return data if isinstance(data, LazyBuffer) else byte_view(data)
    except (TypeError, ValueError) as error:
        raise ConversionError(f"buffer {name!r} of a {typename} is unusable: {error}.") from None


def _strict_json(value: Any, typename: str, depth: int) -> Any:
    """A copy of `value` as a JSON parser would return it, so that `convert` and `get` agree."""
    kind = type(value)
    if kind is str or kind is int or kind is bool or value is None:
        return value
    if depth > MAX_TREE_DEPTH:
        raise ConversionError(f"the meta of a {typename} nests deeper than {MAX_TREE_DEPTH} levels.")
    if kind is list or kind is tuple:
        return [_strict_json(item, typename, depth + 1) for item in value]
    if kind is dict and all(type(key) is str for key in value):
        return {key: _strict_json(item, typename, depth + 1) for key, item in value.items()}
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if kind is ObjectID:
        return str(value)
    raise ConversionError(
        f"the meta of a {typename} holds {value!r:.80}, which is not strict JSON (text keys, finite "
        "numbers). Make it a member with builders(value)."
    )
