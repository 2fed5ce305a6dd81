"""A value whose tensors lie in blocks, in the objects of the processes that had them. It is got whole."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock._errors import ConversionError
from crossdock._kernel.buffers import Joined, array_buffer
from crossdock._kernel.kinds import Kind, Outline
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._node import Handle, Node, unchecked_node
from crossdock._types.checks import checked, count, require
from crossdock._types.numpy.dtypes import decode_dtype
from crossdock._types.numpy.tensors import build_tensor, read_shape, tensor_node, tensor_part
from crossdock._types.python import checkpoints

SHARDED = "crossdock::Sharded"
SHARDS = "crossdock::Shards"


@checked
def _whole(node: Node) -> Node:
    part = functools.cache(lambda name: node.members[name].open())
    return _with_tensors(node.members["value"].open(), part)


def _with_tensors(node: Node, part: Callable[[str], Node]) -> Node:
    if node.typename == SHARDS:
        return _tensor(node, part)
    members: dict[str, Node | Handle] = {
        name: _with_tensors(each, part) if isinstance(each, Node) else each
        for name, each in node.members.items()
    }
    return unchecked_node(node.typename, node.meta, dict(node.buffers), members)


def _tensor(node: Node, part: Callable[[str], Node]) -> Node:
    dtype, shape = decode_dtype(node.meta["dtype"]), read_shape(node)
    blocks = [(list(map(count, at)), tensor_part(part(name), key)) for name, key, at in node.meta["blocks"]]
    require(all(block.dtype == dtype for _, block in blocks), "its blocks differ in dtype")
    require(sum(block.size for _, block in blocks) == math.prod(shape), "its blocks do not fill it")
    if all(block.shape[1:] == shape[1:] for _, block in blocks):  # whole rows, which are copied only once
        blocks.sort(key=lambda pair: pair[0])
        return tensor_node(dtype, shape, Joined([array_buffer(block) for _, block in blocks]))
    whole = np.zeros(shape, dtype)
    for at, block in blocks:
        whole[tuple(map(slice, at, np.add(at, block.shape)))] = block
    return build_tensor(whole)


def resolve_sharded(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
    handle = None if resolvers.store is None else node.handle
    whole = _whole(node) if handle is None else handle.derived("whole", lambda: _whole(node))
    if "into" in options:
        return checkpoints.resolve(whole, resolvers, **options)
    return resolvers(whole, **options)


def _resolve_shards(node: Node, resolvers: ResolverContext) -> Any:
    raise ConversionError("this tensor lies in the shards of a checkpoint. Get the whole checkpoint.")


class _Sharded(Kind):
    def copy(self, node: Node, builders: Any) -> Node:
        return _whole(node)


class _Shards(Kind):
    def outline(self, node: Node) -> Outline:
        return Outline("Shards", read_shape(node), (("", str(decode_dtype(node.meta["dtype"]))),))


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(SHARDED, resolve_sharded, kind=_Sharded())
    resolvers.register(SHARDS, _resolve_shards, kind=_Shards())
