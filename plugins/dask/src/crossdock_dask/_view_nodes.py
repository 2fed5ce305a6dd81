"""The Node of a view, as the format lays it out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import crossdock as cd
from crossdock.extend import kind_of

VIEW = "crossdock::View"
VIEWS = (VIEW, "crossdock::Join", "crossdock::Windows")


def source_of(node: cd.Node) -> cd.Node:
    return source_of(node.members["base"].open()) if node.typename in VIEWS else node


def shape_of(node: cd.Node) -> tuple[int, ...]:
    return kind_of(node).shape(node) or ()


def rows_of(node: cd.Node, resolve: Callable[[Any], Any]) -> Any:
    """The position in its base of each row, as a range or an array."""
    if "range" in node.meta:
        start, step = node.meta["range"]
        return range(start, start + node.meta["shape"][0] * step, step)
    if "mask" in node.members:
        return np.flatnonzero(np.unpackbits(resolve(node.members["mask"]), bitorder="little"))
    return resolve(node.members["rows"]).astype(np.intp)


def region_of(
    node: cd.Node, rows: slice, resolve: Callable[..., Any], columns: list[int] | None = None
) -> Any:
    """The copy of a run of the view's rows, as far as they are in this store."""
    length, *tail = shape_of(node)
    run = range(length)[rows]
    meta: dict[str, Any] = {"shape": [len(run), *tail], "range": [run.start, 1]}
    if columns is not None:
        meta |= {"shape": [len(run), len(columns)], "columns": [[at, at + 1] for at in columns]}
    return resolve(cd.Node(VIEW, meta, members={"base": node}), local=True)
