"""What `ls` and `info` say of an object. It loads no framework, unpickles nothing and waits for nothing."""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np

from crossdock._client.entries import completed
from crossdock._client.saving import about
from crossdock._client.store import Store
from crossdock._client.verify import Verifier, verify_offsets
from crossdock._errors import CorruptObject, ObjectNotFound, PluginError
from crossdock._kernel import progress
from crossdock._kernel.active import kind_of
from crossdock._kernel.display import TitledTable, size_text
from crossdock._node import Node
from crossdock._store import saved
from crossdock._store.listing import Entry, age_text, entry_of, short_type, time_of
from crossdock._types import describing
from crossdock._types.checks import checked, verifying

_MOST_COLUMNS = 12


def facts(store: Store, entry: Entry) -> dict[str, Any] | None:
    """None if the object has gone meanwhile."""
    try:
        shape = shown_shape(store.node(entry.id))
    except ObjectNotFound:
        return None
    except CorruptObject:  # verify will say more
        shape = None
    return {
        "name": entry.name,
        "id": entry.id,
        "typename": entry.typename,
        "shape": shape,
        "nbytes": entry.nbytes if entry.source else entry.total_nbytes,
        "total_nbytes": entry.total_nbytes,
        "created": entry.created.isoformat(),
    } | ({"source": entry.source} if entry.source else {})


def listed(found: list[tuple[Entry, dict[str, Any]]]) -> TitledTable:
    """The last column is there only if there is a view."""
    rows = [
        (
            entry.id if entry.name is None else entry.name,
            short_type(entry.typename),
            _shape_text(known["shape"]),
            size_text(known["nbytes"]),
            age_text(entry.created),
            f"{entry.source} ({size_text(entry.total_nbytes)} with it)" if entry.source else "",
        )
        for entry, known in found
    ]
    width = 5 + any(row[-1] for row in rows)
    header = ("NAME", "TYPE", "SHAPE", "SIZE", "AGE", "SOURCE")
    return TitledTable("", header[:width], [row[:width] for row in rows])


def _shape_text(shape: list[int] | None) -> str:
    return "" if shape is None else " x ".join(map(str, shape)) or "()"


@checked
def shown_shape(node: Node) -> list[int] | None:
    if short_type(node.typename) in ("Dict", "List", "Tuple"):
        return [len(node.members)]
    try:
        return None if (shape := kind_of(node).shape(node)) is None else list(shape)
    except PluginError:  # `crossdock plugins --load` says more
        return None


def verified(path: str, verifier: Verifier) -> Node:
    with about(path), verifying(), progress.shown("verifying"):
        node = saved.read(path)[1]
        verify_offsets(node)
        verifier.of_node(node)
    return node


def of_file(path: str, count: int) -> tuple[dict[str, Any], str]:
    with about(path), verifying():
        header, node = saved.read(path)
        known = {"file": os.path.abspath(path), "typename": node.typename, "shape": shown_shape(node)}
        return _described(
            node, known | {"nbytes": header.size, "created": time_of(header).isoformat()}, count
        )


def of_object(store: Store, reference: str, count: int) -> tuple[dict[str, Any], str]:
    node = store.node(reference)
    assert node.handle is not None
    entry = entry_of(store._directory, node.handle.id)
    if isinstance(entry, str):
        raise CorruptObject(f"{reference!r}: {entry}")
    if not (known := entry and facts(store, completed(store._directory, entry))):
        raise ObjectNotFound(f"{reference!r} has just been deleted or replaced.")
    return _described(node, known, count)


def _described(node: Node, known: dict[str, Any], count: int) -> tuple[dict[str, Any], str]:
    found = checked(describing.describe)(node, count)
    known |= found.facts
    shown = known | {"shape": _shape_text(known["shape"]), "nbytes": size_text(known["nbytes"])}
    total = known.get("total_nbytes", 0)
    shown["total_nbytes"] = size_text(total) if total > known["nbytes"] else None
    words = {"nbytes": "size", "total_nbytes": "total"}
    lines = [(words.get(key, key), value) for key, value in shown.items() if value not in (None, "")]
    tables = [TitledTable("", lines[0], lines[1:])]
    names = [column.get("name", "") for column in found.columns]
    if found.columns:
        known["columns"] = found.columns
        header = ["COLUMN" if key == "name" else key.upper() for key in found.columns[0]]
        tables.append(
            TitledTable(f"dtype {found.columns[0]['type']}")
            if list(found.columns[0]) == ["name", "type"] and not any(names)
            else TitledTable("", header, [list(column.values()) for column in found.columns])
        )
    elif node.members and not found.facts:
        members = [(name, member.open()) for name, member in node.members.items()]
        known["members"] = [
            {"name": name, "typename": m.typename, "shape": shown_shape(m)} for name, m in members
        ]
        rows = [(name, short_type(m.typename), _shape_text(shown_shape(m))) for name, m in members]
        tables.append(TitledTable("", ("MEMBER", "TYPE", "SHAPE"), rows))
    if found.rows is not None:
        known["rows"] = [list(map(_plain, row)) for row in found.rows]
        tables.append(_rows_table(found.remark, names if any(names) else [], known["rows"]))
    elif found.remark:
        tables.append(TitledTable(found.remark))
    return known, "\n\n".join(filter(None, (table.text() for table in tables)))


def _plain(cell: Any) -> Any:
    """As strict JSON: what that has no value for becomes text."""
    if isinstance(cell, np.generic) and cell.dtype.kind in "biuf":
        cell = cell.item()
    try:
        text = str(cell)
    except ValueError:  # Python refuses to write an integer of thousands of digits
        return f"<{type(cell).__name__}>"
    is_plain = type(cell) in (bool, int, type(None)) or (type(cell) is float and math.isfinite(cell))
    return cell if is_plain else text


def _rows_table(title: str, names: list[str], rows: list[list[Any]]) -> TitledTable:
    def cut(cells: list[Any]) -> list[Any]:
        return [*cells[:_MOST_COLUMNS], *["..."] * (len(cells) > _MOST_COLUMNS)]

    return TitledTable(title, cut(names or [""] * len(rows[0] if rows else ())), list(map(cut, rows)))
