"""The shape of whatever has rows, read from its Node without touching the data."""

from __future__ import annotations

from crossdock._node import Node
from crossdock._types.checks import checked, count
from crossdock._types.outline import outline
from crossdock._types.partitions.layout import Partitions
from crossdock._types.typenames import GLOBALS


@checked
def shape_of(node: Node) -> tuple[int, ...] | None:
    """None for a typename that has no rows."""
    kind, meta = node.typename.removeprefix("crossdock::"), node.meta
    if node.typename in GLOBALS:
        return Partitions(node).shape
    if kind in ("Tensor", "DataFrame", "SparseMatrix", "View"):
        return tuple(map(count, meta["shape"]))
    if kind in ("Table", "RecordBatch"):
        return count(meta["rows"]), len(meta["columns"])
    if kind in ("Array", "ChunkedArray", "Dataset"):
        return (count(meta["rows"]),)
    if kind == "Series":
        return outline(node).shape
    return shape_of(node.members["data"].open()) if kind == "MaskedTensor" else None
