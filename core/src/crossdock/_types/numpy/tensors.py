"""Arrays of plain bytes, which are stored as they are and viewed in place."""

from __future__ import annotations

from typing import Any

import numpy as np

from crossdock._kernel.buffers import Array, Buffer, Joined, array_buffer
from crossdock._node import Node, unchecked_node
from crossdock._types.checks import count, part
from crossdock._types.numpy.buffers import with_clear_padding
from crossdock._types.numpy.dtypes import DType, decode_dtype, encode_dtype

TENSOR = "crossdock::Tensor"


def tensor_node(dtype: DType, shape: tuple[int, ...], data: Buffer, order: str = "C") -> Node:
    """A Tensor of these bytes, which may be lazy."""
    meta = {"dtype": encode_dtype(dtype), "shape": list(shape), "order": order}
    return unchecked_node(TENSOR, meta, {"data": with_clear_padding(data, dtype)}, {})


def build_tensor(array: Array, *, alone: bool = False) -> Node:
    """With `alone`, the result never shares memory with another part of the stored value.

    pandas needs that: its copy-on-write columns share memory until one of them is written.
    """
    # A strided array keeps the order that is nearer to its own, which is the cheaper one to copy into.
    if array.flags.c_contiguous or array.ndim < 2:
        fortran = False
    else:
        fortran = array.flags.f_contiguous or 0 < abs(array.strides[0]) < abs(array.strides[-1])
    rows = array.T if fortran else array
    data = Joined([array_buffer(rows)]) if alone else array_buffer(rows)
    return tensor_node(array.dtype, array.shape, data, "F" if fortran else "C")


def read_shape(node: Node) -> tuple[int, ...]:
    return tuple(map(count, node.meta["shape"]))


def view_tensor(meta: dict[str, Any], data: memoryview) -> Array:
    """This runs for each tensor of a model, so its checks make no calls."""
    dtype, shape, order = decode_dtype(meta["dtype"]), meta["shape"], meta["order"]
    if dtype.hasobject or dtype.subdtype is not None:
        raise ValueError("its dtype cannot be read from bytes")
    if order != "C" and order != "F":
        raise ValueError("its order is neither C nor F")
    nbytes = dtype.itemsize
    for length in shape:
        nbytes *= length if type(length) is int and length >= 0 else count(length)
    if nbytes != len(data):
        raise ValueError("its shape does not fit its buffer")
    return np.ndarray(shape, dtype, data, 0, None, order)


def tensor_part(node: Node, name: str) -> Array:
    """The array that the member `name` is, which the layout says is a Tensor of plain bytes."""
    tensor = part(node, name, TENSOR)
    return view_tensor(tensor.meta, tensor.buffers["data"])
