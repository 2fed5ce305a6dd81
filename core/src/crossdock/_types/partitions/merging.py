"""Small partitions as one Node, since making a frame of each takes far longer than copying its rows."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from crossdock._kernel.active import default_builder_context
from crossdock._kernel.buffers import Buffer
from crossdock._node import Handle, Node, unchecked_node
from crossdock._types.checks import count, require
from crossdock._types.numpy.tensors import TENSOR, build_tensor, read_tensor
from crossdock._types.python import inline

_SMALL = 64 << 10  # bytes of a block or column. Merging copies it once more, which a large one does not repay
_MOST = 250  # partitions that are open at a time

_ARROW = ("crossdock::Table", "crossdock::RecordBatch", "crossdock::ChunkedArray")
_PANDAS = ("crossdock::DataFrame", "crossdock::Series", "crossdock::Index", "crossdock::Column")
_WITHOUT_ROWS = ("columns", "attrs", "categories")  # the members that say what the rows of the others mean


def merged(partitions: Iterable[Node]) -> Iterator[Node]:
    """The same rows in fewer Nodes: neighbours of one `form` become one."""
    for _, alike in itertools.groupby(partitions, form):
        while nodes := list(itertools.islice(alike, _MOST)):
            yield nodes[0] if len(nodes) == 1 else _merged(nodes)


def form(node: Node) -> object:
    """Equal for Nodes that differ only in their rows. One that cannot be merged is like no other."""
    try:
        return _form(node)
    except (LookupError, TypeError, ValueError):  # if it is malformed, its resolver says how
        return object()


def _form(node: Node) -> object:
    kind, meta = node.typename, node.meta
    require(all(meta.get("shape", ())) and meta.get("rows", 1), "empty")
    if kind == TENSOR:
        if "items" in node.members:  # objects, such as the text of pandas 2
            require(node.members["items"].open().meta["layout"] == "json", "not text")
        else:
            require(len(node.buffers["data"]) <= _SMALL, "large")
        return meta | {"shape": meta["shape"][:-1], "order": None}
    if kind in _ARROW:
        return kind, bytes(node.buffers["schema"])
    require(kind in _PANDAS, "a plugin's")
    # What pandas makes of these depends on all the partitions at once.
    require(not meta.get("unique_labels") and meta.get("kind") != "sparse", "unique labels, or sparse")
    require("level0" not in node.members, "a MultiIndex")
    require("freq" not in meta or not node.members["values"].open().meta.get("zone"), "a frequency in a zone")
    members = [
        (name, _whole(member) if name in _WITHOUT_ROWS else _form(member.open()))
        for name, member in node.members.items()
    ]
    return kind, repr([item for item in meta.items() if item[0] not in ("shape", "range")]), members


def _whole(node: Node | Handle) -> object:
    """Its meta goes by its repr, since 1 equals 1.0 and True."""
    if not isinstance(node, Node):
        return node.key
    members = [(name, _whole(member)) for name, member in node.members.items()]
    return node.typename, repr(node.meta), list(map(bytes, node.buffers.values())), members


def _merged(nodes: list[Node]) -> Node:
    first = nodes[0]
    if first.typename == TENSOR:
        if "items" in first.members:
            return _of_objects(nodes)
        return build_tensor(np.concatenate(list(map(read_tensor, nodes)), axis=-1))
    if first.typename in _ARROW:
        return _of_chunks(nodes)
    if "range" in first.meta:
        return _of_ranges(nodes)
    members = {
        name: member if name in _WITHOUT_ROWS else _merged([node.members[name].open() for node in nodes])
        for name, member in first.members.items()
    }
    meta = first.meta
    if "shape" in meta:
        meta = meta | {"shape": [sum(count(node.meta["shape"][0]) for node in nodes), meta["shape"][1]]}
    return unchecked_node(first.typename, meta, {}, members)


def _of_objects(nodes: list[Node]) -> Node:
    lists = [node.members["items"].open() for node in nodes]
    text = b"[%s]" % b",".join(bytes(each.buffers["json"]).strip()[1:-1] for each in lists)
    meta = nodes[0].meta | {"shape": [sum(count(node.meta["shape"][0]) for node in nodes)]}
    return Node(TENSOR, meta, members={"items": Node(lists[0].typename, lists[0].meta, {"json": text})})


def _of_ranges(nodes: list[Node]) -> Node:
    import pandas as pd

    first, *later = (pd.RangeIndex.from_range(inline.decode(node.meta["range"])) for node in nodes)
    index = default_builder_context(first.append(later))
    index.meta["names"] = nodes[0].meta["names"]
    return index


def _of_chunks(nodes: list[Node]) -> Node:
    """Arrow data is not copied: each column has the chunks of all."""
    buffers: dict[str, Buffer] = {"schema": nodes[0].buffers["schema"]}
    columns: list[list[Any]] = [[] for _ in nodes[0].meta["columns"]]
    for number, node in enumerate(nodes):
        buffers |= {f"{number}.{name}": data for name, data in node.buffers.items()}
        for column, chunks in zip(columns, node.meta["columns"], strict=True):
            column += [_renamed(chunk, number) for chunk in chunks]
    meta = {"rows": sum(node.meta["rows"] for node in nodes), "columns": columns}
    return unchecked_node(nodes[0].typename.replace("RecordBatch", "Table"), meta, buffers, {})


def _renamed(chunk: dict[str, Any], number: int) -> dict[str, Any]:
    return chunk | {
        "buffers": [name and f"{number}.{name}" for name in chunk["buffers"]],
        "children": [_renamed(child, number) for child in chunk.get("children", ())],
    }
