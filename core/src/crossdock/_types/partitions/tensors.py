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


@checked
def resolve_global_tensor(node: Node, resolvers: ResolverContext, *, local: bool = False) -> Array:
    layout = Partitions(node)
    here = layout.here(local)
    used = [sorted(set(axis.tolist())) for axis in np.unravel_index(list(here), layout.grid)]
    if math.prod(map(len, used)) != len(here):
        raise ConversionError(
            f"the partitions in this store, {shortlist(here, 10)} of the grid {layout.grid}, do not form one "
            "array. Get each from crossdock.Partitions(store.node(name)).local."
        )
    blocks, shapes = [np.asarray(resolvers.default(block)) for block in layout.nodes(local)], layout.shapes
    fits = [(block.shape, block.dtype) for block in blocks]
    require(fits == [(shapes[at], blocks[0].dtype) for at in here], "a block does not fit")
    if len(blocks) == 1:
        return blocks[0]
    edges = [
        np.append(0, np.diff(ends)[ats].cumsum()) for ends, ats in zip(layout.offsets, used, strict=True)
    ]
    whole = np.empty([axis[-1] for axis in edges], blocks[0].dtype)
    places = itertools.product(*(itertools.starmap(slice, itertools.pairwise(axis)) for axis in edges))
    for block, place in zip(blocks, places, strict=True):
        whole[place] = block
    return whole
