"""A long run of Python values in a few buffers: the contents of object arrays, sets and large containers."""

from __future__ import annotations

import contextlib
import itertools
import math
from typing import Any

import numpy as np

from crossdock._errors import CrossdockError, locate
from crossdock._kernel.buffers import Array, Joined
from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._store.json import dump_json, load_json
from crossdock._types.checks import checked, require
from crossdock._types.numpy.buffers import EndToEnd
from crossdock._types.numpy.tensors import build_tensor, tensor_node, tensor_part
from crossdock._types.python import extent, inline

ITEMS = "crossdock::Items"

JSON_AS_IS = {str, bool, type(None)}


def build_items(items: list[Any], builders: BuilderContext | None, classes: set[type] | None = None) -> Node:
    """Without `builders`, an item that is not plain is Unsupported. With them it becomes a member."""
    classes = classes or set(map(type, items))
    extent.check_items(items, classes)
    if classes in ({int}, {float}):
        with contextlib.suppress(OverflowError):
            numbers = np.fromiter(items, np.int64 if int in classes else np.float64, len(items))
            return Node(ITEMS, {"layout": "numbers"}, members={"values": build_tensor(numbers)})
    if classes == {bytes}:
        lengths = build_tensor(np.fromiter(map(len, items), np.int64, len(items)))
        data = Joined([memoryview(item) for item in items])
        return Node(ITEMS, {"layout": "bytes"}, {"data": data}, {"lengths": lengths})
    if classes == {np.ndarray} and builders is not None and (packed := _build_arrays(items)):
        return packed
    if classes <= JSON_AS_IS:
        return Node(ITEMS, {"layout": "json"}, {"json": dump_json(items)})
    members: dict[str, Node] = {}

    def as_member(item: Any) -> str:
        assert builders is not None
        try:
            node = builders(item)
        except CrossdockError as error:
            position = next((at for at, outer in enumerate(items) if _holds(outer, item)), "...")
            locate(error, f"[{position}]")
            raise
        members[name := str(len(members))] = node
        return name

    encoded = inline.encode(items, None if builders is None else as_member)
    return Node(ITEMS, {"layout": "inline"}, {"json": dump_json(encoded)}, members)


def _holds(outer: Any, item: Any) -> bool:
    inner = [*outer, *outer.values()] if isinstance(outer, dict) else outer
    return outer is item or (type(inner) in (list, tuple, set) and any(_holds(each, item) for each in inner))


def _build_arrays(arrays: list[Array]) -> Node | None:
    first = arrays[0]
    dtype = first.dtype
    if dtype.kind not in "biufc" or not dtype.isnative or not first.ndim:
        return None
    if any(array.dtype != dtype or array.ndim != first.ndim or array.dtype.metadata for array in arrays):
        return None
    data = EndToEnd(arrays)
    if all(array.shape == first.shape for array in arrays):
        stack = tensor_node(dtype, (len(arrays), *first.shape), data)
        return Node(ITEMS, {"layout": "stack"}, members={"values": stack})
    values = tensor_node(dtype, (data.nbytes // dtype.itemsize,), data)
    shapes = np.array([array.shape for array in arrays], np.int64)
    return Node(ITEMS, {"layout": "ragged"}, members={"values": values, "shapes": build_tensor(shapes)})


@checked
def read_items(node: Node, resolvers: ResolverContext) -> list[Any]:
    layout = node.meta["layout"]
    if layout in ("json", "inline"):
        items = load_json(node.buffers["json"])
        require(type(items) is list, "it is not a list")
        if layout == "inline":
            items = inline.decode(items, lambda name: resolvers.default(node.members[name]))
        return items  # type: ignore[no-any-return]
    if layout == "bytes":
        data = node.buffers["data"]
        return [bytes(data[span]) for span in spans(tensor_part(node, "lengths").tolist(), len(data))]
    values = tensor_part(node, "values")
    if layout == "numbers":
        require(values.ndim == 1 and values.itemsize == 8, "its numbers are not one row")
        return values.tolist()  # type: ignore[no-any-return]
    if layout == "stack":
        return list(values)
    require(layout == "ragged", f"its layout {layout!r} is unknown")
    shapes = tensor_part(node, "shapes").tolist()
    cuts = spans([math.prod(shape) for shape in shapes], len(values))
    return [values[span].reshape(shape) for span, shape in zip(cuts, shapes, strict=True)]


def spans(lengths: list[int], total: int) -> list[slice]:
    require(sum(lengths) == total and min(lengths, default=0) >= 0, "its lengths do not fit its data")
    return list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(lengths)])))
