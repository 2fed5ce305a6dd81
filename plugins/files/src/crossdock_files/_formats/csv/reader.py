"""CSV files as one table."""

from __future__ import annotations

import codecs
import contextlib
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from crossdock_files import _foreign, _limits, _text
from crossdock_files._content import BLOCK_SIZE
from crossdock_files._errors import log, place, shown
from crossdock_files._files import File
from crossdock_files._formats.csv import numbers, readings
from crossdock_files._formats.csv.columns import Column, resolve_doubts
from crossdock_files._formats.csv.layout import Layout, find_layout, too_wide
from crossdock_files._tables import Tables, arrow_types, joined_columns, require_columns
from crossdock_files._text import Block

_BYTES_PER_COLUMN = 32 << 10  # of a block, so that the fixed cost of a column stays small in wide files
_FIRST_GUESS = 64 << 10  # bytes that are converted first: a block is far slower while its types are unknown
_TOTAL = re.compile(rb'[\s",;|]*(grand )?(totals?|totaal|totale|sum|summe|gesamt):?"?[,;\t|]', re.IGNORECASE)


class CsvTables(Tables[Block]):
    def __init__(
        self,
        preferred: str,
        files: Sequence[File],
        *,
        columns: Sequence[str] | None = None,
        types: Mapping[str, Any] | None = None,
        delimiter: str | None = None,
        quoting: bool = True,
        encoding: str | None = None,
        header: bool | None = None,
        names: Sequence[str] | None = None,
        skip_rows: int | None = None,
        skip_footer: int | None = None,
        pad_rows: bool = False,
        null_values: Sequence[str] = (),
        decimal: str | None = None,
        dayfirst: bool | None = None,
        block_size: int | None = None,
    ) -> None:
        super().__init__(files, columns)
        self._encoding, self._skip_footer, self._null_values = encoding, skip_footer, list(null_values)
        self._pad_rows, self._limit = pad_rows, _limits.line_bytes(block_size)
        for file in files if header is None and names is None and not skip_rows else ():
            _foreign.refuse_json(file)
        self._layouts = layouts = {
            file: find_layout(
                file,
                preferred=preferred,
                delimiter=delimiter,
                quoting=quoting,
                encoding=encoding,
                header=header,
                names=names,
                skip_rows=skip_rows,
                pad_rows=pad_rows,
                mentioned={*(columns or ()), *(types or ())},
                longest_line=self._limit,
                most_fields=_limits.FIELDS if self.columns else _limits.COLUMNS,
            )
            for file in files
        }
        given = arrow_types(types)
        found = {file: layout.names if self.columns else _named(layout) for file, layout in layouts.items()}
        if header is False and names is None and not self.columns:
            _require_one_width(found)
        named = joined_columns(found, self.columns)
        widest = max(files, key=lambda file: len(found[file]))
        others = (name for layout in layouts.values() for name in layout.names)
        every = dict.fromkeys([*layouts[widest].names, *others])
        require_columns(files[0], given, list(every), "types")
        if len(self.columns or every) > _limits.COLUMNS:
            raise widest.error(too_wide(len(self.columns or every), _limits.COLUMNS))
        self._optional = set() if self.columns or header is False else set(every) - set(named)
        self._delimiters = {layout.dialect.delimiter for layout in layouts.values()}
        conventions = readings.Conventions(decimal, dayfirst, "," in self._delimiters)
        guesses = readings.guesses(conventions)
        self._columns = [
            Column(
                name, readings.of_type(given[name], conventions) if name in given else guesses, null_values
            )
            for name in self.columns or every
        ]
        self._block_size = block_size or min(max(BLOCK_SIZE, _BYTES_PER_COLUMN * len(every)), 32 << 20)
        self._remarks: dict[tuple[File, str], str] = {}  # each is said once
        # Some lines of each file that have data, and some that were dropped as rows of empty fields.
        self._filled: dict[File, set[int]] = {file: set() for file in files}
        self._dropped: dict[File, set[int]] = {file: set() for file in files}
        if files[0].size > self._block_size > _FIRST_GUESS:
            self.convert(*next(self.pieces(_FIRST_GUESS)))

    def pieces(self, size: int | None = None) -> Iterator[tuple[File, Block]]:
        for file, layout in self._layouts.items():
            blocks = _text.blocks(file, size or self._block_size, self._encoding, limit=self._limit)
            blocks = _text.without_first_lines(blocks, layout.lines_before)
            if self._skip_footer:
                blocks = _text.without_last_lines(blocks, self._skip_footer)
            block = None
            for block in layout.dialect.whole_records(blocks, self._limit):
                yield file, block
            if block is None:
                yield file, Block(file, b"\n", layout.lines_before + 1)
            elif self._skip_footer is None:
                self._look_for_totals(block)

    def convert(self, file: File, block: Block) -> tuple[Any, object]:
        layout = self._layouts[file]
        if layout.dialect.spaced:
            block = layout.dialect.without_padding(block)
        direct = {column.name: found for column in self._columns if (found := column.direct())}
        cells = self._parse_directly(layout, block, direct) if direct else None
        if cells is None:
            direct = {}
            cells, block = self._split(layout, block)

        if cells.num_rows:
            self._filled[file].add(block.line)

        def locate(row: int) -> str:
            offsets = (offset for offset, record in layout.dialect.records(block) if record)
            return place(file.name, block.line_at(next(itertools.islice(offsets, row, None), 0)))

        arrays, guess = {}, []
        for column, raw in zip(self._columns, map(_joined, cells.columns), strict=True):
            done = direct.get(column.name)
            values, position = (raw, done[0]) if done else column.convert(raw, locate)
            guess.append(position)
            if column.name not in self._optional or values.type != pa.null():  # no name and no values
                arrays[column.name] = values
        return pa.table(arrays), guess

    def guess(self) -> object:
        return [column.position for column in self._columns]

    def conclude(self) -> None:
        resolve_doubts(self._columns, ";" in self._delimiters)
        for column in self._columns:
            column.conclude()
        for file, lines in self._dropped.items():
            if lines and min(lines) < max(self._filled[file], default=0):
                self._remarks.setdefault(
                    (file, "empty"),
                    f"{place(file.name, min(lines))}: a row of empty fields is dropped, as any others are, "
                    'so later rows move up. To keep it as nulls, write "" in one of its fields.',
                )
        for key, remark in self._remarks.items():
            if remark:
                log.warning(remark)
            self._remarks[key] = ""

    def _parse_directly(self, layout: Layout, block: Block, direct: Mapping[str, tuple[int, Any]]) -> Any:
        """The fields, with these columns as numbers already; or None, if their text must be looked at."""
        if numbers.may_have_codes(block.data, layout.dialect.delimiter):
            return None
        if self._null_values and b" " in block.data:  # Arrow would not know a padded -999 for null
            return None
        try:
            cells = self._parse(layout, block, {name: type for name, (_, type) in direct.items()})
        except pa.ArrowInvalid:
            return None
        floats = (_joined(column) for column in cells.columns if column.type == pa.float64())
        sound = all(map(numbers.are_small, floats)) and not _may_have_empty_rows(cells)
        return cells if sound else None

    def _split(self, layout: Layout, block: Block) -> tuple[Any, Block]:
        """The fields as text, and the block whose lines that are not empty are their rows."""
        with contextlib.suppress(pa.ArrowInvalid):
            if not _may_have_empty_rows(texts := self._parse(layout, block, {})):
                return texts, block
        if (offset := layout.dialect.first_empty_row(block)) is not None:
            self._dropped[block.file].add(block.line_at(offset))
        block = layout.dialect.without_empty_rows(block)
        if end := len(block.data.rstrip()):
            self._filled[block.file].add(block.line_at(end))
        if self._pad_rows:
            block = layout.dialect.with_fields(block, len(layout.names))
        with block.file.reading("CSV"):
            try:
                return self._parse(layout, block, {}), block
            except pa.ArrowInvalid:
                _refuse_ragged(layout, block)
                raise

    def _parse(self, layout: Layout, block: Block, types: Mapping[str, Any]) -> Any:
        names, dialect = [column.name for column in self._columns], layout.dialect
        # Arrow would drop a byte order mark at the start of every block.
        data = b"\n" + block.data if block.data.startswith(codecs.BOM_UTF8) else block.data
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=layout.names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=dialect.delimiter, quote_char=dialect.quoting and '"'),
            csv.ConvertOptions(
                column_types={name: types.get(name, pa.string()) for name in names},
                include_columns=names,
                include_missing_columns=True,
                null_values=["", *self._null_values],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    def _look_for_totals(self, block: Block) -> None:
        start = block.data.rfind(b"\n", 0, len(block.data.rstrip())) + 1
        if _TOTAL.match(block.data, start):
            self._remarks.setdefault(
                (block.file, "totals"),
                f"{place(block.file.name, block.line_at(start))}: {shown(block.data[start:].strip())} looks "
                "like totals, and is read as data. Pass skip_footer=1 to drop it, or skip_footer=0.",
            )


open_csv = functools.partial(CsvTables, ",")
open_tsv = functools.partial(CsvTables, "\t")


def _named(layout: Layout) -> list[str]:
    """A file with no header is known by its number of columns."""
    return [name for name in layout.names if name not in layout.unnamed] or layout.names


def _require_one_width(found: Mapping[File, Sequence[str]]) -> None:
    """With no names, nothing tells which column a narrower file lacks."""
    first = next(iter(found))
    for file, names in found.items():
        if len(names) != len(found[first]):
            raise file.error(f"it has {len(names)} columns, but {first.name!r} has {len(found[first])}.")


def _joined(chunked: Any) -> Any:
    if chunked.num_chunks == 1:
        return chunked.chunk(0)
    return pa.concat_arrays([pa.array([], chunked.type), *chunked.chunks])


def _may_have_empty_rows(cells: Any) -> bool:
    def blank(column: Any) -> Any:
        return (
            pc.fill_null(pc.ascii_is_space(column), True) if column.type == pa.string() else column.is_null()
        )

    rows = None
    for column in sorted(cells.columns, key=lambda column: column.type == pa.string()):
        if not column.null_count and column.type != pa.string():
            return False
        rows = blank(column) if rows is None else pc.and_(rows, blank(column))
        if not pc.any(rows).as_py():
            return False
    return True


def _refuse_ragged(layout: Layout, block: Block) -> None:
    for offset, record in layout.dialect.records(block):
        if record and (count := layout.dialect.count_fields(record)) != len(layout.names):
            short = "pad_rows=True to fill short rows with nulls, " * (count < len(layout.names))
            raise block.error(
                f"{shown(record)} has {count} field{'s' * (count != 1)}, but the table has "
                f"{len(layout.names)} (split at {layout.dialect.delimiter!r}). Mend the line, or see "
                f"{short}delimiter=, skip_rows= for lines above the header, and skip_footer= for those "
                "below the data.",
                offset,
            )
