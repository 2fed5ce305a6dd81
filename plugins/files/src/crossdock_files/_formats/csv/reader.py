"""CSV files as one table."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from crossdock_files import _foreign, _limits, _text
from crossdock_files._content import BLOCK_SIZE
from crossdock_files._files import File
from crossdock_files._formats.csv import readings, rows
from crossdock_files._formats.csv.columns import NULL_WORDS, Column, resolve_doubts
from crossdock_files._formats.csv.dialect import with_doubled_quotes
from crossdock_files._formats.csv.layout import Layout, Options, find_layout, too_wide
from crossdock_files._formats.csv.nulls import NullWords
from crossdock_files._formats.csv.splitter import Splitter, joined
from crossdock_files._tables import Tables, arrow_types, joined_columns, require_columns
from crossdock_files._text import Block

_BYTES_PER_COLUMN = 32 << 10  # of a block, so that the fixed cost of a column stays small in wide files
_FIRST_GUESS = 64 << 10  # bytes that are converted first: a block is far slower while its types are unknown


@dataclass(eq=False)
class CsvTables(Tables[Block], Options):
    preferred: str  # the delimiter
    files: Sequence[File]

    def __post_init__(self) -> None:
        Tables.__init__(self, files := self.files, self.columns)
        header, names, null_values = self.header, self.names, self.null_values
        self._limit = _limits.line_bytes(self.block_size)
        for file in files if header is None and names is None and not self.skip_rows else ():
            file.refuse_start(_foreign.json_problem)
        most = _limits.FIELDS if self.columns else _limits.COLUMNS
        self._layouts = layouts = {file: find_layout(file, self.preferred, self, most) for file in files}
        types = arrow_types(self.types)
        found = {file: layout.names if self.columns else _named(layout) for file, layout in layouts.items()}
        if header is False and names is None and not self.columns:
            _require_one_width(found)
        named = joined_columns(found, self.columns)
        widest = max(files, key=lambda file: len(found[file]))
        others = (name for layout in layouts.values() for name in layout.names)
        every = dict.fromkeys([*layouts[widest].names, *others])
        require_columns(files[0], types, list(every), "types")
        if len(self.columns or every) > _limits.COLUMNS:
            raise widest.error(too_wide(len(self.columns or every), _limits.COLUMNS))
        self._optional = set() if self.columns or header is False else set(every) - set(named)
        self._delimiters = {layout.dialect.delimiter for layout in layouts.values()}
        conventions = readings.Conventions(self.decimal, self.dayfirst, self._delimiters)
        guesses = readings.guesses(conventions)
        text = set().union(*(layout.text for layout in layouts.values()))

        def column(name: str) -> Column:
            found = [readings.TEXT] if name in text else guesses
            found = readings.of_type(types[name], conventions) if name in types else found
            return Column(name, found, null_values or ())

        self._columns = list(map(column, self.columns or every))
        chosen = set(self.columns or every)
        self._left_out = map(column, (name for name in every if name not in chosen))
        self.index = layouts[widest].row_names
        self._block_size = self.block_size or min(max(BLOCK_SIZE, _BYTES_PER_COLUMN * len(every)), 32 << 20)
        self._nulls, self._empty_rows = NullWords(stated=null_values is not None), rows.EmptyRows(files)
        if files[0].size > self._block_size > _FIRST_GUESS:
            self.convert(*next(self.pieces(_FIRST_GUESS)))

    def pieces(self, size: int | None = None) -> Iterator[tuple[File, Block]]:
        for file, layout in self._layouts.items():
            blocks = _text.blocks(file, size or self._block_size, self.encoding, limit=self._limit)
            blocks = _text.without_first_lines(blocks, layout.lines_before)
            if self.skip_footer:
                blocks = _text.without_last_lines(blocks, self.skip_footer)
            if self.backslashes:
                blocks = map(with_doubled_quotes, blocks)
            blocks = layout.dialect.whole_records(blocks, self._limit)
            block = None
            for block in rows.refusing_totals(blocks) if self.skip_footer is None else blocks:
                yield file, block
            if block is None:
                yield file, Block(file, b"", layout.lines_before + 1)

    def convert(self, file: File, block: Block) -> tuple[Any, object]:
        shown = self._nulls.shown
        arrays, positions = self._convert(self._columns, block, shown)
        # A column with no name and no values is only a delimiter too many.
        kept = {
            name: array
            for name, array in arrays.items()
            if name not in self._optional or array.type != pa.null()
        }
        return pa.table(kept), (positions, shown)

    def guess(self) -> object:
        return [column.position for column in self._columns], self._nulls.shown

    def conclude(self) -> None:
        self._empty_rows.refuse_above_data()
        resolve_doubts(self._columns, ";" in self._delimiters)
        for column in self._columns:
            column.conclude()
        # A column has the same nulls whichever others are read with it.
        if self._nulls.unexplained and (others := list(itertools.islice(self._left_out, _limits.COLUMNS))):
            for _, block in self.pieces():
                self._convert(others, block, frozenset())
        self._nulls.refuse_doubts(self._columns)

    def _convert(
        self, columns: Sequence[Column], whole: Block, shown: frozenset[str]
    ) -> tuple[dict[str, Any], list[int]]:
        layout, names = self._layouts[whole.file], [column.name for column in columns]
        dialect, width = layout.dialect, len(layout.names)
        block = dialect.without_padding(whole) if dialect.spaced else whole
        block = dialect.with_single_backslashes(block) if self.backslashes else block
        direct = {column.name: found for column in columns if (found := column.direct())}
        splitter = Splitter(self, layout, names)
        types = {name: type for name, (_, type) in direct.items()}
        if not direct or (cells := splitter.with_numbers(block, types)) is None:
            direct = {}
            cells, block = splitter.as_text(block, self._empty_rows)
        if cells.num_rows:
            self._empty_rows.note(block.file, block.line, empty=False)
        if self.quoting is None:
            rows.refuse_swallowed(dialect, width, block, cells.num_rows)
        locate = functools.partial(splitter.locate, block)
        has_quotes = dialect.quoting and b'"' in block.data
        has_quoted = functools.cache(lambda word: has_quotes and f'"{word}"'.encode() in block.data)
        without_bare = functools.cache(lambda: splitter.parse(block, {}, bare_nulls=NULL_WORDS))

        def bare(name: str, words: list[str]) -> Any:
            return joined(without_bare()[name]).is_null() if any(map(has_quoted, words)) else None

        arrays, positions = {}, []
        for column, raw in zip(columns, map(joined, cells.columns), strict=True):
            name = column.name
            values, position = (raw, direct[name][0]) if name in direct else column.convert(raw, locate)
            is_bare = functools.partial(bare, name)
            if readings.keeps_text(values.type):
                text = self._nulls.masked(
                    column, raw, is_bare, locate, shown=shown, quoted=name in layout.quoted
                )
                values = values if text is raw else column.convert(text, locate)[0]
            elif values.null_count > raw.null_count:
                self._nulls.note(column, raw, values.is_null(), is_bare)
            arrays[name] = values
            positions.append(position)
        unseen = {each.name: each for each in columns if each.name in layout.unseen and each.has_values}
        for name in splitter.with_quoted_values(block, list(unseen)) if unseen and has_quotes else ():
            unseen[name].keep_text()  # so this block is read again
        if layout.header is not None and direct.keys() <= layout.unnamed:  # a name is no number
            rows.refuse_second_header(dialect, layout.header, whole)
        return arrays, positions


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
