"""A file that is one JSON object may be a whole table, as pandas' to_json writes it."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from crossdock_files._compression import split_suffix
from crossdock_files._formats.jsonl.objects import parse_objects
from crossdock_files._text import Block
from crossdock_files._urls import base_name

RECORDS = "If it is a table from pandas, write that with to_json(orient='records')."

Rows = list[dict[str, Any]]
Table = tuple[Rows, list[str]]  # with the name of its index, if that is a column


def as_rows(blocks: Iterator[Block], dataset: str | None) -> tuple[Iterator[Block], list[str]]:
    """The same blocks, unless they are such a table or have one under the key `dataset`; and its index."""
    first: list[Block] = []
    for block in blocks:
        first.append(block)
        if dataset is None and sum(bool(each.data.strip()) for each in first) > 1:
            return itertools.chain(first, blocks), []
    block = first[0]._replace(data=b"".join(each.data for each in first))
    ends_a_line = block.data.endswith((b"\n", b"\r"))
    by_name = split_suffix(base_name(block.file.name))[0].lower().endswith((".jsonl", ".ndjson"))
    if ends_a_line and by_name and dataset is None:
        return iter([block]), []
    values = [value for _, value in itertools.islice(parse_objects(block), 2)]
    # pandas leaves no space after a colon, and does not end its last line.
    by_pandas = not ends_a_line and re.match(rb'\s*\{\s*"(\\.|[^"\\])*+":\S', block.data) is not None
    if dataset is not None:
        table: Table | None = (
            [row for _, value in parse_objects(block) for row in _under(block, value, dataset)],
            [],
        )
    else:
        table = _table(block, values[0], by_pandas) if len(values) == 1 else None
    if table is None:
        return iter([block]), []
    return iter([block._replace(data=" ".join(map(json.dumps, table[0])).encode())]), table[1]


def _under(block: Block, value: Any, dataset: str) -> Rows:
    for key in [dataset] if dataset in value else dataset.split("/"):
        if not isinstance(value, dict) or key not in value:
            raise block.file.lacks("key", key, list(value) if isinstance(value, dict) else [])
        value = value[key]
    if not isinstance(value, list) or not all(isinstance(row, dict) for row in value):
        raise block.file.error(f"{dataset!r}, which dataset= names, is not an array of objects.")
    return value


def _table(block: Block, value: dict[str, Any], by_pandas: bool) -> Table | None:
    if (table := _described(value)) is not None:
        return table
    outer, cells = list(value), list(value.values())
    nested = bool(cells) and all(isinstance(cell, dict) and cell.keys() == cells[0].keys() for cell in cells)
    inner = list(cells[0]) if nested else []

    def are_row_numbers(keys: list[str], others: list[str]) -> bool:
        if not _are_integers(keys) or _are_integers(others):
            return False
        return by_pandas or keys == list(map(str, range(len(keys))))

    if inner and are_row_numbers(inner, outer):  # orient="columns"
        return _indexed([{name: value[name][at] for name in outer} for at in inner], list(map(int, inner)))
    if inner and are_row_numbers(outer, inner):  # orient="index"
        return _indexed(cells, list(map(int, outer)))
    alike = len(inner) > 1 and (len(outer) > 1 or len(set(map(type, cells[0].values())) - {type(None)}) == 1)
    if by_pandas and (alike or (len(outer) > 1 and _are_integers(outer))):
        raise block.file.error(
            "it is one JSON object, which may be a row, or a table whose rows and columns pandas' to_json "
            f"does not tell apart. {RECORDS} If it is a row, end its line."
        )
    return None


def _described(value: dict[str, Any]) -> Table | None:
    """The layouts that name their parts: orient="table" and orient="split"."""
    data = value.get("data")
    if not isinstance(data, list) or not data:
        return None
    if value.keys() == {"schema", "data"} and isinstance(schema := value["schema"], dict):
        if "pandas_version" not in schema or not all(isinstance(row, dict) for row in data):
            return None
        if schema.get("primaryKey") == ["index"]:
            return _indexed(data, [row.pop("index", None) for row in data])
        return data, []
    if list(value) == ["name", "index", "data"] and isinstance(value["index"], list):  # a Series
        name = "column_1" if value["name"] is None else value["name"]
        return _described({"columns": [name], "index": value["index"], "data": [[item] for item in data]})
    if value.keys() - {"index"} != {"columns", "data"} or not isinstance(value["columns"], list):
        return None
    names, index = list(map(str, value["columns"])), value.get("index", list(range(len(data))))
    whole = all(isinstance(row, list) and len(row) == len(set(names)) == len(names) for row in data)
    if not whole or not isinstance(index, list) or len(index) != len(data):
        return None
    return _indexed([dict(zip(names, row, strict=True)) for row in data], index)


def _are_integers(keys: list[str]) -> bool:
    return all(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", key) for key in keys)


def _indexed(rows: Rows, labels: list[Any]) -> Table:
    """An index that is more than the numbers of the rows becomes the first column."""
    if labels == list(range(len(rows))):
        return rows, []
    choices = itertools.chain(["index"], (f"level_{number}" for number in itertools.count()))
    name = next(choice for choice in choices if choice not in rows[0])
    return [{name: label, **row} for label, row in zip(labels, rows, strict=True)], [name]
