"""Objects through Python's parser, which is slow but exact, and can say what is wrong with each."""

from __future__ import annotations

import collections
import json
import math
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

import crossdock as cd
from crossdock_files import _limits
from crossdock_files._errors import reason, shown
from crossdock_files._text import Block

Kinds = dict[str, tuple[str, str]]  # what each path held first, and where


class _Fraction(float):
    """A float that remembers how it was written."""

    literal: str


_KINDS = {
    _Fraction: "a number",
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}
_UNSIGNED = "an integer that only uint64 holds"
_SPACE = re.compile(r"[ \t\r\n\f\v]*")
_TOO_DEEP = f"objects and lists are nested deeper than the limit of {_limits.JSON_DEPTH}."


def as_array(rows: list[Any], kinds: Kinds) -> Any:
    """`kinds` is what `check_kinds` has found in the rows."""
    unsigned = {path for path, (kind, _) in kinds.items() if kind == _UNSIGNED}
    return pa.array(rows, _with_unsigned(pa.infer_type(rows), "", unsigned) if unsigned else None)


def as_text(value: Any) -> str | None:
    """What `types=` reads a value from. A number keeps every digit, if it was parsed with `literals`."""
    if value is None or isinstance(value, str):
        return value
    return value.literal if isinstance(value, _Fraction) else json.dumps(value, ensure_ascii=False)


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


def parse_objects(block: Block, *, literals: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object, with the line that it starts on."""
    file, text = block.file, block.with_line_feeds().data.decode()
    line, start, end = block.line, 0, 0

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            ((key, _),) = collections.Counter(key for key, _ in pairs).most_common(1)
            raise file.error(f"the key {shown(key)} occurs twice in one object.", line)
        return found

    def finite(literal: str) -> float:
        if math.isinf(number := float(literal)):
            raise file.error(f"{shown(literal)} is too large for a float.", line)
        if literals:
            number = _Fraction(number)
            number.literal = literal
        return number

    def quoted() -> str:
        return shown(text[start : start + 100].partition("\n")[0])

    decoder = json.JSONDecoder(object_pairs_hook=unique, parse_float=finite)
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        try:
            row, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise file.error(_TOO_DEEP, line) from None
        except json.JSONDecodeError as error:
            spot = f"at character {error.colno} of line {block.line + error.lineno - 1}"
            raise file.error(f"{quoted()} is not valid JSON ({error.msg}, {spot}).", line) from None
        except cd.CrossdockError:
            raise
        except ValueError as error:  # an integer of thousands of digits
            raise file.error(f"{quoted()} cannot be read: {reason(error)}.", line) from None
        if not isinstance(row, dict):
            remedy = " If pandas wrote it, use to_json(orient='records')." * isinstance(row, list)
            raise file.error(f"{quoted()} is not an object, as each row must be.{remedy}", line)
        yield line, row


def check_kinds(value: Any, path: str, kinds: Kinds, where: str, depth: int = 1) -> None:
    def settle(key: str, kind: str) -> None:
        first, there = kinds.setdefault(key, (kind, where))
        if first != kind:
            raise cd.ConversionError(
                f"{where}: {path[1:]!r} is {kind} here, but {first} at {there}. A column has one type: give "
                "it one with types=, or leave the key out with columns=."
            )

    if value is None:
        return
    settle(path, _KINDS[type(value)])
    if depth > _limits.JSON_DEPTH and isinstance(value, dict | list):
        raise cd.ConversionError(f"{where}: {_TOO_DEEP}")
    if isinstance(value, dict):
        for key, item in value.items():
            check_kinds(item, _inside(path, key), kinds, where, depth + 1)
    elif isinstance(value, list):
        for item in value:
            check_kinds(item, f"{path}[]", kinds, where, depth + 1)
    elif isinstance(value, float):
        settle(f"{path}#", "a float")
    elif isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise cd.ConversionError(
                f"{where}: {path[1:]!r} is {shown(str(value))}, which 64 bits cannot hold. Read it as "
                "text with types=, or leave the key out with columns=."
            )
        if abs(value) > 2**53:
            settle(f"{path}#", "an integer that a float would change")
        if not 0 <= value < 2**63:
            settle(f"{path}-", "negative" if value < 0 else _UNSIGNED)
