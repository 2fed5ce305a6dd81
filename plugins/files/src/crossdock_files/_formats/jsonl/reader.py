"""JSON files as one table."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.json

import crossdock as cd
from crossdock_files import _limits
from crossdock_files._arrow import with_fields
from crossdock_files._content import BLOCK_SIZE
from crossdock_files._errors import place, reason
from crossdock_files._files import File
from crossdock_files._formats.csv import readings
from crossdock_files._formats.csv.columns import Column, resolve_doubts
from crossdock_files._formats.jsonl import records, sizes
from crossdock_files._formats.jsonl.objects import Kinds, as_array, as_text, check_kinds, parse_objects
from crossdock_files._formats.jsonl.outline import measure
from crossdock_files._formats.jsonl.types import History, conformed, has_huge_floats
from crossdock_files._tables import Tables, arrow_types, require_columns
from crossdock_files._text import Block

_NO_TYPE = (ValueError, TypeError, OverflowError, NotImplementedError)


class _JsonTables(Tables[tuple[int, Block]]):
    def __init__(
        self,
        files: Sequence[File],
        *,
        columns: Sequence[str] | None = None,
        types: Mapping[str, Any] | None = None,
        dayfirst: bool | None = None,
        dataset: str | None = None,
        encoding: str | None = None,
        block_size: int = BLOCK_SIZE,
    ) -> None:
        super().__init__(files, columns)
        self._dataset, self._encoding, self._block_size = dataset, encoding, block_size
        # A key with a given type is gathered as text, and then read as a column of CSV is.
        conventions = readings.Conventions(".", dayfirst, ())
        self._typed = {
            name: Column(name, readings.of_type(type, conventions), ())
            for name, type in arrow_types(types).items()
        }
        self._wanted = set(self.columns or ())
        self._lock = threading.Lock()
        self._types = History()  # of a row
        self._hints = History() if self.columns or types else self._types  # of a row as Arrow parses it
        self._keys_seen: dict[str, None] = {}
        self._sizes: dict[int, tuple[int, int, int]] = {}  # the rows, cells and bytes of each block
        self._cells = self._bytes = 0

    def pieces(self) -> Iterator[tuple[File, tuple[int, Block]]]:
        return ((block.file, (position, block)) for position, block in enumerate(self._blocks()))

    def _blocks(self) -> Iterator[Block]:
        yield Block(self.files[0], b"\n", 0)  # so that an empty file is a table too
        for file in self.files:
            blocks, index = records.blocks(file, self._block_size, self._encoding, self._dataset)
            self.index = self.index or dict.fromkeys(index)
            yield from blocks

    def convert(self, file: File, piece: tuple[int, Block]) -> tuple[Any, object]:
        (position, block), index = piece, self.index
        try:
            rows = self._parse(position, block)
            with self._lock:
                type = self._types.add(position, rows.type)
            self._count(position, block, rows, type)
            rows = conformed(rows, type)
        except cd.CrossdockError:
            raise
        except _NO_TYPE as error:
            self._explain()
            raise file.error(f"cannot be read as JSON: {reason(error)}.", block.line) from error
        table = pa.Table.from_struct_array(rows) if len(rows) else pa.schema(type).empty_table()

        def locate(row: int) -> str:
            return place(file.name, next(itertools.islice(parse_objects(block), row, None))[0])

        positions = {name: column.position for name, column in self._typed.items()}
        for at, name in enumerate(table.column_names):
            if name in self._typed:
                texts = table[at].cast(pa.string()).combine_chunks()
                values, positions[name] = self._typed[name].convert(texts, locate)
                table = table.set_column(at, name, values)
        return table, (type, index, positions)

    def guess(self) -> object:
        return self._types.widest, self.index, {name: column.position for name, column in self._typed.items()}

    def conclude(self) -> None:
        file, type = self.files[0], self._types.widest
        if not self._keys_seen:
            raise file.error("the file is empty, or its objects have no keys.")
        require_columns(file, self.columns or (), list(self._keys_seen), "columns")
        require_columns(file, self._typed, list(self._keys_seen), "types")
        resolve_doubts(list(self._typed.values()), semicolons=False)
        alone = sum(rows for rows, _, _ in self._sizes.values()) == 1
        if alone and not (self.columns or self._dataset) and ".json." in f"{file.name.lower()}.":
            _refuse_wrapped(file, type)

    def _count(self, position: int, block: Block, rows: Any, type: Any) -> None:
        """Each block may be within the limits while the table, with the keys of all, is not."""
        cells = sizes.count_cells(rows, type)
        with self._lock:
            _, old_cells, old_bytes = self._sizes.get(position, (0, 0, 0))
            self._sizes[position] = len(rows), cells, len(block.data)
            self._cells += cells - old_cells
            self._bytes += len(block.data) - old_bytes
            totals = self._cells, self._bytes
        sizes.check(block.file, sizes.count_keys(type), *totals)

    def _parse(self, position: int, block: Block) -> Any:
        """The rows as one array of structs."""
        if block.data.isspace():
            return pa.array([], pa.struct([]))
        with contextlib.suppress(pa.ArrowException):
            table = self._by_arrow(position, block.data)
            table.validate(full=True)
            self._keys_seen.update(dict.fromkeys(table.column_names))
            if self.columns:
                table = table.select([name for name in table.column_names if name in self._wanted])
            for at, name in enumerate(table.column_names):
                if name in self._typed:
                    table = table.set_column(at, name, _as_texts(table[at], self._typed[name].reading.type))
            if table.num_columns and not any(map(has_huge_floats, table.columns)):
                return table.to_struct_array().combine_chunks()
        # Python's parser keeps every integer exact, and can say what is wrong.
        kinds: Kinds = {}
        rows = list(self._objects(block, kinds))
        keys, cells = measure(" ".join(map(json.dumps, rows)).encode()) or (0, 0)
        sizes.check(block.file, keys, cells, len(block.data) + self._bytes)
        return as_array(rows, kinds)

    def _by_arrow(self, position: int, data: bytes) -> Any:
        """To infer a type, Arrow takes memory and stack without a bound, so the text is measured first.
        That is not needed for a block that has the type of those before it.
        """
        with self._lock:
            hint = self._hints.up_to(position)
        keys = sizes.count_keys(hint)
        if keys and sizes.fits(keys, keys * data.count(b"{"), len(data)):
            with contextlib.suppress(pa.ArrowException):
                return _read(data, pa.schema(hint))
        if (size := measure(data)) is None or not sizes.fits(*size, len(data)):
            raise pa.ArrowInvalid("beyond the limits")
        table = _read(data, None)
        # Arrow takes text for a timestamp if all of a block looks like one, and drops its offset.
        if "timestamp[" in str(table.schema.types):
            table = _read(data, with_fields(table.schema, _without_timestamp))
        if self._hints is not self._types and keys < _limits.COLUMNS:
            with self._lock, contextlib.suppress(*_NO_TYPE):  # a key that is left out need have no one type
                self._hints.add(position, pa.struct(table.schema))
        return table

    def _objects(self, block: Block, kinds: Kinds) -> Iterator[Any]:
        for line, row in parse_objects(block, literals=bool(self._typed)):
            if len(self._keys_seen) < _limits.COLUMNS:
                self._keys_seen.update(dict.fromkeys(row))
            if self.columns:
                row = {key: value for key, value in row.items() if key in self._wanted}
                self._keys_seen.update(dict.fromkeys(row))
            row |= {key: as_text(row[key]) for key in self._typed.keys() & row}
            check_kinds(row, "", kinds, place(block.file.name, line))
            yield row

    def _explain(self) -> None:
        """Raise an error about the first faulty line, which may be at odds with any line before it."""
        kinds: Kinds = {}
        for block in self._blocks():
            for _ in self._objects(block, kinds):
                pass


open_jsonl = _JsonTables


def _as_texts(values: Any, wanted: Any) -> Any:
    """Raises if only Python's parser has the text that the file holds."""
    rounded = pa.types.is_floating(values.type) and not pa.types.is_floating(wanted)
    if rounded or pa.types.is_nested(values.type):
        raise pa.ArrowInvalid("not as it was written")
    return values.cast(pa.string())


def _refuse_wrapped(file: File, type: Any) -> None:
    """The one object of a file may be a row, or hold the rows."""
    if arrays := list(_arrays_of_objects(type)):
        raise file.error(
            f"it is one JSON object, whose rows may be those inside it. Pass dataset={arrays[0]!r} for "
            "those, or name the columns= if the object is the only row."
        )
    if all(pa.types.is_nested(field.type) for field in type):
        raise file.error(
            "it is one JSON object of lists or objects, which may be the rows or the columns. Save the "
            "rows as an array of objects, or name the columns= if the object is the only row."
        )


def _arrays_of_objects(type: Any) -> Iterator[str]:
    for field in type:
        if pa.types.is_struct(field.type):
            yield from (f"{field.name}/{path}" for path in _arrays_of_objects(field.type))
        elif pa.types.is_list(field.type) and pa.types.is_struct(field.type.value_type):
            yield field.name


def _without_timestamp(field: Any) -> Any:
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _read(data: bytes, schema: Any) -> Any:
    if re.match(rb"\s*null", data) or b"\nnull" in data:
        raise pa.ArrowInvalid("null is no object")  # which some releases of Arrow take for a row
    return pyarrow.json.read_json(
        pa.BufferReader(data if data.endswith(b"\n") else data + b"\n"),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 2),
        pyarrow.json.ParseOptions(schema, unexpected_field_behavior="infer" if schema is None else "error"),
    )
