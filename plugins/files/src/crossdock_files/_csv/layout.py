"""What the top of a CSV file tells: its delimiter, its header, and where its data begins."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from crossdock_files import _text
from crossdock_files._csv.dialect import Dialect
from crossdock_files._errors import log, place, shown
from crossdock_files._files import File
from crossdock_files._text import Block

_DELIMITERS = "\t;,|"  # of those that fit equally well, the first is least likely to be part of a value
_SAMPLE_LINES = 100
_VALUE = re.compile(r"[-+\u2212]?[.,]?\d[\d.,:/T \xa0\u202f-]*([eE][-+]?\d+)?Z?|true|false", re.IGNORECASE)
_NO_WORDS = {"na", "n/a", "nan", "null", "none", "inf", "-inf", "?", "-"}
_YEAR = re.compile(r"(19|20)\d\d")


class Layout(NamedTuple):
    dialect: Dialect
    names: list[str]
    unnamed: set[str]  # the names that were made up for empty header cells
    lines_before: int  # the data


class _Row(NamedTuple):
    line: int
    last_line: int
    text: bytes
    cells: list[str]
    quoted: bool  # every cell is
    after_gap: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(
    file: File,
    *,
    preferred: str,
    delimiter: str | None,
    quoting: bool,
    encoding: str | None,
    header: bool | None,
    names: Sequence[str] | None,
    skip_rows: int | None,
) -> Layout:
    sample = _sample(file, encoding, skip_rows or 0)
    if hint := re.match(rb'"?sep=([^"\r\n\x80-\xff])"?[,;\t]*(\r\n?|\n)', sample.data):  # as Excel reads it
        delimiter, sample = delimiter or hint[1].decode(), sample.after(hint.end())
    if not sample.data.strip():
        raise file.error("the file is empty." if not skip_rows else "skip_rows= leaves nothing of the file.")
    guessed = delimiter is None
    if delimiter is None:
        delimiter = _guess_delimiter(sample, preferred, quoting)
    rows = _rows(sample, delimiter, quoting)
    if not rows:
        raise file.error("the file has only empty rows.")
    if guessed and len(rows[0].cells) == 1 and _agreement(rows[1:]) < 0.5:
        delimiter = preferred  # one column, of text that has such characters here and there
        rows = _rows(sample, delimiter, quoting)
    if header is None and names is not None:
        header = False
    titles = _count_titles(file, rows) if skip_rows is None and header is not False else 0
    first, data = rows[titles], rows[titles + 1 :]
    for row in [*(title for title in rows[:titles] if title.last_line > title.line), first]:
        dialect = Dialect(delimiter, quoting, spaced=delimiter != " ")
        list(
            dialect.whole_records([Block(file, row.text + b"\n", row.line)])
        )  # a stray quote would hide rows
    if header is None and _is_data(first, data):
        raise file.error(
            f"{shown(first.text)} looks like data, not like column names. Pass header=False (with names=, "
            "if you like), or header=True.",
            first.line,
        )
    if guessed and _has_columns_of_spaces(first, data):
        where = place(file.name, first.line)
        log.warning("%s: the file is read as one column. If spaces separate more, pass delimiter=' '.", where)
    cells = [""] * len(first.cells) if header is False else first.cells
    if header is not False and _trails_a_delimiter(first, data):
        cells = [*cells, ""]
    if names is not None:
        if len(names) > len(cells) or any(first.cells[len(names) :]):
            raise file.error(f"names= has {len(names)} names for {len(cells)} columns.", first.line)
        cells = [*names, *[""] * (len(cells) - len(names))]
    spaced = delimiter != " " and _is_spaced(rows[titles:], delimiter)
    distinct = _distinct(cells)
    unnamed = {name for name, cell in zip(distinct, cells, strict=True) if not cell}
    before = first.line - 1 if header is False else first.last_line
    return Layout(Dialect(delimiter, quoting, spaced), distinct, unnamed, before)


def _sample(file: File, encoding: str | None, skipped: int) -> Block:
    taken: list[Block] = []
    for block in _text.without_first_lines(_text.blocks(file, 1 << 15, encoding), skipped):
        taken.append(block)
        if block.line > taken[0].line + 10:
            break
    return Block(file, b"".join(block.data for block in taken), skipped + 1)


def _rows(sample: Block, delimiter: str, quoting: bool) -> list[_Row]:
    """The first rows that are not empty."""
    dialect = Dialect(delimiter, quoting, spaced=delimiter != " ")
    rows: list[_Row] = []
    line, gap = sample.line, False
    for _, text in dialect.records(sample):
        fields = [field.strip() for field in dialect.fields(text)]
        cells = [_unquoted(field) if quoting else field for field in fields]
        last_line = line + len((text + b".").splitlines()) - 1
        if any(fields):
            quoted = all(field.startswith('"') for field in fields)
            rows.append(_Row(line, last_line, text, cells, quoted, gap))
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
    scores = {delimiter: _agreement(_rows(sample, delimiter, quoting)) for delimiter in present}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else preferred


def _usual_width(rows: Sequence[_Row]) -> int:
    cells: collections.Counter[int] = collections.Counter()
    for row in rows:
        cells[len(row.cells)] += len(row.cells)
    return cells.most_common(1)[0][0] if rows else 1


def _agreement(rows: Sequence[_Row]) -> float:
    """The share of rows that have the usual number of fields, if that is more than one."""
    width = _usual_width(rows)
    return sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0


def _value_columns(rows: Sequence[_Row], width: int) -> list[int]:
    """The columns that mostly hold numbers, dates or truth values."""
    whole = [row.cells for row in rows[:12] if len(row.cells) >= width]
    columns = [[cells[at] for cells in whole if cells[at]] for at in range(width)]
    return [at for at, cells in enumerate(columns) if 2 * sum(map(_is_value, cells)) > len(cells)]


def _is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def _names_values(row: _Row, below: Sequence[_Row]) -> bool:
    """Whether a row is surely a header: it has words above columns of values."""
    cells = [row.cells[at] for at in _value_columns(below, len(row.cells))]
    words = [cell for cell in cells if cell and not _is_value(cell) and cell.lower() not in _NO_WORDS]
    return bool(words) and (2 * len(words) > len(cells) or not any(map(_is_value, cells)) or _counts(cells))


def _counts(cells: Sequence[str]) -> bool:
    """Whether the numbers among these cells count up, as in the header label,0,1,2."""
    numbers = [int(cell) for cell in cells if re.fullmatch(r"[0-9]{1,9}", cell)]
    return len(numbers) > 1 and all(later == number + 1 for number, later in itertools.pairwise(numbers))


def _is_data(row: _Row, below: Sequence[_Row]) -> bool:
    if (row.quoted and not (below and below[0].quoted)) or _names_values(row, below):
        return False
    columns = _value_columns(below, len(row.cells)) if below else range(len(row.cells))
    values = [at for at in columns if _is_value(row.cells[at])]
    if not row.cells[0] and _counts(row.cells):  # pandas, with its index and no column names
        return False
    if values and all(_YEAR.fullmatch(row.cells[at]) for at in values):  # a column for each year
        return any(_YEAR.fullmatch("".join(other.cells[at : at + 1])) for other in below for at in values)
    if not below:
        return bool(values) and 2 * len(values) >= len(row.cells)
    return bool(values)


def _trails_a_delimiter(header: _Row, data: Sequence[_Row]) -> bool:
    return bool(data) and all(row.cells[len(header.cells) :] == [""] for row in data)


def _count_titles(file: File, rows: Sequence[_Row]) -> int:
    """How many rows stand above the header. None is dropped without good evidence."""
    width = _usual_width(rows)

    def may_be_header(at: int) -> bool:
        row, below = rows[at], rows[at + 1 :]
        if len(row.cells) != width:
            return len(row.cells) > 1 and _trails_a_delimiter(row, below)
        used = sum(
            any(other.cells[column : column + 1] != [""] for other in below) for column in range(width)
        )
        if row.text.startswith(b"#") and below and _names_values(below[0], below[1:]):
            return False  # a comment
        is_title = row.filled == 1 < used and row.cells[0] != ""
        return not is_title and (2 * row.filled > used or not below or not _names_values(below[0], below[1:]))

    candidates = range(min(len(rows), 50))
    # Details such as "Exported,2024-01-31,," fill fewer cells than the header, and an empty row follows them.
    full = next((at for at in candidates if rows[at].filled == len(rows[at].cells) == width), 0)
    words = rows[full].after_gap and not any(map(_is_value, rows[full].cells))
    if words and _names_values(rows[full], rows[full + 1 :]):
        return full
    start = next(filter(may_be_header, candidates), 0)
    if start == 0:
        return 0
    titles, header, data = rows[:start], rows[start], rows[start + 1 :]
    if _is_data(header, data):
        return 0
    if _names_values(header, data) or header.after_gap:
        return start
    if all(title.filled == 1 for title in titles) and _agreement(rows[start:]) == 1:
        if header.filled > 2 and b"|" not in header.text:
            return start
        raise file.error(
            f"{shown(titles[-1].text)} may be a title or the header. Pass skip_rows={header.line - 1} for a "
            "title. For the header, pass skip_rows=0, and delimiter= if there is only one column.",
            titles[-1].line,
        )
    return 0


def _is_spaced(rows: Sequence[_Row], delimiter: str) -> bool:
    """Whether a space follows every delimiter of the first row, and most of the others."""
    dialect = Dialect(delimiter, quoting=True, spaced=True)
    spaces = [[field[0] == " " for field in dialect.fields(row.text)[1:] if field] for row in rows[:10]]
    below = list(itertools.chain(*spaces[1:]))
    return bool(spaces[0]) and all(spaces[0]) and 2 * sum(below) >= len(below)


def _has_columns_of_spaces(first: _Row, data: Sequence[_Row]) -> bool:
    if len(first.cells) > 1 or len(data) < 2 or (count := len(first.cells[0].split())) < 2:
        return False
    rows = [row.cells[0].split() for row in data]
    return all(len(words) == count and any(map(_is_value, words)) for words in rows)


def _distinct(cells: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    given = set(cells)
    for at, cell in enumerate(cells):
        stem = cell or f"column_{at + 1}"
        choices = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        names[next(name for name in choices if name not in names and (name == cell or name not in given))] = (
            None
        )
    return list(names)
