"""What `ls` and `info` say of an object. It loads no plugin, unpickles nothing, and waits for no stream."""

from __future__ import annotations

import ast
import contextlib
import itertools
import math
from typing import Any

import numpy as np

from crossdock._client.entries import completed
from crossdock._client.store import Store
from crossdock._client.verify import is_built_in
from crossdock._errors import ConversionError, CorruptObject, CrossdockError, ObjectNotFound
from crossdock._kernel.active import default_builder_context
from crossdock._kernel.active import default_resolver_context as resolve
from crossdock._kernel.display import TitledTable, size_text
from crossdock._node import Node
from crossdock._store.listing import Entry, age_text, entry_of, short_type
from crossdock._tabular.coding import CODING, CODING_WITH_STEPS
from crossdock._types.outline import outline
from crossdock._types.partitions.layout import Partitions
from crossdock._types.shapes import shape_of
from crossdock._types.streams.reader import Chunks
from crossdock._types.typenames import GLOBALS, PARALLEL_STREAM, STREAM, VIEW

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
        "nbytes": entry.nbytes if entry.typename == VIEW else entry.total_nbytes,
        "total_nbytes": entry.total_nbytes,
        "created": entry.created.isoformat(),
    } | ({"source": entry.source} if entry.typename == VIEW else {})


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
    return TitledTable(
        "", ("NAME", "TYPE", "SHAPE", "SIZE", "AGE", "SOURCE")[:width], [row[:width] for row in rows]
    )


def _shape_text(shape: list[int] | None) -> str:
    return "" if shape is None else " x ".join(map(str, shape)) or "()"


def shown_shape(node: Node) -> list[int] | None:
    if short_type(node.typename) in ("Dict", "List", "Tuple"):
        return [len(node.members)]
    return None if (shape := shape_of(node)) is None else list(shape)


def details(store: Store, reference: str, count: int) -> tuple[dict[str, Any], list[TitledTable]]:
    node = store.node(reference)
    assert node.handle is not None
    entry = entry_of(store._directory, node.handle.id)
    if isinstance(entry, str):
        raise CorruptObject(f"{reference!r}: {entry}")
    known = entry and facts(store, completed(store._directory, entry))
    if not known:
        raise ObjectNotFound(f"{reference!r} has just been deleted or replaced.")
    return describe(node, known, count)


def describe(node: Node, known: dict[str, Any], count: int) -> tuple[dict[str, Any], list[TitledTable]]:
    sample = _first_of_view(node, known, count) if node.typename == VIEW else _sample(node, known)
    shown = known | {"shape": _shape_text(known["shape"]), "nbytes": size_text(known["nbytes"])}
    total = known.get("total_nbytes", 0)
    shown["total_nbytes"] = size_text(total) if total > known["nbytes"] else None
    words = {"nbytes": "size", "total_nbytes": "total"}
    lines = [(words.get(key, key), value) for key, value in shown.items() if value not in (None, "")]
    tables = [TitledTable("", lines[0], lines[1:])]
    if sample is None:
        return known, tables
    if node.typename in (CODING, CODING_WITH_STEPS):
        tables.append(learned := resolve(node)._table(""))
        known["columns"] = [dict(zip(learned.header, map(str, each), strict=True)) for each in learned.rows]
        return known, tables
    types = [(_unquoted(name), kind) for name, kind in outline(sample).columns]
    is_table = short_type(sample.typename) in ("DataFrame", "Series", "Table", "RecordBatch")
    if types:
        known["columns"] = [{"name": name, "type": kind} for name, kind in types]
        tables.append(
            TitledTable("", ("COLUMN", "TYPE"), types) if is_table else TitledTable(f"dtype {types[0][1]}")
        )
    elif sample.members:
        members = [(name, member.open()) for name, member in sample.members.items()]
        known["members"] = [
            {"name": name, "typename": m.typename, "shape": shown_shape(m)} for name, m in members
        ]
        rows = [(name, short_type(m.typename), _shape_text(shown_shape(m))) for name, m in members]
        tables.append(TitledTable("", ("MEMBER", "TYPE", "SHAPE"), rows))
    if is_built_in(sample) and (types or sample.typename == "crossdock::Scalar"):
        try:
            known["rows"] = _first_rows(resolve(sample), count)
        except ConversionError as error:  # such as a pickled cell
            return known, [*tables, TitledTable(f"The rows cannot be shown: {error}")]
        is_whole = sample is node or node.typename == VIEW
        tables.append(_rows_table([name for name, _ in types if is_table], known["rows"], is_whole))
    return known, tables


def _unquoted(name: str) -> str:
    """An outline has the repr of each name."""
    return str(ast.literal_eval(name)) if name.startswith(("'", '"')) else name


def _sample(node: Node, known: dict[str, Any]) -> Node | None:
    """The Node itself, or its first partition or chunk that is here. Their number is added to `known`."""
    if node.typename in (*GLOBALS, PARALLEL_STREAM):
        layout = Partitions(node)
        known |= {"partitions": len(layout.ids), "local": len(layout.local)}
        return (
            next((each.open() for each in layout.local.values()), None) if node.typename in GLOBALS else None
        )
    if node.typename != STREAM:
        return node
    chunks = Chunks(node)
    first = chunks.journal.dropped()
    stop = next(index for index in itertools.count(first) if not chunks.journal.has(index))
    known |= {"chunks": stop, "state": chunks.journal.state()}
    try:
        return chunks.peek(first) if first < stop else None
    except CrossdockError:  # it was dropped meanwhile
        return None


def _first_of_view(node: Node, known: dict[str, Any], count: int) -> Node | None:
    """The copy of those of its first rows that are here, unless that needs a plugin or a pickle."""
    from crossdock._types.views.copies import copy_node
    from crossdock._types.views.drafts import ViewDraft
    from crossdock._types.views.view import View

    view = View(node)
    known |= {key: node.meta[key] for key in ("of", "part", "window") if key in node.meta}
    first = _sample(view.source, known)
    added = [each.values.open() for each in (view.added or {}).values()]
    if first is None or not outline(first).columns or not all(map(_needs_no_plugin, [first, *added])):
        return None
    for rows in (min(count, len(view.here.rows)), 0):
        kept = range(rows) if view.here.kept is None else view.here.kept[:rows]
        with contextlib.suppress(ConversionError):
            return copy_node(View(ViewDraft.same_as(node, {}).taking(kept).node()), default_builder_context)
    return None


def _needs_no_plugin(node: Node) -> bool:
    return is_built_in(node.members["base"].open() if node.typename == VIEW else node)


def _first_rows(value: Any, count: int) -> list[list[Any]]:
    if hasattr(value, "iloc"):
        head = value.iloc[:count]
        rows = head.itertuples(index=False, name=None) if head.ndim == 2 else zip(head)
    elif isinstance(value, np.ndarray):
        head = np.atleast_1d(np.asarray(value))[:count]
        rows = (list(head[at : at + 1].flat[: _MOST_COLUMNS + 1]) for at in range(len(head)))
    elif hasattr(value, "to_pylist"):
        head = value[:count]
        rows = zip(*(column.to_pylist() for column in getattr(head, "columns", [head])), strict=True)
    else:
        rows = [[value]][:count]
    return [list(map(_plain, each)) for each in rows]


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


def _rows_table(names: list[str], rows: list[list[Any]], is_whole: bool) -> TitledTable:
    def cut(cells: list[Any]) -> list[Any]:
        return [*cells[:_MOST_COLUMNS], *["..."] * (len(cells) > _MOST_COLUMNS)]

    title = "" if is_whole else "In the first partition or chunk that is here:"
    return TitledTable(title, cut(names or [""] * len(rows[0] if rows else ())), list(map(cut, rows)))
