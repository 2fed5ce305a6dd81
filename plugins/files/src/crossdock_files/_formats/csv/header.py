"""Which of the first rows of a CSV file is its header."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from crossdock_files._errors import shown
from crossdock_files._files import File

_VALUE = re.compile(r"[-+\u2212]?[.,]?\d[\d.,:/T \xa0\u202f-]*([eE][-+]?\d+)?Z?|true|false", re.IGNORECASE)
_NO_WORDS = {"na", "n/a", "nan", "null", "none", "inf", "-inf", "?", "-"}
_YEAR = re.compile(r"(19|20)\d\d")


class Row(NamedTuple):
    line: int
    last_line: int
    text: bytes
    cells: list[str]
    quoted: bool  # every cell is
    after_gap: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def usual_width(rows: Sequence[Row]) -> int:
    cells: collections.Counter[int] = collections.Counter()
    for row in rows:
        cells[len(row.cells)] += len(row.cells)
    return cells.most_common(1)[0][0] if rows else 1


def agreement(rows: Sequence[Row]) -> float:
    """The share of rows that have the usual number of fields, if that is more than one."""
    width = usual_width(rows)
    return sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0


def _value_columns(rows: Sequence[Row], width: int) -> list[int]:
    """The columns that mostly hold numbers, dates or truth values."""
    whole = [row.cells for row in rows[:12] if len(row.cells) >= width]
    columns = [[cells[at] for cells in whole if cells[at]] for at in range(width)]
    return [at for at, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) > len(cells)]


def is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def _names_values(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is surely a header: it has words above columns of values."""
    cells = [row.cells[at] for at in _value_columns(below, len(row.cells))]
    words = [cell for cell in cells if cell and not is_value(cell) and cell.lower() not in _NO_WORDS]
    return bool(words) and (2 * len(words) > len(cells) or not any(map(is_value, cells)) or _counts(cells))


def _counts(cells: Sequence[str]) -> bool:
    """Whether the numbers among these cells count up, as in the header label,0,1,2."""
    numbers = [int(cell) for cell in cells if re.fullmatch(r"[0-9]{1,9}", cell)]
    return len(numbers) > 1 and all(later == number + 1 for number, later in itertools.pairwise(numbers))


def is_data(row: Row, below: Sequence[Row]) -> bool:
    if (row.quoted and not (below and below[0].quoted)) or _names_values(row, below):
        return False
    columns = _value_columns(below, len(row.cells)) if below else range(len(row.cells))
    values = [at for at in columns if is_value(row.cells[at])]
    if not row.cells[0] and _counts(row.cells):  # pandas, with its index and no column names
        return False
    if values and all(_YEAR.fullmatch(row.cells[at]) for at in values):  # a column for each year
        return any(_YEAR.fullmatch("".join(other.cells[at : at + 1])) for other in below for at in values)
    if not below:
        return bool(values) and 2 * len(values) >= len(row.cells)
    return bool(values)


def trails_a_delimiter(header: Row, data: Sequence[Row]) -> bool:
    return bool(data) and all(row.cells[len(header.cells) :] == [""] for row in data)


def without_numpys_mark(file: File, rows: list[Row], delimiter: str, mentioned: Collection[str]) -> list[Row]:
    """numpy.savetxt starts each line of its header with "# ", above nothing but numbers."""
    count = len(list(itertools.takewhile(lambda row: row.text.startswith(b"# "), rows)))
    if not 0 < count < len(rows):
        return rows
    header, data = rows[count - 1], rows[count:]
    cells = header.cells[1:] if delimiter == " " else [header.cells[0][1:].strip(), *header.cells[1:]]
    numeric = all(is_value(cell) or cell.lower() in _NO_WORDS for row in data for cell in row.cells)
    counted = re.match(r"of\b", cells[0], re.IGNORECASE)  # as in "# of items"
    if not numeric or counted or len(cells) != len(data[0].cells) or header.cells[0] in mentioned:
        return rows
    if delimiter != " ":
        file.warn(
            f"the # of the header is taken for a comment mark, so the first column is {shown(cells[0])}. "
            f"To keep the mark, pass skip_rows={header.line - 1}.",
            header.line,
        )
    return [header._replace(text=header.text[2:], cells=cells), *data]


def count_titles(file: File, rows: Sequence[Row], stated: bool) -> int:
    """How many rows stand above the header. A doubt is an error, and what is skipped is named.

    `stated` is for header=True, which settles a doubt about the first row.
    """
    count = _likely_titles(file, rows)
    if count == 0:
        if not stated and len(rows) > 1:
            _question_first_row(file, rows)
        return 0
    titles, header = rows[:count], rows[count]
    if (rival := _rival_header(titles, header, rows[count + 1 :])) is not None:
        if stated and rival is rows[0]:
            return 0
        raise file.error(_either(rival, header), rival.line)
    # A comment of one field cannot be a row of a wider table.
    wide = len(header.cells) > 1
    if skipped := [row for row in titles if not (wide and len(row.cells) == 1 and row.text.startswith(b"#"))]:
        named = ", ".join(f"line {row.line} ({shown(row.text)})" for row in skipped[:3])
        more = f" and all up to line {skipped[-1].last_line}" * (len(skipped) > 3)
        file.warn(
            f"{shown(header.text)} is taken for the header, which skips {named}{more}. Pass "
            f"skip_rows={header.line - 1} if that is right, or else the number of lines above the header.",
            header.line,
        )
    return count


def _either(first: Row, second: Row) -> str:
    return (
        f"the header may be {shown(first.text)}, or {shown(second.text)} on line {second.line}. Pass "
        f"skip_rows={first.line - 1} for the first, or skip_rows={second.line - 1} for the second."
    )


def _rival_header(titles: Sequence[Row], header: Row, data: Sequence[Row]) -> Row | None:
    """The first of the supposed titles that may as well be the header, with data below it."""
    sure = _names_values(header, data)
    for at, row in enumerate(titles):
        comment, below = row.text.startswith(b"#"), titles[at + 1 :]
        adjoins = len(row.cells) == len(header.cells) and not header.after_gap
        if adjoins and (not sure or (comment and row.filled >= min(2, len(row.cells)))):
            return row
        if row.filled > 1 and not comment:
            alike = [other for other in below if len(other.cells) == len(row.cells) and other.filled > 1]
            # Details such as "Exported,2024-01-31" start with a word, and differ in kind from row to row.
            numbered = any(is_value(other.cells[0]) for other in [row, *alike])
            if not sure or numbered or (len(alike) > 2 and _names_values(row, alike)):
                return row
    return None


def _question_first_row(file: File, rows: Sequence[Row]) -> None:
    """A title with a delimiter in it can be as wide as the table."""
    first, second, data = rows[0], rows[1], rows[2:]
    words = {cell for cell in second.cells if re.match(r"[^\W\d]", cell) and not is_value(cell)}
    words = {word for word in words if word.lower() not in _NO_WORDS}
    if first.quoted or not 1 < len(first.cells) == len(second.cells) == len(words):
        return
    dated = any(map(is_value, first.cells)) and not _counts(first.cells) and not is_data(first, rows[1:])
    prose = first.text.startswith(b"# ") or (
        re.search(rb"[,;] ", first.text) is not None and re.search(rb"[,;] ", second.text) is None
    )
    if dated or ((prose or second.after_gap) and _names_values(second, data)):
        raise file.error(_either(first, second), first.line)
    if prose or second.after_gap:
        file.warn(f"{_either(first, second)} The first is taken.", first.line)


def _likely_titles(file: File, rows: Sequence[Row]) -> int:
    """How many rows seem to stand above the header."""
    width = usual_width(rows)

    def may_be_header(at: int) -> bool:
        row, below = rows[at], rows[at + 1 :]
        if len(row.cells) != width:
            return len(row.cells) > 1 and trails_a_delimiter(row, below)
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
    words = rows[full].after_gap and not any(map(is_value, rows[full].cells))
    if words and _names_values(rows[full], rows[full + 1 :]):
        return full
    start = next(filter(may_be_header, candidates), 0)
    if start == 0:
        return 0
    titles, header, data = rows[:start], rows[start], rows[start + 1 :]
    if is_data(header, data):
        return 0
    if _names_values(header, data) or header.after_gap:
        return start
    if all(title.filled == 1 for title in titles) and agreement(rows[start:]) == 1:
        if header.filled > 2 and b"|" not in header.text:
            return start
        raise file.error(
            f"{shown(titles[-1].text)} may be a title or the header. Pass skip_rows={header.line - 1} for a "
            "title. For the header, pass skip_rows=0, and delimiter= if there is only one column.",
            titles[-1].line,
        )
    return 0
