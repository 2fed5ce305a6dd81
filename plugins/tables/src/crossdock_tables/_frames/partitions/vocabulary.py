"""The categories and texts of partitions on all hosts, so that a host with only some can code them alike."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Sequence
from typing import Any

from crossdock import ConversionError, Node, default_resolver_context
from crossdock.extend import Unsupported, inline
from crossdock_tables._frames.basics import inline_items
from crossdock_tables._frames.columns.column import Column
from crossdock_tables._frames.columns.stored import StoredTable
from crossdock_tables._frames.partitions.categories import joined_categories
from crossdock_tables._frames.typenames import COLUMNS, TABLES

VOCABULARY = "vocabulary"
MOST_VALUES = 1000


def vocabulary(node: Node) -> dict[int, Any]:
    """By position: a column's values if they are few, else a digest of its categories, else None."""
    if node.typename not in TABLES + COLUMNS:
        return {}
    table = StoredTable(node, default_resolver_context)
    found = {}
    for at in range(len(table.names)):
        with contextlib.suppress(ConversionError):  # it holds pickles, so it is neither
            if (column := table.column(at)).kind in ("category", "text"):
                found[at] = _values(column)
    return found


def _values(column: Column) -> list[Any] | str | None:
    if column.kind == "text":
        # A sample tells early of free text, which is slow to factorize.
        if len(Column("text", column.values[: 5 * MOST_VALUES]).factorized[1]) > MOST_VALUES:
            return None
        values = column.factorized[1]
        return values if len(values) <= MOST_VALUES else None
    try:
        encoded = inline.encode(column.categories)
    except Unsupported:
        return None
    if len(column.categories) <= MOST_VALUES:
        return column.categories
    return hashlib.sha256(ascii(encoded).encode()).hexdigest()


def build_vocabulary(partitions: Sequence[dict[int, Any]]) -> Node:
    """For each column: all its values, True if every partition has the same categories, or else None."""
    merged: dict[int, list[Any] | bool | None] = {}
    for at in sorted({at for each in partitions for at in each}):
        found = [each[at] for each in partitions if at in each]
        if all(isinstance(values, list) for values in found):
            merged[at] = joined_categories(found)
        else:
            merged[at] = True if isinstance(found[0], str) and found.count(found[0]) == len(found) else None
    return inline_items([merged])
