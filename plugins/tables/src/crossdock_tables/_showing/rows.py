"""A few rows of any table, tensor or dataset, which are read through a view of them."""

from __future__ import annotations

import ast
import itertools
from typing import Any, NamedTuple

import numpy as np

from crossdock import Node, Partitions, default_builder_context, default_resolver_context, shortlist
from crossdock.extend import Description, Opener, describe, kind_of
from crossdock_tables._frames.columns.arrays import as_objects
from crossdock_tables._frames.datasets import DATASET, named_fields
from crossdock_tables._frames.history import MADE
from crossdock_tables._frames.typenames import GLOBAL_FRAME, GLOBALS, TABLES, VIEWS
from crossdock_tables._views.copies import copy_value
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.rows import Rows, within
from crossdock_tables._views.sources import table_of
from crossdock_tables._views.view import View


class Field(NamedTuple):
    name: str
    type: str
    values: Any  # an array of numpy or pandas, or a ChunkedArray


def as_view(node: Node) -> View:
    return View(node if node.typename in VIEWS else ViewDraft.over(node, {}).node())


def rows_here(view: View) -> Rows:
    """Which of its rows this store has."""
    kept = view.here.kept if view.is_spread else None
    return range(view.shape[0]) if kept is None else kept


def take(node: Node, rows: Rows) -> Any:
    """What a plain get would give of these rows."""
    view = View(ViewDraft.same_as(node, {}).taking(rows).node())
    view.check_here(False)
    return copy_value(view)


def head(node: Node, rows: int) -> Any:
    return take(node, range(min(rows, as_view(node).shape[0])))


def names(node: Node) -> list[Any] | None:
    if as_view(node).copy_typename not in TABLES:
        return None
    return list(table_of(node, default_resolver_context, local=True).names)


def fields_of(value: Any) -> list[Field]:
    if hasattr(value, "iloc"):
        columns = value.items() if value.ndim == 2 else [("" if value.name is None else value.name, value)]
        return [
            Field(
                str(name),
                str(each.dtype),
                each.to_numpy() if isinstance(each.dtype, np.dtype) else each.array,
            )
            for name, each in columns
        ]
    if isinstance(value, np.ndarray | tuple | dict):
        shown = (
            (name, f"{each.dtype}{list(each.shape[1:]) or ''}", each) for name, each in named_fields(value)
        )
        return list(itertools.starmap(Field, shown))
    import pyarrow as pa

    table = pa.table([value], [""]) if isinstance(value, pa.Array | pa.ChunkedArray) else pa.table(value)
    return [
        Field(name, str(each.type), each)
        for name, each in zip(table.column_names, table.columns, strict=True)
    ]


def described(node: Node, count: int | None) -> Description:
    view = as_view(node)
    facts = _facts(view, node)
    if view.is_spread and not (view.layout and view.layout.local):
        return Description(facts=facts, remark="Its rows are all on other hosts.")
    if count is None or not _is_plain(node, Opener()):
        return Description(_columns_alone(node), facts=facts)
    here = rows_here(view)
    first = _first_partition(node, count) or node
    value = take(first, within(here, range(min(count, len(here)))) if first is node else range(count))
    if view.is_pandas or view.is_arrow or view.source.typename == DATASET:
        fields = fields_of(value)
        found = Description([{"name": each.name, "type": each.type} for each in fields])
        found.rows = [list(row) for row in zip(*(_cells(each.values) for each in fields), strict=True)]
        found.labels = list(value.index) if view.is_pandas and fields else None
    elif isinstance(value, np.ndarray):
        found = describe(default_builder_context(np.asarray(value)), count)
    else:
        found = Description([{"name": "", "type": str(value.dtype)}])
    found.facts |= facts
    if len(here) < view.shape[0]:
        found.remark = f"Only {len(here):,} of its rows are in this store."
    return found


def _first_partition(node: Node, rows: int) -> Node | None:
    """If it has that many rows. Through the whole, pandas would ask every other for its categories."""
    if node.typename != GLOBAL_FRAME:
        return None
    layout = Partitions(node)
    at, member = next(iter(layout.local.items()))
    return member.open() if layout.shapes[at][0] >= rows else None


def _cells(values: Any) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return [None if each is np.ma.masked else each for each in values]
    try:
        return as_objects(values)
    except (ValueError, OverflowError):  # a time that Python's own classes cannot hold
        return values.cast("string").to_pylist()


def _is_plain(node: Node, opener: Opener) -> bool:
    """Whether no other plugin is needed to read it. Partitions are taken to be like the first."""
    members = itertools.islice(node.members.values(), 1 if node.typename in GLOBALS else None)
    return node.typename.startswith("crossdock::") and all(
        _is_plain(opener.open(each), opener) for each in members
    )


def _columns_alone(node: Node) -> list[dict[str, Any]]:
    """No cell is read, since one may be a pickle."""
    if (outline := kind_of(node).outline(node)) is None:
        value = take(node, range(0)) if _is_plain(node, Opener()) else ()
        return [{"name": each.name, "type": each.type} for each in fields_of(value)]
    return [  # an outline has the repr of each name
        {"name": str(ast.literal_eval(name)) if name.startswith(("'", '"')) else name, "type": kind}
        for name, kind in outline.types
    ]


def _facts(view: View, node: Node) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if node.typename in VIEWS:
        facts = {key: node.meta[key] for key in ("of", "part", MADE) if key in node.meta}
        if MADE not in facts and view.window is not None:
            facts["window"] = node.meta["window"]
        if MADE not in facts and view.added:
            facts["adds"] = ", ".join(str(each.name) for each in view.added.values())
        if "source" in node.meta and view.window is None and view.shape[0] != view.base_shape[0]:
            facts["takes"] = f"{view.shape[0]:,} of {view.base_shape[0]:,} rows"
    if "concat" in node.meta:
        facts["sources"] = f"{shortlist(node.meta['concat'], 10)} rows"
    if view.source.typename in GLOBALS:
        layout = Partitions(view.source)
        facts |= {"partitions": len(layout.ids), "local": len(layout.local)}
    return facts
