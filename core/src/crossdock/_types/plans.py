"""What a manifest comes to, worked out once: a function from the data of an object to its value.

A program gets the same layout again and again: one object, or each version of a name. A plan skips the
JSON, the Nodes, and the checks that depend on the manifest alone. It is made only after the resolvers have
accepted that very manifest, and used only while they are still the built-in ones. It holds no object.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from crossdock._kernel.buffers import ALIGNMENT, Buffer, Joined
from crossdock._kernel.converter import Converter
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node, lazy_buffers, unchecked_node
from crossdock._store import manifest
from crossdock._store.json import load_json
from crossdock._types.numpy.dtypes import decode_dtype
from crossdock._types.numpy.tensors import TENSOR, view_tensor

Plan: TypeAlias = Callable[[memoryview], Any]
Planner: TypeAlias = Callable[[Node, ResolverContext], "Plan | None"]

# Their resolvers need nothing but the Node: no Handle, store or permission, and they leave its meta alone.
_SELF_CONTAINED = "Tensor MaskedTensor SparseMatrix Scalar Bytes Tuple List Dict Set Items"
_SELF_CONTAINED += " DataFrame Series Index Column Table RecordBatch Array ChunkedArray"
_TYPENAMES = {f"crossdock::{name}" for name in _SELF_CONTAINED.split()}
_ROOM = 2 << 20  # bytes of manifests. A plan takes a few times the size of its own
_ENTRY = 1024  # what an entry counts besides
_DICT, _TENSOR = b'{"type":"crossdock::Dict","members":', b'"type":"crossdock::Tensor"'
_MANY_ARRAYS = 10 * manifest.BYTES_PER_NODE


class _Known(NamedTuple):
    plan: Plan | None
    converters: tuple[tuple[str, Converter], ...] = ()


_SEEN_ONCE, _NO_PLAN = _Known(None), _Known(None)
PLANNERS: dict[str, Planner] = {}  # by typename. Without one, a plan makes Nodes for the resolver


class Plans:
    """A bounded cache. It has no lock, since a race only loses an entry."""

    def __init__(self) -> None:
        self._known: dict[tuple[bytes, int, str], _Known] = {}
        self._used = 0

    def find(self, text: bytes, nbytes: int, context: ResolverContext) -> Plan | None:
        """For the manifest `text`, with `nbytes` of data."""
        known = self._known.get((text, nbytes, context._framework))
        if known is None or known is _SEEN_ONCE:
            return _first_plan(text, context) if len(text) > _MANY_ARRAYS else None
        plan, converters = known
        for typename, converter in converters:
            if context._registered(typename) is not converter:
                return None
        return plan

    def learn(self, text: bytes, nbytes: int, context: ResolverContext) -> None:
        """This manifest has been accepted. Most are got only once, so the second time makes the plan."""
        key = text, nbytes, context._framework
        if (known := self._known.get(key)) is _SEEN_ONCE:
            self._known[key] = _planned(manifest.outline(text), context)
        elif known is None and (size := len(text) + _ENTRY) <= _ROOM:
            if self._used + size > _ROOM:
                self._known, self._used = {}, 0
            self._known[key] = _SEEN_ONCE
            self._used += size


def _first_plan(text: bytes, context: ResolverContext) -> Plan | None:
    """A dict of plain arrays is read without Nodes even the first time, with the checks that they get."""
    if not text.startswith(_DICT) or text.count(b'"type":') != text.count(_TENSOR) + 1:
        return None
    if _built_in({"crossdock::Dict", TENSOR}, context) is None:
        return None

    def arrays(data: memoryview) -> dict[str, Any]:
        root = load_json(text)
        found: dict[str, Any] = root["members"]
        for key, entry in found.items():
            meta, (offset, size) = entry["meta"], entry["buffers"]["data"]
            inside = 0 <= offset <= offset + size <= len(data) and not offset % ALIGNMENT
            if not (inside and entry["type"] == TENSOR and len(root) + len(entry) + len(meta) == 8):
                raise ValueError("it is not that plain")
            found[key] = view_tensor(meta, data[offset : offset + size])
        return found

    return arrays


def _planned(root: Node, context: ResolverContext) -> _Known:
    typenames = {node.typename for node in _nodes(root)}
    if not typenames <= _TYPENAMES or (converters := _built_in(typenames, context)) is None:
        return _NO_PLAN
    bare = ResolverContext()  # `context` may refer to a store, and may change
    bare._tables[0].update(converters)
    return _Known(plan_of(root, bare), tuple(converters.items()))


def _built_in(typenames: set[str], context: ResolverContext) -> dict[str, Converter] | None:
    """The resolvers for `typenames`, if none is a framework's or a user's."""
    converters = {typename: context._converter(typename) for typename in typenames}
    defaults = context._tables[-1]
    is_ours = (each.plugin == "crossdock" and each is defaults.get(name) for name, each in converters.items())
    return converters if all(is_ours) else None


def plan_of(node: Any, resolvers: ResolverContext) -> Plan:
    """For a Node of an outline."""
    planner = PLANNERS.get(node.typename)
    return (planner and planner(node, resolvers)) or (lambda data: resolvers(filled(node, data)))


def filled(node: Any, data: memoryview, *, private: bool = False) -> Node:
    """A Node of an outline, with its buffers or with `private` copies of them."""
    buffers: dict[str, Buffer] = {name: data[span] for name, span in spans_of(node).items()}
    if private:
        buffers = {name: Joined([buffer]).materialize() for name, buffer in buffers.items()}
    members: Any = {name: filled(member, data, private=private) for name, member in node.members.items()}
    return unchecked_node(node.typename, node.meta, buffers, members)


def spans_of(node: Any) -> dict[str, slice]:
    return lazy_buffers(node)  # type: ignore[return-value]


def all_spans(root: Node) -> list[slice]:
    return [span for node in _nodes(root) for span in spans_of(node).values()]


def _nodes(node: Any) -> Iterator[Node]:
    yield node
    for member in node.members.values():
        yield from _nodes(member)


def _plan_tensor(node: Node, resolvers: ResolverContext) -> Plan | None:
    meta, span = node.meta, spans_of(node).get("data")
    if span is None or "class" in meta or type(meta["dtype"]) is not str:  # a structure's names can be set
        return None
    shape, dtype, order = tuple(meta["shape"]), decode_dtype(meta["dtype"]), meta["order"]
    start, new = span.start, np.ndarray
    return lambda data: new(shape, dtype, data, start, None, order)


def _plan_list(node: Node, resolvers: ResolverContext) -> Plan:
    plans = [plan_of(member, resolvers) for member in node.members.values()]
    return lambda data: [plan(data) for plan in plans]


def _plan_tuple(node: Node, resolvers: ResolverContext) -> Plan:
    as_list = _plan_list(node, resolvers)
    return lambda data: tuple(as_list(data))


def _plan_dict(node: Node, resolvers: ResolverContext) -> Plan | None:
    if node.meta:
        return None
    plans = [(key, plan_of(member, resolvers)) for key, member in node.members.items()]
    return lambda data: {key: plan(data) for key, plan in plans}


PLANNERS.update(
    {
        TENSOR: _plan_tensor,
        "crossdock::List": _plan_list,
        "crossdock::Tuple": _plan_tuple,
        "crossdock::Dict": _plan_dict,
    }
)
