"""The shape and column types of a table or column, read from its Node without touching the data."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

from crossdock import Node
from crossdock import default_resolver_context as resolve
from crossdock.extend import Outline, count, inline, kind_of
from crossdock_tables._frames.blocks import block_members, column_member, read_labels

Fields = tuple[tuple[str, str], ...]

# Those of one family can follow each other in a stream, or be partitions of one object.
_FAMILIES = {"RecordBatch": "Table", "ChunkedArray": "Array"}
_ARROW = ("Table", "Array")


@dataclass(frozen=True)
class _Columns(Outline):
    """Its `types` have the repr of each column's name."""

    index: Fields = ()

    def difference(self, first: Outline) -> str | None:
        if self.family != first.family or not isinstance(first, _Columns):
            return super().difference(first)
        if (self.types, self.index) == (first.types, first.index):
            return None
        compare = _series_difference if self.family == "Series" else _column_difference
        return compare(self.types, first.types) or _index_difference(self.index, first.index)


def _column_difference(ours: Fields, theirs: Fields) -> str | None:
    for (name, kind), (first_name, first_kind) in zip(ours, theirs, strict=False):
        if name != first_name:
            return f"it has the column {name} in place of {first_name}"
        if kind != first_kind:
            return f"{f'the column {name}' if name else 'its type'} is {kind}, not {first_kind}"
    if len(ours) == len(theirs):
        return None
    odd = max(ours, theirs, key=len)[min(len(ours), len(theirs))][0]
    return f"it {'has an extra' if len(ours) > len(theirs) else 'lacks the'} column {odd}"


def _series_difference(ours: Fields, theirs: Fields) -> str | None:
    return _field_difference("the series", ours[0], theirs[0])


def _index_difference(ours: Fields, theirs: Fields) -> str | None:
    for at, levels in enumerate(zip(ours, theirs, strict=False)):
        subject = "the index" if len(theirs) == 1 else f"level {at} of its index"
        if difference := _field_difference(subject, *levels):
            return difference
    if len(ours) == len(theirs):
        return None
    return f"the number of its index levels is {len(ours)}, not {len(theirs)}"


def _field_difference(subject: str, ours: tuple[str, str], theirs: tuple[str, str]) -> str | None:
    (name, kind), (first_name, first_kind) = ours, theirs
    if name != first_name:
        return f"{subject} is named {name}, not {first_name}"
    return None if kind == first_kind else f"{subject} is {kind}, not {first_kind}"


def outline(node: Node) -> Outline:
    family = node.typename.removeprefix("crossdock::")
    family = _FAMILIES.get(family, family)
    if family in _ARROW:
        return _arrow(node, family)
    if family == "DataFrame":
        return _frame(node)
    index = node.members["index"].open()
    column = repr(inline.decode(node.meta["name"])), _values_type(node.members["values"].open())
    return _Columns(family, (_length(index),), (column,), _levels(index))


def _arrow(node: Node, family: str) -> Outline:
    from crossdock_tables._frames.arrow.schemas import read_schema

    schema = read_schema(node.lazy_buffers["schema"])  # type: ignore[arg-type]
    is_table = family == "Table"
    columns = tuple(
        (repr(field.name) * is_table, f"{field.type}{'' if field.nullable else ' not null'}")
        for field in schema
    )
    return _Columns(family, (count(node.meta["rows"]), *[len(columns)] * is_table), columns)


def _frame(node: Node) -> Outline:
    types: dict[int, str] = {}
    for member, runs in block_members(node).items():
        types |= dict.fromkeys(itertools.chain(*runs), _values_type(node.members[member].open()))
    columns = tuple(
        (repr(name), types.get(at) or _values_type(node.members[column_member(at)].open()))
        for at, name in enumerate(read_labels(node, resolve))
    )
    shape = tuple(map(count, node.meta["shape"]))
    return _Columns("DataFrame", shape, columns, _levels(node.members["index"].open()))


def _levels(index: Node) -> Fields:
    names = list(map(repr, inline.decode(index.meta["names"])))
    if "range" in index.meta:
        return ((names[0], "int64"),)
    if "values" in index.members:
        return ((names[0], _values_type(index.members["values"].open())),)
    return tuple((name, _levels(index.members[f"level{at}"].open())[0][1]) for at, name in enumerate(names))


def _length(index: Node) -> int:
    if "range" in index.meta:
        return len(inline.decode(index.meta["range"]))
    values = index.members["values"].open() if "values" in index.members else None
    return count(values.meta["shape"][0]) if values and "shape" in values.meta else len(resolve(index))


def _values_type(node: Node) -> str:
    """Categories are values, not part of the type: they may differ from one chunk to the next."""
    meta: dict[str, Any] = node.meta
    if node.typename == "crossdock::Tensor":
        return kind_of(node).outline(node).types[0][1]  # type: ignore[union-attr]
    kind = meta.get("kind") if node.typename == "crossdock::Column" else None
    if kind == "categorical":
        return "ordered category" if meta["ordered"] else "category"
    if kind == "string":
        return "string" if meta["na"] == "NA" else "str"
    if kind == "masked":
        return f"nullable {_values_type(node.members['values'].open())}"
    if kind == "time":
        naive, zone = _values_type(node.members["values"].open()), inline.decode_zone(meta["zone"])
        return naive if zone is None else f"{naive[:-1]}, {zone}]"
    return str(resolve(node).dtype)
