"""JSON Lines files as one table."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.json

import crossdock as cd
from crossdock_files import _text
from crossdock_files._content import BLOCK_SIZE
from crossdock_files._errors import place, reason
from crossdock_files._files import File
from crossdock_files._formats.jsonl.objects import as_array, check_kinds, parse_object
from crossdock_files._formats.jsonl.types import conformed, has_huge_floats, unified, with_text
from crossdock_files._tables import Tables, require_columns
from crossdock_files._text import Block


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
        # The types of the blocks that brought something new.
        self._first_seen: dict[tuple[int, int], Any] = {}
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
            rows = conformed(rows, type)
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
        if unified([*earlier, type]) != unified(earlier):
            seen = {**self._first_seen, position: unified([*earlier, type])}
            self._type = unified([seen[at] for at in sorted(seen)])
            self._first_seen = seen

    def _parse(self, block: Block) -> Any:
        """The rows as one array of structs."""
        if not block.data.strip():
            return pa.array([], pa.struct([]))
        try:
            table = _read(block.data, None)
            # Arrow takes text for a timestamp if all of a block looks like one, and drops its offset.
            if "timestamp[" in str(table.schema.types):
                table = _read(block.data, pa.schema(with_text(pa.struct(table.schema))))
            table.validate(full=True)
            self._keys_seen.update(dict.fromkeys(table.column_names))
            if self.columns:
                table = table.select([name for name in table.column_names if name in self.columns])
            if table.num_columns and not any(map(has_huge_floats, table.columns)):
                return table.to_struct_array().combine_chunks()
        except pa.ArrowException:
            pass
        # Python's parser takes the NaN that Python writes, and keeps every integer exact.
        kinds: dict[str, tuple[str, str]] = {}
        return as_array(list(self._objects(block, kinds)), kinds)

    def _objects(self, block: Block, kinds: dict[str, tuple[str, str]]) -> Iterator[Any]:
        for line, text in enumerate(block.data.splitlines(), block.line):
            if text.strip():
                row = parse_object(block.file, line, text)
                self._keys_seen.update(dict.fromkeys(row))
                if self.columns:
                    row = {key: value for key, value in row.items() if key in self.columns}
                check_kinds(row, "", kinds, place(block.file.name, line))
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
