"""Many small dicts, stored a field at a time: the loops then run in C, and numbers never become text."""

from __future__ import annotations

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from crossdock._kernel.buffers import Array
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.checks import checked, require
from crossdock._types.numpy.tensors import build_tensor, tensor_part
from crossdock._types.python import extent
from crossdock._types.python.extent import flatten
from crossdock._types.python.items import ITEMS, JSON_AS_IS, build_items, read_items, spans

RUN = "crossdock::Run"  # not an Items, whose new layouts an earlier release would take for damage

_FEWEST = 256  # values for which Nodes of their own pay
_DEEPEST = 12  # levels of Nodes; what lies below is written inline
_UNCHECKED = 64  # values for each record. Up to here, building costs too little for a check to pay


def build_records(records: list[Any], classes: set[type]) -> Node:
    """A Run, or an Items, of plain values, whose `classes` include dict."""
    return _Builder(records).run(records, 0, classes)


class _Builder:
    def __init__(self, records: list[Any]) -> None:
        self._records = records
        self._unchecked: float = _UNCHECKED * len(records)

    def _lengths(self, containers: list[Any]) -> Array:
        """This comes before the containers are opened, since they may be shared, or hold themselves."""
        lengths = np.fromiter(map(len, containers), np.int64, len(containers))
        self._unchecked -= int(lengths.sum())
        if self._unchecked < 0:
            self._unchecked = math.inf
            extent.check(self._records)
        return lengths.astype(np.min_scalar_type(lengths.max()))

    def run(self, values: list[Any], depth: int, classes: set[type] | None = None) -> Node:
        classes = classes or set(map(type, values))
        if len(values) >= _FEWEST and depth < _DEEPEST and not classes <= JSON_AS_IS:
            if len(classes) > 1:
                kinds, tags = _numbered(map(type, values), len(values))
                groups = zip(_grouped(values, tags), kinds, strict=True)
                return _mixed(tags, [self.run(group, depth + 1, {cls}) for group, cls in groups])
            if classes == {dict}:
                return self._dicts(values, depth + 1)
            if classes in ({list}, {tuple}):
                lengths = build_tensor(self._lengths(values))
                members = {"lengths": lengths, "items": self.run(list(flatten(values)), depth + 1)}
                return Node(RUN, {"layout": f"{type(values[0]).__name__}s"}, members=members)
        return build_items(values, None, classes)

    def _dicts(self, dicts: list[dict[Any, Any]], depth: int) -> Node:
        lengths = self._lengths(dicts)
        # Keys of other classes can be equal without being the same, as 1 and True are.
        if operator.countOf(map(type, flatten(dicts)), str) != lengths.sum():
            return self._pairs(dicts, lengths, depth)
        shapes, tags = _numbered(map(tuple, dicts), len(dicts))
        is_usual = (np.bincount(tags) >= _FEWEST) & np.fromiter(map(bool, shapes), bool, len(shapes))
        if not is_usual.any():
            return self._pairs(dicts, lengths, depth)
        if len(shapes) == 1:
            return self._fields(dicts, depth)
        usual = int(is_usual.sum())  # each is a group, and the others together are one more
        tags = np.where(is_usual, is_usual.cumsum() - 1, usual)[tags]
        groups = _grouped(dicts, tags)
        nodes = [self._fields(group, depth + 1) for group in groups[:usual]]
        nodes += [self._pairs(rest, lengths[tags == usual], depth + 1) for rest in groups[usual:]]
        return _mixed(tags, nodes)

    def _fields(self, dicts: list[dict[str, Any]], depth: int) -> Node:
        keys, values = list(dicts[0]), list(flatten(map(dict.values, dicts)))
        fields = {str(at): self.run(values[at :: len(keys)], depth) for at in range(len(keys))}
        return Node(RUN, {"layout": "fields"}, members={"keys": build_items(keys, None), **fields})

    def _pairs(self, dicts: list[dict[Any, Any]], lengths: Array, depth: int) -> Node:
        keys = self.run(list(flatten(dicts)), depth)
        items = self.run(list(flatten(map(dict.values, dicts))), depth)
        members = {"lengths": build_tensor(lengths), "keys": keys, "items": items}
        return Node(RUN, {"layout": "dicts"}, members=members)


def _numbered(kinds: Iterable[Hashable], count: int) -> tuple[list[Any], Array]:
    """The different kinds as they first occur, and the position of each item's among them."""
    numbers: dict[Hashable, int] = defaultdict(itertools.count().__next__)
    tags = np.fromiter(map(numbers.__getitem__, kinds), np.int64, count)
    return list(numbers), tags


def _grouped(values: list[Any], tags: Array) -> list[list[Any]]:
    ordered = np.fromiter(values, object, len(values))[np.argsort(tags, kind="stable")]
    return [group.tolist() for group in np.split(ordered, np.bincount(tags).cumsum()[:-1])]


def _mixed(tags: Array, groups: list[Node]) -> Node:
    kinds = build_tensor(tags.astype(np.min_scalar_type(len(groups))))
    members = {str(at): group for at, group in enumerate(groups)}
    return Node(RUN, {"layout": "mixed"}, members={"kinds": kinds, **members})


@checked
def read_run(node: Node, resolvers: ResolverContext) -> list[Any]:
    def member(name: object) -> list[Any]:
        return read_run(node.members[str(name)].open(), resolvers)

    if node.typename == ITEMS:
        return read_items(node, resolvers)
    require(node.typename == RUN, "it is not a run of values")
    layout = node.meta["layout"]
    if layout == "fields":
        keys = member("keys")
        return _records(keys, [member(at) for at in range(len(keys))])
    if layout == "mixed":
        return _interleaved(tensor_part(node, "kinds"), [member(at) for at in range(len(node.members) - 1)])
    require(layout in ("lists", "tuples", "dicts"), f"its layout {layout!r} is unknown")
    items = member("items")
    cuts = spans(tensor_part(node, "lengths").tolist(), len(items))
    if layout != "dicts":
        return list(map((items if layout == "lists" else tuple(items)).__getitem__, cuts))
    keys = member("keys")
    require(len(keys) == len(items), "its keys do not fit its values")
    return [dict(zip(keys[cut], items[cut], strict=True)) for cut in cuts]


def _records(keys: list[str], fields: list[list[Any]]) -> list[dict[str, Any]]:
    blank = dict.fromkeys(keys)
    require(len(blank) == len(keys), "a key occurs twice")
    records: list[dict[str, Any]] = list(map(dict.copy, itertools.repeat(blank, len(fields[0]))))
    for key, field in zip(keys, fields, strict=True):
        for record, value in zip(records, field, strict=True):
            record[key] = value
    return records


def _interleaved(tags: Array, groups: list[list[Any]]) -> list[Any]:
    require(
        tags.max() < len(groups) and np.bincount(tags).tolist() == list(map(len, groups)), "its kinds differ"
    )
    values = np.empty(len(tags), object)
    values[np.argsort(tags, kind="stable")] = np.fromiter(flatten(groups), object, len(tags))
    return list(values.tolist())
