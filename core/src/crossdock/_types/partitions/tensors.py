"""The blocks of a GlobalTensor as one array."""

from __future__ import annotations

import functools
import itertools
import math

import numpy as np

from crossdock._errors import ConversionError, shortlist
from crossdock._kernel.active import default_builder_context
from crossdock._kernel.buffers import Array, Joined, byte_view
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.checks import checked, require
from crossdock._types.numpy.tensors import build_tensor, tensor_node
from crossdock._types.partitions.layout import Partitions, chosen, opened


def _blocks(node: Node, resolvers: ResolverContext, local: bool) -> tuple[list[Array], list[list[int]]]:
    """The chosen blocks, and their lengths along each axis."""
    layout = Partitions(node)
    here = chosen(layout, local)
    used = [sorted(set(axis.tolist())) for axis in np.unravel_index(list(here), layout.grid)]
    if math.prod(map(len, used)) != len(here):
        raise ConversionError(
            f"the partitions in this store, {shortlist(here, 10)} of the grid {layout.grid}, do not form one "
            "array. Get each from crossdock.Partitions(store.node(name)).local."
        )
    lengths = [
        [ends[at + 1] - ends[at] for at in ats] for ends, ats in zip(layout.offsets, used, strict=True)
    ]
    blocks = [np.asarray(resolvers.default(block)) for block in opened(here.values())]
    fits = [(block.shape, block.dtype) for block in blocks]
    require(
        fits == [(shape, blocks[0].dtype) for shape in itertools.product(*lengths)], "a block does not fit"
    )
    return blocks, lengths


def _filled(blocks: list[Array], lengths: list[list[int]]) -> Array:
    if len(blocks) == 1:
        return blocks[0]
    whole = np.empty([sum(axis) for axis in lengths], blocks[0].dtype)
    spans = [
        [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(axis)])] for axis in lengths
    ]
    for block, place in zip(blocks, itertools.product(*spans), strict=True):
        whole[place] = block
    return whole


@checked
def resolve_global_tensor(node: Node, resolvers: ResolverContext, *, local: bool = False) -> Array:
    return _filled(*_blocks(node, resolvers, local))


def shared_rows(node: Node, resolvers: ResolverContext, local: bool) -> Node:
    """The blocks as one Tensor of whole rows, which is joined once for all processes."""
    build = functools.partial(_joined_rows, node, resolvers, local)
    return build() if node.handle is None else node.handle.derived("joined rows", build)


@checked
def _joined_rows(node: Node, resolvers: ResolverContext, local: bool) -> Node:
    """Where it can, it copies only as it is written."""
    blocks, lengths = _blocks(node, resolvers, local)
    shape = tuple(map(sum, lengths))
    if shape[1:] != Partitions(node).shape[1:]:
        raise ConversionError(
            "the partitions in this store hold only a part of each row, so they are not samples. Split the "
            "tensor by rows alone."
        )
    if blocks[0].dtype.hasobject:
        return default_builder_context(_filled(blocks, lengths))
    if len(blocks) > len(lengths[0]) or not all(block.flags.c_contiguous for block in blocks):
        return build_tensor(_filled(blocks, lengths))
    data = Joined([byte_view(block) for block in blocks])
    return tensor_node(blocks[0].dtype, shape, data)
