"""All that is known of one object. It loads no framework, unpickles nothing and waits for nothing."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from crossdock._client import entries
from crossdock._client.saving import about
from crossdock._errors import ConversionError, CrossdockError, name_subject
from crossdock._kernel import describing, showing
from crossdock._kernel.display import Bars, TitledTable, counted, size_text, without_empty_columns
from crossdock._kernel.kinds import Description
from crossdock._node import Handle, Node
from crossdock._store import handles, saved
from crossdock._store.listing import age_text, time_of
from crossdock._types.checks import checked, verifying

if TYPE_CHECKING:
    from crossdock import Store


class Info(dict[str, Any]):
    """A dict of strict JSON that shows itself as tables."""

    def __init__(self, known: Mapping[str, Any] = {}, tables: tuple[TitledTable, ...] = ()) -> None:
        super().__init__(known)
        self._tables = tables

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, (table.text(whole=True) for table in self._tables)))

    def _repr_html_(self) -> str:
        return "".join(table.html(whole=True) for table in self._tables)


def info(store: Store, id_or_name: str | Handle | os.PathLike[str], *, rows: int = 5) -> dict[str, Any]:
    rows = handles.row_count(rows, "rows=")
    if isinstance(id_or_name, os.PathLike):
        return of_file(os.path.expanduser(id_or_name), rows)
    handle = store.handle(id_or_name)
    try:
        node = handle.open()
        known = entries.facts(handle, node)
        return _described(node, known, handles.headline(handle, node), rows)
    except CrossdockError as error:
        name_subject(error, repr(id_or_name))
        raise


def of_file(path: str, rows: int) -> Info:
    with about(path), verifying():
        header, node = saved.read(path)
        shape = checked(showing.shape_of)(node)
        known: dict[str, Any] = {"file": os.path.abspath(path), "typename": node.typename, "shape": shape}
        known |= {"nbytes": header.size, "created": time_of(header)}
        return _described(node, known, showing.headline(node, repr(os.path.basename(path))), rows)


@checked
def _described(node: Node, known: dict[str, Any], title: str, rows: int) -> Info:
    found = describing.describe(node, rows)
    summary = _summary(node) if found.rows is not None else Description()
    known |= found.facts
    body = showing.body(node, found, "", showing.MOST_COLUMNS, showing.MANY_MEMBERS)
    if summary.columns:  # which have the types too
        body = dataclasses.replace(body, title="", types=())
    tables = TitledTable(title, (), _facts(known)), _statistics(summary), body
    if columns := summary.columns or found.columns:
        known["columns"] = columns
    elif node.members and not found.facts:
        members = ((name, member.open()) for name, member in node.members.items())
        known["members"] = [
            {"name": name, "typename": m.typename, "shape": showing.shape_of(m)} for name, m in members
        ]
    if summary.remark:
        known["sample"] = summary.remark
    if found.rows is not None:
        known["rows"] = [list(map(_plain_cell, row)) for row in found.rows]
    return Info(_plain(known | {"created": known["created"].isoformat()}), tables)


def _summary(node: Node) -> Description:
    kind, node = describing.reader(node, "summarize")
    try:
        return kind.summarize(node)
    except ConversionError as error:  # such as a pickled cell beyond the first rows
        return Description(facts={"problem": f"There are no statistics: {error}"})


def _facts(known: dict[str, Any]) -> list[tuple[str, str]]:
    size, total = known["nbytes"], known.get("total_nbytes", 0)
    lines: list[tuple[str, str]] = [
        (key, str(known[key])) for key in ("file", "id", "source") if key in known
    ]
    lines.append(("size", size_text(size) + f" of its own, {size_text(total)} in total" * (total > size)))
    lines.append(("created", f"{known['created']:%Y-%m-%d %H:%M:%S} UTC, {age_text(known['created'])} ago"))
    said = {
        "file",
        "id",
        "source",
        "name",
        "typename",
        "shape",
        "nbytes",
        "total_nbytes",
        "created",
        "of",
        "part",
    }
    for key, value in known.items():
        if key not in said:
            values = value if key == "made" else [value]
            lines += [("" if at else key, str(each)) for at, each in enumerate(values)]
    return lines


def _statistics(summary: Description) -> TitledTable:
    rows = [
        (
            each["name"],
            each["type"],
            _nulls(each),
            f"{each.get('of', '')} {_values(each)}".strip(),
            _number(each.get("mean")),
            Bars(each.get("histogram", ())),
        )
        for each in summary.columns
    ]
    header = ("column", "type", "nulls", "range or commonest", "mean", "distribution")
    note = f"From {summary.remark}." if rows else summary.facts.get("problem", "")
    return without_empty_columns("", header, rows, note)


def _number(number: Any) -> str:
    return (
        ""
        if number is None
        else showing.cell_text(float(f"{number:.4g}") if abs(number) < 1000 else np.round(number))
    )


def _share(part: int, whole: int) -> str:
    """Neither a few nor nearly all are rounded to none or all."""
    if 0 < part < whole and not 0.001 <= part / whole <= 0.999:
        return "<0.1%" if 2 * part < whole else ">99.9%"
    return f"{part / whole:.1%}".replace(".0%", "%")


def _nulls(column: dict[str, Any]) -> str:
    return f"{column['nulls']:,} ({_share(column['nulls'], column['count'])})" if column["nulls"] else "0"


def _values(column: dict[str, Any]) -> str:
    present = column["count"] - column["nulls"]
    if "commonest" in column:
        first = (
            f"{showing.cell_text(value, 20)} {_share(n, present)}" for value, n in column["commonest"][:3]
        )
        if column["distinct"] == present > 1:
            return f"all different, as {showing.cell_text(column['commonest'][0][0])}"
        return f"{counted(column['distinct'], 'value')}: {', '.join(first)}"
    if "min" not in column:
        return ", ".join(f"{name} {_share(n, present)}" for name, n in column.get("classes", {}).items())
    ends = dict.fromkeys(showing.cell_text(column[end]) for end in ("min", "max"))
    return " to ".join(ends)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else _plain_cell(value)


def _plain_cell(cell: Any) -> Any:
    """As strict JSON: what that has no value for becomes text."""
    if isinstance(cell, np.generic) and cell.dtype.kind in "biuf":
        cell = cell.item()
    try:
        text = str(cell)
    except ValueError:  # Python refuses to write an integer of thousands of digits
        return f"<{type(cell).__name__}>"
    is_plain = type(cell) in (bool, int, type(None)) or (type(cell) is float and math.isfinite(cell))
    return cell if is_plain else text
