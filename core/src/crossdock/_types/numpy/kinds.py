"""The Kind of a Tensor."""

from __future__ import annotations

import numpy as np

from crossdock._kernel.active import default_resolver_context
from crossdock._kernel.kinds import Description, Kind, Outline
from crossdock._node import Node
from crossdock._types.numpy.dtypes import decode_dtype
from crossdock._types.numpy.tensors import read_shape
from crossdock._types.shortcuts import Layout, Shortcut
from crossdock._types.typenames import GLOBAL_TENSOR

_MOST_SHOWN = 13  # numbers of a row


class TensorKind(Kind):
    is_self_contained = True
    whole = GLOBAL_TENSOR

    def outline(self, node: Node) -> Outline:
        dtype = "StringDType" if node.meta["dtype"] == "string" else str(decode_dtype(node.meta["dtype"]))
        return Outline("Tensor", read_shape(node), (("", dtype),))

    def shape(self, node: Node) -> tuple[int, ...]:
        return read_shape(node)

    def describe(self, node: Node, rows: int | None) -> Description:
        found = super().describe(node, rows)
        if rows is not None:
            head = np.atleast_1d(np.asarray(default_resolver_context(node)))[:rows]
            found.rows = [list(head[at : at + 1].flat[:_MOST_SHOWN]) for at in range(len(head))]
        return found

    def shortcut(self, layout: Layout) -> Shortcut | None:
        meta, span = layout.meta, layout.spans.get("data")
        if (
            span is None or "class" in meta or type(meta["dtype"]) is not str
        ):  # a structure's names can be set
            return None
        shape, dtype, order = tuple(meta["shape"]), decode_dtype(meta["dtype"]), meta["order"]
        start, new = span.start, np.ndarray
        return lambda data: new(shape, dtype, data, start, None, order)
