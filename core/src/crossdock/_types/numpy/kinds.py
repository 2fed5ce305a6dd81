"""The Kind of a Tensor."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from crossdock._errors import ArgumentTypeError
from crossdock._kernel import statistics
from crossdock._kernel.active import default_resolver_context, kind_of
from crossdock._kernel.kinds import Description, Kind, Outline
from crossdock._node import Node
from crossdock._types.numpy.dtypes import decode_dtype
from crossdock._types.numpy.tensors import read_shape
from crossdock._types.partitions.layout import Partitions
from crossdock._types.shortcuts import Layout, Shortcut
from crossdock._types.typenames import GLOBAL_TENSOR

_MOST_SHOWN = 12  # numbers of a row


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
            if (width := math.prod(head.shape[1:])) > _MOST_SHOWN:
                found.remark = f"The first {_MOST_SHOWN} of each row's {width:,} values."
        return found

    def head(self, node: Node, rows: int) -> Any:
        if not (shape := kind_of(node).shape(node)):
            raise ArgumentTypeError("this Tensor has no head(), since it has no axes.")
        if node.typename != GLOBAL_TENSOR:
            return default_resolver_context(node)[:rows]
        layout = Partitions(node)
        head = None
        for at, place in enumerate(itertools.product(*map(itertools.pairwise, layout.offsets))):
            if at and place[0][0] >= rows:
                break
            block = np.asarray(default_resolver_context(layout.here(at in layout.local)[at]))
            head = np.empty((min(rows, shape[0]), *shape[1:]), block.dtype) if head is None else head
            head[tuple(itertools.starmap(slice, place))] = block[: rows - place[0][0]]
        return head

    def summarize(self, node: Node) -> Description:
        """Of all its values alike, in the partitions that are here."""
        nodes = list(Partitions(node).nodes(True)) if node.typename == GLOBAL_TENSOR else [node]
        blocks = [np.asarray(default_resolver_context(each)).ravel("K") for each in nodes]
        starts = np.cumsum([0, *map(len, blocks)])
        places, words = statistics.sample(int(starts[-1]), blocks[0].itemsize, "values")
        if not isinstance(places, range):
            runs = np.split(places, places.searchsorted(starts[1:-1]))
            blocks = [block[run - start] for block, run, start in zip(blocks, runs, starts, strict=False)]
        found = statistics.of_numbers(np.concatenate(blocks))
        return Description([{"name": "", "type": self.outline(nodes[0]).types[0][1], **found}], remark=words)

    def shortcut(self, layout: Layout) -> Shortcut | None:
        meta, span = layout.meta, layout.spans.get("data")
        if (
            span is None or "class" in meta or type(meta["dtype"]) is not str
        ):  # a structure's names can be set
            return None
        shape, dtype, order = tuple(meta["shape"]), decode_dtype(meta["dtype"]), meta["order"]
        start, new = span.start, np.ndarray
        return lambda data: new(shape, dtype, data, start, None, order)
