"""A block of a CSV file as columns of fields, which Arrow splits."""

from __future__ import annotations

import codecs
import contextlib
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from crossdock_files._errors import place
from crossdock_files._formats.csv import numbers, rows
from crossdock_files._formats.csv.layout import Layout, Options
from crossdock_files._text import Block, count_lines

_QUOTED_VALUE = re.compile(f'"{numbers.PLAIN}"'.encode())


class Splitter(NamedTuple):
    given: Options
    layout: Layout
    names: list[str]  # of the columns that are wanted

    def with_numbers(self, block: Block, types: Mapping[str, Any]) -> Any:
        """The fields, with these columns as numbers already; or None, if their text must be looked at."""
        if numbers.may_have_codes(block.data, self.layout.dialect.delimiter):
            return None
        if self.given.null_values and b" " in block.data:  # Arrow would not know a padded -999 for null
            return None
        try:
            cells = self.parse(block, types)
        except pa.ArrowInvalid:
            return None
        floats = (joined(column) for column in cells.columns if column.type == pa.float64())
        sound = all(map(numbers.are_small, floats)) and not self._may_have_empty_rows(cells, block)
        return cells if sound else None

    def as_text(self, block: Block, empty_rows: rows.EmptyRows) -> tuple[Any, Block]:
        """The fields, and the block whose records are their rows."""
        with contextlib.suppress(pa.ArrowInvalid):
            if not self._may_have_empty_rows(texts := self.parse(block, {}), block):
                return texts, block
        dialect, width = self.layout.dialect, len(self.layout.names)
        if (
            self.given.keep_empty_rows is None
            and (offset := dialect.first_empty_row(block, width)) is not None
        ):
            empty_rows.note(block.file, block.line_at(offset), empty=True)
        nulls = dialect.delimiter.encode() * (width - 1)
        block = dialect.with_empty_rows(block, nulls if self.given.keep_empty_rows else b"")
        if end := len(block.data.rstrip()):
            empty_rows.note(block.file, block.line_at(end), empty=False)
        if self.given.pad_rows:
            block = dialect.with_fields(block, width)
        with block.file.reading("CSV"):
            try:
                return self.parse(block, {}), block
            except pa.ArrowInvalid:
                rows.refuse_ragged(dialect, width, block)
                raise

    def parse(self, block: Block, types: Mapping[str, Any], bare_nulls: Sequence[str] = ()) -> Any:
        """With `bare_nulls`, a field is null only if it is one of those words and has no quotes."""
        dialect = self.layout.dialect
        # Arrow would drop a byte order mark at the start of every block.
        data = codecs.BOM_UTF8 + block.data if block.data.startswith(codecs.BOM_UTF8) else block.data or b"\n"
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=self.layout.names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quoting and '"',
                ignore_empty_lines=not self._blank_is_null(block),
            ),
            csv.ConvertOptions(
                column_types={name: types.get(name, pa.string()) for name in self.names},
                include_columns=self.names,
                include_missing_columns=True,
                null_values=bare_nulls or ["", *(self.given.null_values or ())],
                strings_can_be_null=True,
                quoted_strings_can_be_null=not bare_nulls,
                check_utf8=False,
            ),
        )

    def with_quoted_values(self, block: Block, names: list[str]) -> list[str]:
        """Those of these columns that have a number or a truth value in quotes."""
        data, count = _QUOTED_VALUE.subn(b'"\x01"', block.data)
        if not count:
            return []
        cells = self._replace(names=names).parse(block._replace(data=data), {})
        return [name for name in names if pc.index(cells[name], "\x01").as_py() >= 0]

    def locate(self, block: Block, row: int) -> str:
        records = self.layout.dialect.records(block)
        offsets = (offset for offset, record in records if record or self._blank_is_null(block))
        return place(block.file.name, block.line_at(next(itertools.islice(offsets, row, None), 0)))

    def _blank_is_null(self, block: Block) -> bool:
        return bool(self.given.keep_empty_rows and block.data) and len(self.layout.names) == 1

    def _may_have_empty_rows(self, cells: Any, block: Block) -> bool:
        if len(self.layout.names) == 1 and cells.num_rows < count_lines(block.data):
            return True
        empty = None
        for column in sorted(cells.columns, key=lambda column: column.type == pa.string()):
            is_text = column.type == pa.string()
            if not column.null_count and not is_text:
                return False
            blank = pc.fill_null(pc.ascii_is_space(column), True) if is_text else column.is_null()
            empty = blank if empty is None else pc.and_(empty, blank)
            if not pc.any(empty).as_py():
                return False
        return True


def joined(chunked: Any) -> Any:
    """Without the copy that Arrow makes of a single chunk."""
    return chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()
