"""Single plain values, and strings of bytes."""

from __future__ import annotations

from typing import Any

from crossdock._errors import ConversionError
from crossdock._node import Node
from crossdock._types.checks import checked, count
from crossdock._types.python import inline

SCALAR = "crossdock::Scalar"
BYTES = "crossdock::Bytes"

_LONG_TEXT = 1024  # longer text goes into a buffer, to keep the manifest small


def build_scalar(value: Any, builders: object) -> Node:
    if type(value) is str and len(value) > _LONG_TEXT:
        return Node(SCALAR, buffers={"text": value.encode("utf-8", "surrogatepass")})
    return Node(SCALAR, {"value": inline.encode(value)})


@checked
def resolve_scalar(node: Node, resolvers: object) -> Any:
    if "value" in node.meta:
        return inline.decode(node.meta["value"])
    return str(node.buffers["text"], "utf-8", "surrogatepass")


def build_bytes(value: bytes | bytearray, builders: object) -> Node:
    return Node(BYTES, {"class": type(value).__name__}, {"data": value})


def build_memoryview(view: memoryview, builders: object) -> Node:
    meta = {"class": "memoryview", "format": view.format, "shape": view.shape, "readonly": view.readonly}
    node = Node(BYTES, meta, {"data": view})
    try:
        # Whether it can be rebuilt depends on its format and on empty axes, so one element stands for many.
        shape = [min(length, 1) for length in view.shape or ()]
        _read_memoryview(Node(BYTES, meta | {"shape": shape}, {"data": bytes(view.itemsize * all(shape))}))
    except (TypeError, ValueError):
        raise ConversionError(
            f"Python cannot rebuild a memoryview of format {view.format!r} and shape {view.shape}. "
            "Put numpy.asarray(view) instead."
        ) from None
    return node


def _read_memoryview(node: Node) -> memoryview:
    view, shape = node.buffers["data"], [count(length) for length in node.meta["shape"]]
    view = view.cast(node.meta["format"]) if len(shape) == 1 else view.cast(node.meta["format"], shape)
    return view.toreadonly() if node.meta["readonly"] else view


@checked
def resolve_bytes(node: Node, resolvers: object) -> Any:
    if node.meta["class"] == "memoryview":
        return _read_memoryview(node)
    return {"bytes": bytes, "bytearray": bytearray}[node.meta["class"]](node.buffers["data"])
