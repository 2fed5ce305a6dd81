"""What the top of a CSV file tells: its delimiter, its header, and where its data begins."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from crossdock_files import _limits, _text
from crossdock_files._errors import shown
from crossdock_files._files import File
from crossdock_files._formats.csv.columns import NULL_WORDS
from crossdock_files._formats.csv.dialect import Dialect, with_doubled_quotes
from crossdock_files._formats.csv.header import (
    Row,
    agreement,
    count_titles,
    is_value,
    lacks_first_name,
    refuse_data,
    trails_a_delimiter,
    without_numpys_mark,
)
from crossdock_files._formats.csv.numbers import PLAIN_VALUE
from crossdock_files._formats.csv.rows import refuse_swallowed
from crossdock_files._text import Block

_DELIMITERS = "\t;,|"  # of those that fit equally well, the first is least likely to be part of a value
_SAMPLE_LINES = 100


@dataclass(eq=False, kw_only=True)
class Options:
    columns: Sequence[str] | None = None
    types: Mapping[str, Any] | None = None
    delimiter: str | None = None
    quoting: bool | None = None
    backslashes: bool = False
    encoding: str | None = None
    header: bool | None = None
    names: Sequence[str] | None = None
    row_names: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    pad_rows: bool = False
    keep_empty_rows: bool | None = None
    null_values: Sequence[str] | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    block_size: int | None = None


class Layout(NamedTuple):
    dialect: Dialect
    names: list[str]
    unnamed: set[str]  # the names that were made up for empty header cells
    lines_before: int  # the data
    header: bytes | None  # unless the user has said that there is one, or none
    row_names: dict[str, str | None]  # the index, as `with_index` takes it
    quoted: set[str]  # the columns that have every value in quotes, needed or not
    text: set[str]  # those of them whose quotes tell digits from numbers
    unseen: set[str]  # the columns whose quotes would tell that too, but that are empty so far


def find_layout(file: File, preferred: str, given: Options, most_fields: int) -> Layout:
    delimiter, header, names, row_names = given.delimiter, given.header, given.names, given.row_names
    skip_rows, pad_rows, longest_line = given.skip_rows, given.pad_rows, _limits.line_bytes(given.block_size)
    sample = _sample(file, given.encoding, skip_rows or 0, longest_line)
    sample = with_doubled_quotes(sample) if given.backslashes else sample
    wary, quoting = given.quoting is None, given.quoting is not False
    if hint := re.match(rb'"?sep=([^"\r\n\x80-\xff])"?[,;\t]*(\r\n?|\n)', sample.data):  # as Excel reads it
        delimiter, sample = delimiter or hint[1].decode(), sample.after(hint.end())
    if not sample.data.strip():
        raise file.error("the file is empty." if not skip_rows else "skip_rows= leaves nothing of the file.")
    guessed = delimiter is None
    if delimiter is None:
        delimiter = _guess_delimiter(sample, preferred, quoting)
    _refuse_wide(sample, _tentative(delimiter, quoting), most_fields)
    rows = _rows(sample, delimiter, quoting)
    if not rows:
        raise file.error("the file has only empty rows.")
    if guessed and len(rows[0].cells) == 1 and agreement(rows[1:]) < 0.5:
        delimiter = preferred  # one column, of text that has such characters here and there
        rows = _rows(sample, delimiter, quoting)
    if header is None and names is not None:
        header = False
    if header is None and skip_rows is None:
        rows = without_numpys_mark(rows, delimiter, {*(given.columns or ()), *(given.types or ())})
    widest = max(len(row.cells) for row in rows)
    above_short_rows = pad_rows and rows[0].filled == widest > min(len(row.cells) for row in rows)
    known = skip_rows is not None or header is False or above_short_rows
    titles = 0 if known else count_titles(file, rows, stated=header is True)
    first, data = rows[titles], rows[titles + 1 :]
    if guessed and _has_columns_of_spaces(first, data):
        raise file.error(
            f"{shown(first.text)} may name one column or several. Pass delimiter=' ' if spaces separate "
            "columns, or else delimiter=','.",
            first.line,
        )
    for row in [*(title for title in rows[:titles] if title.last_line > title.line), first]:
        record = Block(file, row.text + b"\n", row.line)  # a stray quote in it would hide rows
        list(_tentative(delimiter, quoting).whole_records([record], longest_line))
        if wary:
            refuse_swallowed(_tentative(delimiter, quoting), len(row.cells), record, 1)
    if header is None:
        refuse_data(file, first, data)
    width = max(widest, len(names or ())) if pad_rows else len(first.cells)
    cells = [""] * width if header is False else first.cells
    if header is not False:
        if row_names is None and names is None:
            row_names = lacks_first_name(file, first, data) or None
        if data and all(len(row.cells) == len(cells) + 1 for row in data):
            if row_names:
                cells = ["", *cells]
            elif row_names is False or len(names or ()) > len(cells) or trails_a_delimiter(first, data):
                cells = [*cells, ""]
    if names is not None:
        if len(names) > len(cells) or any((first.cells if header is False else cells)[len(names) :]):
            raise file.error(f"names= has {len(names)} names for {len(cells)} columns.", first.line)
        cells = [*names, *[""] * (len(cells) - len(names))]
    spaced = delimiter != " " and _is_spaced(rows[titles:], delimiter)
    unique = distinct(cells)
    unnamed = {name for name, cell in zip(unique, cells, strict=True) if not cell}
    # pandas and R leave the header empty above an index.
    nameless = len(list(itertools.takewhile(unnamed.__contains__, unique))) * (header is not False)
    levels = unique[: nameless if row_names is None else row_names]
    index = {name: None if name in unnamed else name for name in levels}
    quoted, text, unseen = _quoted_columns(unique, first, rows if header is False else data, delimiter)
    before = sample.line - 1 if header is False else first.last_line
    repeatable = first.text if header is None and first.filled > 1 else None
    return Layout(
        Dialect(delimiter, quoting, spaced),
        unique,
        unnamed,
        before,
        repeatable,
        index,
        quoted,
        text - unnamed,
        unseen - unnamed,
    )


def too_wide(count: int, limit: int) -> str:
    remedy = " Choose some with columns=, or keep the matrix as npy, HDF5 or Parquet." * (
        limit < _limits.FIELDS
    )
    return f"it has {count:,} columns, and the limit is {limit:,}.{remedy}"


def _tentative(delimiter: str, quoting: bool) -> Dialect:
    """Until the first rows have shown whether spaces follow the delimiters, they may."""
    return Dialect(delimiter, quoting, spaced=delimiter != " ")


def _refuse_wide(sample: Block, dialect: Dialect, limit: int) -> None:
    if sample.data.count(dialect.delimiter.encode()) >= limit:
        for offset, record in itertools.islice(dialect.records(sample), _SAMPLE_LINES):
            if (count := dialect.count_fields(record)) > limit:
                raise sample.error(too_wide(count, limit), offset)


def _sample(file: File, encoding: str | None, skipped: int, longest_line: int) -> Block:
    taken: list[Block] = []
    for block in _text.without_first_lines(
        _text.blocks(file, 1 << 15, encoding, limit=longest_line), skipped
    ):
        taken.append(block)
        if block.line > taken[0].line + 10:
            break
    return Block(file, b"".join(block.data for block in taken), skipped + 1)


def _rows(sample: Block, delimiter: str, quoting: bool) -> list[Row]:
    """The first rows that are not empty."""
    dialect = _tentative(delimiter, quoting)
    rows: list[Row] = []
    line, gap = sample.line, False
    for _, text in dialect.records(sample):
        fields = [field.strip() for field in dialect.fields(text)]
        cells = [_unquoted(field) if quoting else field for field in fields]
        last_line = line + len((text + b".").splitlines()) - 1
        if any(fields):
            quotes = [quoting and field.startswith('"') for field in fields]
            rows.append(Row(line, last_line, text, cells, quotes, gap))
        line, gap = last_line + 1, not any(fields)
        if len(rows) == _SAMPLE_LINES:
            break
    return rows


def _unquoted(field: str) -> str:
    return field[1:-1].replace('""', '"').strip() if field[:1] == field[-1:] == '"' else field


def _guess_delimiter(sample: Block, preferred: str, quoting: bool) -> str:
    present = [delimiter for delimiter in _DELIMITERS if delimiter.encode() in sample.data]
    if preferred == "\t" and preferred in present:
        return preferred
    if len(present) < 2:
        return present[0] if present else preferred
    scores = {delimiter: agreement(_rows(sample, delimiter, quoting)) for delimiter in present}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else preferred


def _is_spaced(rows: Sequence[Row], delimiter: str) -> bool:
    """Whether a space follows every delimiter of the first row, and most of the others."""
    dialect = Dialect(delimiter, quoting=True, spaced=True)
    spaces = [[field[0] == " " for field in dialect.fields(row.text)[1:] if field] for row in rows[:10]]
    below = list(itertools.chain(*spaces[1:]))
    return bool(spaces[0]) and all(spaces[0]) and 2 * sum(below) >= len(below)


def _has_columns_of_spaces(first: Row, data: Sequence[Row]) -> bool:
    if len(first.cells) > 1 or len(data) < 2 or (count := len(first.text.split())) < 2:
        return False
    if re.fullmatch(r"[\d/.-]+ \d+:\d.*", data[0].cells[0]):  # a date with its time
        return False
    rows = [row.text.decode().split() for row in data]
    by_r = first.text.count(b'" "') == count - 1
    return by_r or all(len(words) == count and any(map(is_value, words)) for words in rows)


def _quoted_columns(
    names: list[str], first: Row, data: Sequence[Row], delimiter: str
) -> tuple[set[str], set[str], set[str]]:
    """`quoted`, `text` and `unseen` of a Layout. Quotes mark text unless the file has them around all."""
    values: dict[str, set[str]] = collections.defaultdict(set)
    bare, unseen, words = set(), set(names), {*NULL_WORDS}
    for row in data:
        for name, cell, quotes in zip(names, row.cells, row.quotes, strict=False):
            if cell:
                unseen.discard(name)
            if cell and cell not in words:
                values[name].add(cell)
                bare.update([name] * (not quotes))
    needless = re.compile(rf'[^",\r\n{re.escape(delimiter)}]+')
    quoted = {
        name for name, cells in values.items() if name not in bare and any(map(needless.fullmatch, cells))
    }
    digits = {name for name in quoted if any(re.match(PLAIN_VALUE, cell) for cell in values[name])}
    chosen = bare or (digits == quoted and not any(first.quotes))
    return (quoted, digits, unseen) if chosen else (quoted, set(), set())


def distinct(cells: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    given = set(cells)
    numbers: dict[str, Iterator[int]] = collections.defaultdict(lambda: itertools.count(2))
    for at, cell in enumerate(cells):
        stem = cell or f"column_{at + 1}"
        choices = itertools.chain([stem], (f"{stem}_{number}" for number in numbers[stem]))
        free = next(name for name in choices if name not in names and (name == cell or name not in given))
        names[free] = None
    return list(names)
