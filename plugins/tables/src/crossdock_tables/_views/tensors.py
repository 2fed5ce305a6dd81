"""The rows of a view of a tensor or a dataset, which stay where they are until they are asked for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crossdock import ConversionError, Node, Partitions, ResolverContext, default_builder_context
from crossdock.extend import Joined, byte_view, checked, require, tensor_node
from crossdock_tables._frames.columns.arrays import Pieces
from crossdock_tables._frames.datasets import map_fields
from crossdock_tables._frames.partitions.pieces import CONCAT, pieces_of
from crossdock_tables._frames.typenames import VIEWS
from crossdock_tables._views.selecting import select_later, windows_over
from crossdock_tables._views.view import View


def arrays_of(view: View) -> Any:
    """An array for `select` or, of a dataset, nested tuples and dicts of them. They have the rows here."""
    layout, rows, resolve = view.layout, view.here.rows, view.resolvers.default
    if view.inner is not None:
        whole = arrays_of(view.inner)
    elif view.base.typename == CONCAT:
        nodes = (member.open() for member in pieces_of(view.base)[0])
        whole = Pieces(
            [arrays_of(View(n, view.resolvers)) if n.typename in VIEWS else resolve(n) for n in nodes]
        )
    elif layout is None:
        whole = resolve(view.base)
    elif math.prod(layout.grid[1:]) == 1:
        whole = Pieces([np.asarray(resolve(member)) for member in layout.local.values()])
    else:  # each block has only a part of its rows
        whole = resolve(shared_rows(view.base, view.resolvers, local=True))
    if view.window is not None:
        return windows_over(whole, view.window.size, rows)
    return map_fields(lambda array: select_later(array, rows), whole)


def shared_rows(node: Node, resolvers: ResolverContext, local: bool) -> Node:
    """The blocks of a GlobalTensor as one Tensor of whole rows, which is joined once for all processes."""

    def build() -> Node:
        return _joined_rows(node, resolvers, local)

    return build() if node.handle is None else node.handle.derived("joined rows", build)


@checked
def _joined_rows(node: Node, resolvers: ResolverContext, local: bool) -> Node:
    """Where it can, it copies only as it is written."""
    layout = Partitions(node)
    if math.prod(layout.grid[1:]) == 1:
        blocks = [np.asarray(resolvers.default(block)) for block in layout.nodes(local)]
        dtype, shapes = blocks[0].dtype, layout.shapes
        if not dtype.hasobject and all(block.flags.c_contiguous for block in blocks):
            fits = [(block.shape, block.dtype) for block in blocks]
            require(fits == [(shapes[at], dtype) for at in layout.local], "a block does not fit")
            shape = sum(map(len, blocks)), *layout.shape[1:]
            return tensor_node(dtype, shape, Joined([byte_view(block) for block in blocks]))
    whole = resolvers.default(node, local=local)
    if whole.shape[1:] != layout.shape[1:]:
        raise ConversionError(
            "the partitions in this store hold only a part of each row, so they are not samples. Split the "
            "tensor by rows alone."
        )
    return default_builder_context(whole)
