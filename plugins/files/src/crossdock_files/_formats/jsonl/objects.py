"""Single lines through Python's parser, which is slow but exact, and can say what is wrong with each."""

from __future__ import annotations

import json
import math
from typing import Any

import pyarrow as pa
import pyarrow.json

import crossdock as cd
from crossdock_files._errors import shown
from crossdock_files._files import File

_KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}


_UNSIGNED = "an integer that only uint64 holds"


def as_array(rows: list[Any], kinds: dict[str, tuple[str, str]]) -> Any:
    """`kinds` is what `check_kinds` has found in the rows."""
    unsigned = {path for path, (kind, _) in kinds.items() if kind == _UNSIGNED}
    return pa.array(rows, _with_unsigned(pa.infer_type(rows), "", unsigned) if unsigned else None)


def _inside(path: str, key: str) -> str:
    return f"{path}.{key}" if key.isidentifier() else f"{path}.{key!r}"


def _with_unsigned(type: Any, path: str, unsigned: set[str]) -> Any:
    if pa.types.is_struct(type):
        return pa.struct(
            {field.name: _with_unsigned(field.type, _inside(path, field.name), unsigned) for field in type}
        )
    if pa.types.is_list(type):
        return pa.list_(_with_unsigned(type.value_type, f"{path}[]", unsigned))
    return pa.uint64() if f"{path}-" in unsigned else type


def parse_object(file: File, line: int, text: bytes) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            keys = [key for key, _ in pairs]
            raise file.error(f"the key {shown(max(keys, key=keys.count))} occurs twice in one object.", line)
        return found

    def finite(literal: str) -> float:
        if math.isinf(number := float(literal)):
            raise file.error(f"{shown(literal)} is too large for a float.", line)
        return number

    rule = "JSON Lines has one whole object on each line"
    if text.lstrip().startswith(b"["):
        raise file.error(f"{shown(text)} starts a JSON array, but {rule}.", line)
    try:
        row = json.loads(text.decode(), object_pairs_hook=unique, parse_float=finite)
    except (json.JSONDecodeError, RecursionError) as error:
        problem = (
            f"{error.msg}, at character {error.pos + 1}" if isinstance(error, ValueError) else "too deep"
        )
        raise file.error(f"{shown(text)} is not valid JSON ({problem}). {rule}.", line) from None
    if not isinstance(row, dict):
        raise file.error(f"{shown(text)} is not an object, but {rule}.", line)
    return row


def check_kinds(value: Any, path: str, kinds: dict[str, tuple[str, str]], where: str) -> None:
    """`kinds` has what each path held first, and where."""

    def settle(key: str, kind: str) -> None:
        first, there = kinds.setdefault(key, (kind, where))
        if first != kind:
            raise cd.ConversionError(
                f"{where}: {path[1:]!r} is {kind} here, but {first} at {there}. A column has one type: mend "
                "the line, or leave the key out with columns=."
            )

    if value is None:
        return
    settle(path, _KINDS[type(value)])
    if isinstance(value, dict):
        for key, item in value.items():
            check_kinds(item, _inside(path, key), kinds, where)
    elif isinstance(value, list):
        for item in value:
            check_kinds(item, f"{path}[]", kinds, where)
    elif isinstance(value, float):
        settle(f"{path}#", "a float")
    elif isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise cd.ConversionError(
                f"{where}: {path[1:]!r} is {shown(str(value))}, which 64 bits cannot hold. Write it as "
                "text, or leave the key out with columns=."
            )
        if abs(value) > 2**53:
            settle(f"{path}#", "an integer that a float would change")
        if not 0 <= value < 2**63:
            settle(f"{path}-", "negative" if value < 0 else _UNSIGNED)
