"""The blocks of a GlobalTensor as one array."""

from __future__ import annotations

import itertools
import math

import numpy as np

from crossdock._errors import ConversionError, shortlist
from crossdock._kernel.buffers import Array
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.checks import checked, require
from crossdock._types.partitions.layout import Partitions


def _blocks(node: Node, resolvers: ResolverContext, local: bool) -> tuple[list[Array], list[list[int]]]:
    """The chosen blocks, and their lengths along each axis."""
    layout = Partitions(node)
    here = layout.here(local)
    used = [sorted(set(axis.tolist())) for axis in np.unravel_index(list(here), layout.grid)]
    if math.prod(map(len, used)) != len(here):
        raise ConversionError(
            f"the partitions in this store, {shortlist(here, 10)} of the grid {layout.grid}, do not form one "
            "array. Get each from crossdock.Partitions(store.node(name)).local."
        )
    lengths = [
        [ends[at + 1] - ends[at] for at in ats] for ends, ats in zip(layout.offsets, used, strict=True)
    ]
    blocks = [np.asarray(resolvers.default(block)) for block in layout.nodes(local)]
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
