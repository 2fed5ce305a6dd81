"""JSON Lines: an object on each line, and a column for each key."""

from __future__ import annotations

import datetime
import decimal
import functools
import json
import math
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

import crossdock as cd
from crossdock_files import _text
from crossdock_files._content import BLOCK_SIZE
from crossdock_files._errors import place, reason, shown
from crossdock_files._files import File
from crossdock_files._tables import Tables, require_columns
from crossdock_files._text import Block
from crossdock_files._values import batches

_KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}
_UNSIGNED = "an integer that only uint64 holds"


class _JsonTables(Tables[Block]):
    def __init__(
        self,
        files: Sequence[File],
        *,
        columns: Sequence[str] | None = None,
        encoding: str | None = None,
        block_size: int = BLOCK_SIZE,
    ) -> None:
        super().__init__(files, columns)
        self._encoding, self._block_size = encoding, block_size
        self._lock = threading.Lock()
        self._type = pa.struct([])  # of a row
        self._first_seen: dict[
            tuple[int, int], Any
        ] = {}  # the types of the blocks that brought something new
        self._keys_seen: dict[str, None] = {}  # also those that columns= leaves out
        self._numbers = {file: number for number, file in enumerate(files)}

    def pieces(self) -> Iterator[tuple[File, Block]]:
        for file in self.files:
            yield file, Block(file, b"\n", 0)  # so that an empty file is a table too
            for block in _text.blocks(file, self._block_size, self._encoding):
                yield file, block

    def convert(self, piece: Block) -> tuple[Any, object]:
        try:
            rows = self._parse(piece)
            with self._lock:
                self._learn((self._numbers[piece.file], piece.line), rows.type)
                type = self._type
            rows = _conformed(rows, type)
        except cd.CrossdockError:
            raise
        except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
            self._explain()
            raise piece.file.error(f"cannot be read as JSON Lines: {reason(error)}.", piece.line) from error
        return pa.Table.from_struct_array(rows) if len(rows) else pa.schema(type).empty_table(), type

    def guess(self) -> object:
        return self._type

    def conclude(self) -> None:
        if not self._keys_seen:
            raise self.files[0].error("the file is empty, or its objects have no keys.")
        require_columns(self.files[0], self.columns or (), list(self._keys_seen), "columns")

    def _learn(self, position: tuple[int, int], type: Any) -> None:
        """Keys are in the order of the file, whichever thread is first."""
        earlier = [self._first_seen[at] for at in sorted(self._first_seen) if at <= position]
        if _unified([*earlier, type]) != _unified(earlier):
            seen = {**self._first_seen, position: _unified([*earlier, type])}
            self._type = _unified([seen[at] for at in sorted(seen)])
            self._first_seen = seen

    def _parse(self, block: Block) -> Any:
        """The rows as one array of structs."""
        if not block.data.strip():
            return pa.array([], pa.struct([]))
        try:
            table = _read(block.data, None)
            # Arrow takes text for a timestamp if all of a block looks like one, and drops its offset.
            if "timestamp[" in str(table.schema.types):
                table = _read(block.data, pa.schema(_with_text(pa.struct(table.schema))))
            table.validate(full=True)
            self._keys_seen.update(dict.fromkeys(table.column_names))
            if self.columns:
                table = table.select([name for name in table.column_names if name in self.columns])
            if table.num_columns and not any(map(_has_huge_floats, table.columns)):
                return table.to_struct_array().combine_chunks()
        except pa.ArrowException:
            pass
        # Python's parser takes the NaN that Python writes, and keeps every integer exact.
        kinds: dict[str, tuple[str, str]] = {}
        rows = list(self._objects(block, kinds))
        unsigned = {path for path, (kind, _) in kinds.items() if kind == _UNSIGNED}
        return pa.array(rows, _with_unsigned(pa.infer_type(rows), "", unsigned) if unsigned else None)

    def _objects(self, block: Block, kinds: dict[str, tuple[str, str]]) -> Iterator[Any]:
        for line, text in enumerate(block.data.splitlines(), block.line):
            if text.strip():
                row = _object(block.file, line, text)
                self._keys_seen.update(dict.fromkeys(row))
                if self.columns:
                    row = {key: value for key, value in row.items() if key in self.columns}
                _check_kinds(row, "", kinds, place(block.file.name, line))
                yield row

    def _explain(self) -> None:
        """Raise an error about the first faulty line, which may be at odds with any line before it."""
        kinds: dict[str, tuple[str, str]] = {}
        for file in self.files:
            for block in _text.blocks(file, self._block_size, self._encoding):
                for _ in self._objects(block, kinds):
                    pass


open_jsonl = _JsonTables


def _read(data: bytes, schema: Any) -> Any:
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if re.match(rb"\s*null", data) or b"\nnull" in data:
        raise pa.ArrowInvalid("null is no object")  # which some releases of Arrow take for a row
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    return pyarrow.json.read_json(pa.BufferReader(data), options, pyarrow.json.ParseOptions(schema))


def _unified(types: Sequence[Any]) -> Any:
    return functools.reduce(_wider, types, pa.struct([]))


def _wider(one: Any, other: Any) -> Any:
    if one == other:
        return one
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        fields = {field.name: field.type for field in one}
        for field in other:
            fields[field.name] = _wider(fields.get(field.name, field.type), field.type)
        return pa.struct(fields)
    if pa.types.is_list(one) and pa.types.is_list(other):
        return pa.list_(_wider(one.value_type, other.value_type))
    if {one, other} == {pa.int64(), pa.uint64()}:  # Arrow would choose int64
        return pa.uint64()
    schemas = [pa.schema({"value": type}) for type in (one, other)]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]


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


def _with_text(type: Any) -> Any:
    if pa.types.is_struct(type):
        return pa.struct([field.with_type(_with_text(field.type)) for field in type])
    if pa.types.is_list(type):
        return pa.list_(_with_text(type.value_type))
    return pa.string() if pa.types.is_timestamp(type) else type


def _has_huge_floats(array: Any) -> bool:
    """Whether an integer may have been rounded to a float."""
    if pa.types.is_struct(array.type):
        return any(map(_has_huge_floats, array.flatten()))
    if pa.types.is_list(array.type):
        return _has_huge_floats(pc.list_flatten(array))
    return pa.types.is_floating(array.type) and (pc.max(pc.abs(array)).as_py() or 0) >= 2**53


def _conformed(array: Any, type: Any) -> Any:
    """`array` as a wider type. Arrow's own cast does not add or reorder the fields of a struct."""
    if array.type == type:
        return array
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), type)
    if pa.types.is_struct(type):
        have = dict(zip([field.name for field in array.type], array.flatten(), strict=True))
        nulls = pa.nulls(len(array))
        children = [_conformed(have.get(field.name, nulls), field.type) for field in type]
        return pa.StructArray.from_arrays(children, fields=list(type), mask=array.is_null())
    if pa.types.is_list(type):
        values = _conformed(array.values, type.value_type)
        return pa.ListArray.from_arrays(array.offsets, values, type, mask=array.is_null())
    return array.cast(type)


def _object(file: File, line: int, text: bytes) -> dict[str, Any]:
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


def _check_kinds(value: Any, path: str, kinds: dict[str, tuple[str, str]], where: str) -> None:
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
            _check_kinds(item, _inside(path, key), kinds, where)
    elif isinstance(value, list):
        for item in value:
            _check_kinds(item, f"{path}[]", kinds, where)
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


def write_jsonl(value: Any, path: str) -> None:
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_text)
    with open(path, "w", encoding="utf-8", newline="\n") as file:
        for batch in batches(value):
            if len(set(batch.schema.names)) < batch.num_columns:
                raise cd.ConversionError("two columns have the same name.")
            for row in batch.to_pylist():
                try:
                    line = encoder.encode(row)
                except (ValueError, TypeError):
                    line = encoder.encode({name: _finite(item, name) for name, item in row.items()})
                file.write(line + "\n")


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return str(value)
    raise TypeError(type(value).__name__)


def _finite(value: Any, column: str) -> Any:
    """JSON has no NaN, which becomes null, and no infinity."""
    if isinstance(value, Mapping):
        return {key: _finite(item, column) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item, column) for item in value]
    if isinstance(value, float) and not math.isinf(value):
        return None if math.isnan(value) else value
    if value is None or isinstance(value, int | str | datetime.date | datetime.time | decimal.Decimal):
        return value
    raise cd.ConversionError(f"column {column!r} holds {value!r:.60}, which JSON cannot. Use Parquet.")
