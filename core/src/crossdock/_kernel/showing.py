"""How a Node is worded for a person: in a line, as its first rows, or as the members that it holds."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from crossdock._errors import CrossdockError, printable
from crossdock._kernel.active import kind_of
from crossdock._kernel.describing import CONTAINERS, SEQUENCES, describe, items_in, short_type
from crossdock._kernel.display import TitledTable, counted, size_text, without_empty_columns
from crossdock._kernel.kinds import Description
from crossdock._node import Node

MOST_COLUMNS = 30
_MOST_ITEMS = 4  # of a list in a cell
_FEW_MEMBERS = (40, 6, 2)  # of a container, by its depth
MANY_MEMBERS = (1000, 1000, 6)


def shape_of(node: Node) -> tuple[int, ...] | None:
    """Of a container, its length."""
    return kind_of(node).shape(node) if (items := items_in(node)) is None else (items,)


def shape_text(shape: Sequence[int] | None) -> str:
    return "" if shape is None else " x ".join(f"{length:,}" for length in shape) or "()"


def headline(node: Node, name: str | None, otherwise: str = "") -> str:
    """Such as `DataFrame 'flights', 336,776 x 19`."""
    if noun := kind_of(node).noun(node):
        what = noun if name is None else f"{name}: {noun}"
    else:
        what = f"{short_type(node)} {name or otherwise}".rstrip()
    shape, unit = shape_of(node), "row" if items_in(node) is None else "item"
    extent = counted(shape[0], unit) if shape and len(shape) == 1 else shape_text(shape)
    return f"{what}, {extent}" if extent else what


def cell_text(cell: Any, most: int = 40) -> str:
    """It takes no longer for a long value than for a short one."""
    if cell is None:
        return "null"
    if isinstance(cell, float | np.floating):
        return f"{cell:.0f}" if 1e5 <= abs(float(cell)) < 1e15 else f"{cell:.6g}"
    if isinstance(cell, bytes | bytearray):
        return repr(bytes(cell)) if len(cell) <= 8 else f"<{size_text(len(cell))}>"
    if isinstance(cell, np.ndarray) and cell.ndim > 1:
        return f"<{shape_text(cell.shape)}>"
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim):
        more = f", ... {len(cell):,} in all" * (len(cell) > _MOST_ITEMS)
        return f"[{printable(', '.join(cell_text(each, 20) for each in cell[:_MOST_ITEMS]), most)}{more}]"
    try:
        return printable(cell, 60 if isinstance(cell, int | np.datetime64) else most)
    except ValueError:  # Python refuses to write an integer of thousands of digits
        return f"<{type(cell).__name__}>"


def rows_table(found: Description, title: str, most: int = MOST_COLUMNS) -> TitledTable:
    """The first rows under the names and types of their columns."""
    rows, notes = found.rows or [], [found.remark]
    names, types = ([column.get(key, "") for column in found.columns] for key in ("name", "type"))
    if not any(names):  # an array, which has one type
        title, names, types = ", ".join(filter(None, (title, *types))), [], []
    width = len(names or (rows[0] if rows else ()))
    if len(names) > most:
        notes.insert(0, f"and {counted(len(names) - most, 'more column')}")
    lines = [names or [""] * width, types or [""] * width, *(map(cell_text, row) for row in rows)]
    lines = [[*itertools.islice(line, most), *["..."] * (width > most)] for line in lines]
    if found.labels is not None:
        labels = ["", "", *map(cell_text, found.labels)]
        lines = [[label, *line] for label, line in zip(labels, lines, strict=True)]
    header, second, *body = map(list, lines)
    return TitledTable(title, header if names else (), body, second if names else (), _sentences(notes))


def _sentences(parts: Sequence[str]) -> str:
    return ". ".join(part.removesuffix(".") for part in parts if part)


def members_table(node: Node, title: str, limits: Sequence[int]) -> TitledTable:
    """As of a checkpoint: its members, and the first few of each that has some."""
    header = ("member", "type", "shape", "size", "holds")
    buffers = itertools.islice(node.lazy_buffers.items(), limits[0])
    rows = [(name, "bytes", "", size_text(data.nbytes), "") for name, data in buffers]
    return without_empty_columns(title, header, [*rows, *_members(node, "", limits)], _total(node))


def _members(node: Node, indent: str, limits: Sequence[int]) -> Iterator[tuple[str, ...]]:
    most, keys = limits[0], node.meta.get("keys") if node.typename in CONTAINERS else None
    for at, (key, member) in enumerate(itertools.islice(node.members.items(), most)):
        each = member.open()
        dtype = describe(each, None).columns[0]["type"] if each.typename == "crossdock::Tensor" else ""
        shape = shape_of(each)
        single = None if shape or each.members else describe(each, 1).rows
        value = cell_text(single[0][0]) if single else _total(each)
        label = f"[{key}]" if node.typename in SEQUENCES else str(keys[at]) if keys else key
        size = size_text(each.nbytes) if each.nbytes else ""
        yield indent + printable(label, 80), dtype or short_type(each), shape_text(shape), size, value
        # Where there are many, each would push the others out of sight.
        if each.typename in CONTAINERS and limits[1:] and len(node.members) <= 8:
            yield from _members(each, indent + "    ", limits[1:])
    if len(node.members) > most:
        yield f"{indent}and {len(node.members) - most:,} more", "", "", "", ""


def _total(node: Node) -> str:
    sizes = list(_tensor_sizes(node)) if node.typename in CONTAINERS else []
    return f"{counted(sum(sizes), 'value')} in {counted(len(sizes), 'tensor')}" if sizes else ""


def _tensor_sizes(node: Node) -> Iterator[int]:
    for member in node.members.values():
        if isinstance(member, Node) and member.typename == "crossdock::Tensor":
            yield math.prod(member.meta["shape"])
        elif isinstance(member, Node) and member.typename in CONTAINERS:
            yield from _tensor_sizes(member)


def body(
    node: Node, found: Description, title: str, most: int, limits: Sequence[int] = _FEW_MEMBERS
) -> TitledTable:
    """What the object holds, in the form that suits it."""
    if found.columns and "type" not in found.columns[0]:
        rows = [list(each.values()) for each in found.columns]
        return TitledTable(title, list(found.columns[0]), rows, note=found.remark)
    is_described = found != Description() or short_type(node) in ("List", "Tuple", "Dict", "Set")
    if is_described and node.typename not in CONTAINERS:
        return rows_table(found, title, most)
    return members_table(node, title, limits)


def glance(node: Node, title: str, most: int = MOST_COLUMNS) -> TitledTable:
    """What a notebook shows of a Handle."""
    try:
        found = describe(node, 5)
        facts = [f"{key}: {found.facts[key]}" for key in ("state", "chunks") if key in found.facts]
        return body(node, found, ", ".join([title, *facts]), most)
    except CrossdockError as error:
        return TitledTable(title, note=f"It cannot be shown: {error}")
