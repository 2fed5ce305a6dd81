"""The whole that stored objects make, which may be wholes themselves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, cast

from crossdock._errors import ArgumentValueError, ConversionError
from crossdock._node import Handle, Node
from crossdock._types.partitions.fitting import whole_node
from crossdock._types.partitions.layout import Partitions
from crossdock._types.partitions.partition import Partition, describe
from crossdock._types.typenames import GLOBALS, PARALLEL_STREAM

_WHOLES = (*GLOBALS, PARALLEL_STREAM)


def assemble(held: Sequence[Handle], grid: Any) -> Node:
    partitions: list[Partition] = []
    for handle in held:
        node = handle._open_among_many()
        if node.typename in _WHOLES:
            return assemble(*_of_wholes(held, grid))
        partitions.append(describe(handle.id, node, None))
    return whole_node(partitions, dict(enumerate(held)), grid)


def of_offered(layout: Partitions, offered: Sequence[Node]) -> Node:
    """The whole of what each partition of `layout` offers."""
    partitions = [
        describe(object_id, node, None) for object_id, node in zip(layout.ids, offered, strict=True)
    ]
    return whole_node(partitions, {at: node.handle or node for at, node in enumerate(offered)}, None)


def _of_wholes(held: Sequence[Handle], grid: Any) -> tuple[list[Handle], tuple[int, ...]]:
    """With its partitions in the place of each whole, and the grid that they fill."""
    if grid is not None:
        raise ArgumentValueError("wholes are assembled by rows alone, so leave out grid=.")
    flat, across = [], set()
    for handle in held:
        node = handle._open_among_many()
        layout = Partitions(node) if node.typename in _WHOLES else None
        if layout is not None and layout.missing:
            raise ConversionError(
                f"{handle.id} has partitions on other hosts, so it cannot be assembled here. Get it under "
                "crossdock.for_dask(), join it there, and put the result."
            )
        members = [handle] if layout is None else layout.local.values()
        flat += [each if isinstance(each, Handle) else cast(Handle, each.handle) for each in members]
        across.add(layout.grid[1:] if layout is not None and math.prod(layout.grid[1:]) > 1 else ())
    if len(across) > 1:
        raise ConversionError("these tensors have their rows cut into different blocks. Cut all alike first.")
    (others,) = across
    return flat, (len(flat) // math.prod(others), *others)
