"""Every ndarray: those of plain bytes, and those that hold Python objects or variable-length text."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crossdock._kernel.buffers import Array
from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.checks import checked, part, require
from crossdock._types.numpy.dtypes import decode_dtype, encode_dtype
from crossdock._types.numpy.tensors import TENSOR, build_tensor, read_shape, view_tensor
from crossdock._types.python import extent, inline
from crossdock._types.python.items import ITEMS, build_items, read_items

CLASSES: dict[str, Any] = {"matrix": np.matrix, "recarray": np.recarray}


def build_array(array: Array, builders: BuilderContext) -> Node:
    plain = array if type(array) is np.ndarray else array.view(np.ndarray)
    node = _build_objects(plain, builders) if array.dtype.hasobject else build_tensor(plain)
    if type(array) in (np.matrix, np.recarray):
        node.meta["class"] = type(array).__name__
    return node


def _build_objects(array: Array, builders: BuilderContext) -> Node:
    dtype = array.dtype
    order: Any = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    meta: dict[str, Any] = {"shape": array.shape, "order": order}
    if dtype.names is not None:
        fields = {str(at): build_array(array[name], builders) for at, name in enumerate(dtype.names)}
        return Node(TENSOR, meta | {"dtype": encode_dtype(dtype)}, members=fields)
    if array.size:  # a broadcast view, or a sliding window, has more items than its memory holds
        span = sum(
            (length - 1) * abs(stride) for length, stride in zip(array.shape, array.strides, strict=True)
        )
        extent.check_repeats(array.size - span // array.itemsize - 1)
    if dtype.kind == "T":
        meta |= {"dtype": "string", "coerce": getattr(dtype, "coerce", True)}
        if hasattr(dtype, "na_object"):
            meta["na"] = inline.encode(dtype.na_object)
    else:
        meta["dtype"] = encode_dtype(dtype)
    return Node(TENSOR, meta, members={"items": build_items(array.ravel(order).tolist(), builders)})


@checked
def resolve_array(node: Node, resolvers: ResolverContext) -> Array:
    data = node.buffers.get("data")
    array = _read_objects(node, resolvers) if data is None else view_tensor(node.meta, data)
    return array.view(CLASSES[node.meta["class"]]) if "class" in node.meta else array


def comes_back_as_view(array: Array, builders: BuilderContext, resolvers: ResolverContext) -> bool:
    """Whether building its Node and resolving that would only give another view of `array`."""
    builder, resolver = builders._registered(np.ndarray), resolvers._registered(TENSOR)
    if not (builder and resolver and builder.function is build_array and resolver.function is resolve_array):
        return False
    return array.flags.c_contiguous and array.dtype.kind in "biufc" and array.dtype.metadata is None


def _read_objects(node: Node, resolvers: ResolverContext) -> Array:
    meta, shape = node.meta, read_shape(node)
    if meta["dtype"] in ("object", "string"):
        items = read_items(part(node, "items", ITEMS), resolvers)
        array = np.fromiter(items, object, len(items))  # np.array would look inside sequences
        # Before numpy 2 there is no StringDType, and objects are the one way to hold such text.
        string_dtype = getattr(getattr(np, "dtypes", None), "StringDType", None)
        if meta["dtype"] == "string" and string_dtype is not None:
            missing = {"na_object": inline.decode(meta["na"])} if "na" in meta else {}
            array = array.astype(string_dtype(coerce=meta["coerce"], **missing))
        return array.reshape(shape, order=meta["order"])
    dtype = decode_dtype(meta["dtype"])
    names = dtype.names or ()
    fields = [resolve_array(part(node, str(at), TENSOR), resolvers) for at in range(len(names))]
    fits = all(field.shape == shape + dtype[name].shape for name, field in zip(names, fields, strict=True))
    require(fields and fits, "its fields do not fit its shape")
    require(
        dtype.itemsize * math.prod(shape) <= 4096 * sum(f.nbytes + 1 for f in fields), "it is all padding"
    )
    array = np.zeros(shape, dtype, order=meta["order"])
    for name, field in zip(names, fields, strict=True):
        array[name] = field
    return array
