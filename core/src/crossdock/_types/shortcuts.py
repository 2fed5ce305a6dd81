"""What a manifest comes to, worked out once: a function from the data of an object to its value.

A program gets the same layout again and again: one object, or each version of a name. A shortcut skips the
JSON, the Nodes, and the checks that depend on the manifest alone. If it raises, the resolvers take over.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from crossdock._kernel.buffers import ALIGNMENT, Buffer, Joined
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node, unchecked_node
from crossdock._store.json import load_json
from crossdock._types.checks import require
from crossdock._types.numpy.tensors import TENSOR, view_tensor

Shortcut: TypeAlias = Callable[[memoryview], Any]

_DICT, _TENSOR = b'{"type":"crossdock::Dict","members":', b'"type":"crossdock::Tensor"'
_MANY_ARRAYS = 1200  # bytes of a manifest


def for_plain_arrays(text: bytes) -> Shortcut | None:
    """For a manifest that is new, if it is a dict of many tensors. It checks what their Nodes would get."""
    is_dict = len(text) > _MANY_ARRAYS and text.startswith(_DICT)
    if not is_dict or text.count(b'"type":') != text.count(_TENSOR) + 1:
        return None

    def arrays(data: memoryview) -> dict[str, Any]:
        root = load_json(text)
        require(len(root) == 2, "the dict has meta")
        found: dict[str, Any] = root["members"]
        for key, entry in found.items():
            meta, (offset, size) = entry["meta"], entry["buffers"]["data"]
            inside = 0 <= offset <= offset + size <= len(data) and not offset % ALIGNMENT
            if not (inside and entry["type"] == TENSOR and "members" not in entry and "class" not in meta):
                raise ValueError("it is not that plain")
            found[key] = view_tensor(meta, data[offset : offset + size])
        return found

    return arrays


class Layout:
    """A Node as its manifest has it: each buffer is a slice of the data of some object."""

    def __init__(self, node: Any, resolvers: ResolverContext) -> None:
        self.typename: str = node.typename
        self.meta: dict[str, Any] = node.meta
        self.spans: dict[str, slice] = node.lazy_buffers
        self.members = {name: Layout(member, resolvers) for name, member in node.members.items()}
        self._resolvers = resolvers

    def walk(self) -> Iterator[Layout]:
        """Itself, and all within it."""
        yield self
        for member in self.members.values():
            yield from member.walk()

    def shortcut(self) -> Shortcut:
        """That of its Kind, or else `resolve`."""
        kind = self._resolvers.converter(self.typename).kind
        return (kind and kind.shortcut(self)) or self.resolve

    def resolve(self, data: memoryview, *, private: bool = False) -> Any:
        """The usual way, over the buffers in `data` or over `private` copies of them."""
        return self._resolvers(self._filled(data, private))

    def _filled(self, data: memoryview, private: bool) -> Node:
        buffers: dict[str, Buffer] = {name: data[span] for name, span in self.spans.items()}
        if private:
            buffers = {name: Joined([buffer]).materialize() for name, buffer in buffers.items()}
        members: Any = {name: member._filled(data, private) for name, member in self.members.items()}
        return unchecked_node(self.typename, self.meta, buffers, members)
