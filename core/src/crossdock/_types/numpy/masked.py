"""Masked arrays. numpy.ma is slow to import, so they load apart from other arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from crossdock._errors import Unsupported, type_name
from crossdock._kernel.buffers import Array
from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.kinds import Kind
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._node import Node
from crossdock._types.checks import checked, part, require
from crossdock._types.numpy.arrays import CLASSES, build_array, resolve_array
from crossdock._types.numpy.tensors import TENSOR, build_tensor, read_shape, tensor_part

MASKED = "crossdock::MaskedTensor"


def build_masked(array: np.ma.MaskedArray[Any, Any], builders: BuilderContext) -> Node:
    data = np.ma.getdata(array)
    if type(data) not in (np.ndarray, np.memmap, *CLASSES.values()):
        raise Unsupported(f"a masked {type_name(type(data))}")
    members = {"data": build_array(data, builders)}
    if array.mask is not np.ma.nomask:
        # Views of one masked array share a mask until one of them is written.
        members["mask"] = build_tensor(np.asarray(array.mask), alone=True)
    # The default, such as 999999, may not fit the dtype, and would be cast if it were set explicitly.
    # Reading one that was never set would fix the default in the caller's array.
    is_set = getattr(array, "_fill_value", True) is not None
    if is_set and repr(array.fill_value) != repr(np.ma.MaskedArray(np.empty(0, array.dtype)).fill_value):
        fill = np.asarray(array.fill_value, object if array.dtype == object else None)
        members["fill"] = build_array(fill, builders)
    return Node(MASKED, {"hard": bool(array.hardmask)}, members=members)


@checked
def resolve_masked(node: Node, resolvers: ResolverContext) -> Array:
    data = resolve_array(part(node, "data", TENSOR), resolvers)
    mask = tensor_part(node, "mask") if "mask" in node.members else np.ma.nomask
    require(mask is np.ma.nomask or mask.shape == data.shape, "its mask does not fit its data")
    fill: Any = resolve_array(part(node, "fill", TENSOR), resolvers)[()] if "fill" in node.members else None
    return np.ma.MaskedArray(data, mask, copy=False, fill_value=fill, hard_mask=bool(node.meta["hard"]))


class _Masked(Kind):
    is_self_contained = True

    def shape(self, node: Node) -> tuple[int, ...]:
        return read_shape(part(node, "data", TENSOR))


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    builders.register(np.ma.MaskedArray, build_masked)


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(MASKED, resolve_masked, kind=_Masked())
