"""What a manifest comes to, worked out once: a function from the data of an object to its value.

A program gets the same layout again and again: one object, or each version of a name. A plan skips the
JSON, the Nodes, and the checks that depend on the manifest alone. It is made from an *outline*: the Nodes
of a manifest, with a slice of the data for each buffer. If a plan raises, the resolvers take over.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from crossdock._kernel.buffers import ALIGNMENT, Buffer, Joined
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node, lazy_buffers, unchecked_node
from crossdock._store import manifest
from crossdock._store.json import load_json
from crossdock._types.checks import require
from crossdock._types.numpy.dtypes import decode_dtype
from crossdock._types.numpy.tensors import TENSOR, view_tensor

Plan: TypeAlias = Callable[[memoryview], Any]
Planner: TypeAlias = Callable[[Node, ResolverContext], "Plan | None"]

PLANNERS: dict[str, Planner] = {}  # by typename. Without one, a plan makes Nodes for the resolver

_DICT, _TENSOR = b'{"type":"crossdock::Dict","members":', b'"type":"crossdock::Tensor"'
_MANY_ARRAYS = 10 * manifest.BYTES_PER_NODE


def for_plain_arrays(text: bytes) -> Plan | None:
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
    return [span for node in nodes_in(root) for span in spans_of(node).values()]


def nodes_in(node: Any) -> Iterator[Node]:
    yield node
    for member in node.members.values():
        yield from nodes_in(member)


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
