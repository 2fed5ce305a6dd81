"""The shape and column types of a tensor or table, read from its Node without touching the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from crossdock._kernel.active import default_resolver_context as resolve
from crossdock._node import Node, lazy_buffers
from crossdock._types.checks import checked, count
from crossdock._types.numpy.dtypes import decode_dtype
from crossdock._types.python import inline

Fields = tuple[tuple[str, str], ...]

# Those of one family can follow each other in a stream, or be partitions of one object.
_FAMILIES = {"RecordBatch": "Table", "ChunkedArray": "Array"}
_ARROW = ("Table", "Array")


@dataclass(frozen=True)
class Outline:
    family: str  # a typename without its prefix
    shape: tuple[int, ...]
    columns: Fields  # the repr of each name, and its type. A tensor has one, with an empty name
    index: Fields = ()

    def difference(self, first: Outline) -> str | None:
        """How the types here differ from those of `first`. Shapes are not compared."""
        if self.family != first.family:
            return f"it is a {self.family}, not a {first.family}"
        if (self.columns, self.index) == (first.columns, first.index):
            return None
        compare = _series_difference if self.family == "Series" else _column_difference
        return compare(self.columns, first.columns) or _index_difference(self.index, first.index)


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


@checked
def outline(node: Node) -> Outline:
    """For any other typename, the outline has only a family."""
    family = node.typename.removeprefix("crossdock::")
    family = _FAMILIES.get(family, family)
    if family == "Tensor":
        return Outline(family, tuple(map(count, node.meta["shape"])), (("", _values_type(node)),))
    if family in _ARROW:
        return _arrow(node, family)
    if family == "DataFrame":
        return _frame(node)
    if family == "Series":
        index = node.members["index"].open()
        column = repr(inline.decode(node.meta["name"])), _values_type(node.members["values"].open())
        return Outline(family, (_length(index),), (column,), _levels(index))
    return Outline(family, (), ())


def _arrow(node: Node, family: str) -> Outline:
    from crossdock._types.arrow.schemas import read_schema

    schema = read_schema(lazy_buffers(node)["schema"])  # type: ignore[arg-type]
    is_table = family == "Table"
    columns = tuple(
        (repr(field.name) * is_table, f"{field.type}{'' if field.nullable else ' not null'}")
        for field in schema
    )
    return Outline(family, (count(node.meta["rows"]), *[len(columns)] * is_table), columns)


def _frame(node: Node) -> Outline:
    types: dict[int, str] = {}
    for number, runs in enumerate(node.meta["blocks"]):
        kind = _values_type(node.members[f"block{number}"].open())
        for start, stop in runs:
            types |= dict.fromkeys(range(start, min(stop, node.meta["shape"][1])), kind)
    columns = tuple(
        (repr(name), types.get(at) or _values_type(node.members[f"column{at}"].open()))
        for at, name in enumerate(resolve(node.members["columns"]).tolist())
    )
    shape = tuple(map(count, node.meta["shape"]))
    return Outline("DataFrame", shape, columns, _levels(node.members["index"].open()))


def _levels(index: Node) -> Fields:
    names = list(map(repr, inline.decode(index.meta["names"])))
    if "range" in index.meta:
        return ((names[0], "int64"),)
    if "values" in index.members:
        return ((names[0], _values_type(index.members["values"].open())),)
    return tuple((name, _levels(index.members[f"level{at}"].open())[0][1]) for at, name in enumerate(names))


def _length(index: Node) -> int:
    values = index.members["values"].open() if "values" in index.members else None
    return count(values.meta["shape"][0]) if values and "shape" in values.meta else len(resolve(index))


def _values_type(node: Node) -> str:
    """Categories are values, not part of the type: they may differ from one chunk to the next."""
    meta: dict[str, Any] = node.meta
    if node.typename == "crossdock::Tensor":
        return "StringDType" if meta["dtype"] == "string" else str(decode_dtype(meta["dtype"]))
    kind = meta.get("kind") if node.typename == "crossdock::Column" else None
    if kind == "categorical":
        return "ordered category" if meta["ordered"] else "category"
    if kind == "string":
        return "string" if meta["na"] == "NA" else "str"
    if kind == "masked":
        return f"nullable {_values_type(node.members['values'].open())}"
    return str(resolve(node).dtype)
