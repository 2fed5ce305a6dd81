"""A tree of Nodes as JSON, with each buffer's place in the data that follows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from crossdock._errors import ConversionError, CorruptObject
from crossdock._kernel.buffers import ALIGNMENT, Buffer, Joined, address_of
from crossdock._kernel.collector import paused_for
from crossdock._node import (
    ID_PATTERN,
    MAX_NODES,
    MAX_TREE_DEPTH,
    Handle,
    Node,
    ObjectID,
    Origin,
    unchecked_node,
)
from crossdock._store.header import MAX_MANIFEST
from crossdock._store.json import dump_json, load_json

Reference = tuple[ObjectID, tuple[str, ...]]  # an object, and the members that lead to a Node in it

BYTES_PER_NODE = 100  # about

_PADDING = memoryview(bytes(ALIGNMENT))


class Encoded:
    """A Node tree laid out for writing."""

    def __init__(self, root: Node, refer: Callable[[Handle], Reference | None]) -> None:
        """`refer(handle)` is None for a Handle that cannot be linked. Its Node is then copied."""
        self.typename = root.typename
        self.children: set[ObjectID] = set()
        self._refer = refer
        self._sources: list[Buffer] = []
        self._size = 0
        self._nodes = 0
        self._offsets: dict[tuple[bool, int, int], int] = {}
        with paused_for(_parts(root)):
            self.manifest = _dumped(self._encode(root, 0))
        if len(self.manifest) > MAX_MANIFEST:
            raise ConversionError(
                f"describing the value takes {len(self.manifest):,} bytes, over the limit of "
                f"{MAX_MANIFEST:,}. Put it as several objects, or move bulk data from meta into buffers."
            )
        self.data = Joined(self._sources)

    def is_at_hand(self) -> bool:
        """Whether all of the data is in memory already, and not made piece by piece."""
        return all(type(source) is memoryview for source in self._sources)

    def _encode(self, node: Node | Handle, depth: int) -> dict[str, Any]:
        self._nodes += 1
        if depth > MAX_TREE_DEPTH or self._nodes > MAX_NODES:
            raise ConversionError(
                f"the Node tree has over {MAX_NODES:,} Nodes or {MAX_TREE_DEPTH} levels. Store a smaller one."
            )
        if not isinstance(node, Node):
            reference = self._refer(node)
            if reference is not None:
                self.children.add(reference[0])
                return {"object": reference[0], "path": reference[1]}
            node = node.open()
        entry: dict[str, Any] = {"type": node.typename}
        if node.meta:
            entry["meta"] = node.meta
        if buffers := node.lazy_buffers:
            entry["buffers"] = {name: (self._place(data), data.nbytes) for name, data in buffers.items()}
        if node.members:
            entry["members"] = {name: self._encode(child, depth + 1) for name, child in node.members.items()}
        return entry

    def _place(self, data: Buffer) -> int:
        """The offset of `data`, which is appended unless the same memory is there already."""
        if not data.nbytes:
            return 0
        offset = self._size + -self._size % ALIGNMENT
        if (earlier := self._offsets.setdefault(_identity(data), offset)) != offset:
            return earlier
        if offset > self._size:
            self._sources.append(_PADDING[: offset - self._size])
        self._sources.append(data)
        self._size = offset + data.nbytes
        return offset


def _parts(root: Node) -> int:
    """Near the root, where a checkpoint has its many tensors."""
    inner = (len(member.members) for member in root.members.values() if isinstance(member, Node))
    return len(root.lazy_buffers) + len(root.members) + sum(inner)


def _dumped(tree: dict[str, Any]) -> bytes:
    try:
        return dump_json(tree)
    except (TypeError, ValueError, RecursionError) as error:
        raise ConversionError(f"the meta of a Node is not strict JSON: {error}.") from None


def _identity(data: Buffer) -> tuple[bool, int, int]:
    if isinstance(data, memoryview):
        return True, address_of(data), data.nbytes
    return False, id(data), data.nbytes


class Source(Origin, Protocol):
    def child(self, reference: Reference) -> Handle: ...


def decode(manifest: bytes | memoryview, data: memoryview, source: Source) -> Node:
    """The Node tree, with views into `data`. Every offset is checked before it is used."""
    try:
        with paused_for(len(manifest) // BYTES_PER_NODE):
            root = _decode(load_json(manifest), data, source, ())
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise CorruptObject(f"its manifest is malformed ({type(error).__name__}: {error}).") from None
    if not isinstance(root, Node):
        raise CorruptObject("its manifest is malformed (the root is a reference).")
    return root


def _decode(entry: Any, data: memoryview, source: Source, path: tuple[str, ...]) -> Node | Handle:
    if len(path) > MAX_TREE_DEPTH:
        raise CorruptObject(f"its manifest nests deeper than the limit of {MAX_TREE_DEPTH} levels.")
    if "object" in entry:
        steps = entry["path"]
        if not ID_PATTERN.fullmatch(entry["object"]) or not all(type(step) is str for step in steps):
            raise ValueError("a reference is not an id and a path")
        return source.child((ObjectID(entry["object"]), tuple(steps)))
    typename, meta = entry["type"], entry.get("meta", {})
    if type(typename) is not str or type(meta) is not dict:
        raise ValueError("a Node lacks its typename or meta")
    # The parsed dicts become those of the Node.
    buffers, members = entry.get("buffers", {}), entry.get("members", {})
    for name, (offset, size) in buffers.items():
        if offset < 0 or size < 0 or offset + size > len(data) or offset % ALIGNMENT:
            raise CorruptObject(f"buffer {name!r} of a {typename!r} is misaligned or outside the file.")
        buffers[name] = data[offset : offset + size]
    for name, child in members.items():
        members[name] = _decode(child, data, source, (*path, name))
    return unchecked_node(typename, meta, buffers, members, source, path)


def outline(manifest: bytes) -> Node:
    """The Nodes of a manifest that `decode` accepts, with a slice for each buffer.

    A reference becomes a Node whose typename is empty.
    """
    return _outline(load_json(manifest))


def _outline(entry: Any) -> Node:
    if "object" in entry:
        return unchecked_node("", {}, {}, {})
    spans: Any = {name: slice(at, at + size) for name, (at, size) in entry.get("buffers", {}).items()}
    members: Any = {name: _outline(child) for name, child in entry.get("members", {}).items()}
    return unchecked_node(entry["type"], entry.get("meta", {}), spans, members)
