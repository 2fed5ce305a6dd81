"""Which of the first rows of a CSV file is its header."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from crossdock_files._errors import shown
from crossdock_files._files import File
from crossdock_files._formats.csv.columns import NULL_WORDS

_VALUE = re.compile(r"[-+\u2212]?[.,]?\d[\d.,:/T \xa0\u202f-]*([eE][-+]?\d+)?Z?|true|false", re.IGNORECASE)
_NO_WORDS = {*map(str.lower, NULL_WORDS), "inf", "-inf", "?", "-"}
_YEAR = re.compile(r"(19|20)\d\d")


class Row(NamedTuple):
    line: int
    last_line: int
    text: bytes
    cells: list[str]
    quotes: list[bool]  # whether each cell had them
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


def refuse_data(file: File, header: Row, below: Sequence[Row]) -> None:
    if is_data(header, below):
        raise file.error(
            f"{shown(header.text)} looks like data, not like column names. Pass header=False (with names=, "
            "if you like), or header=True.",
            header.line,
        )


def is_data(row: Row, below: Sequence[Row]) -> bool:
    if (all(row.quotes) and not (below and all(below[0].quotes))) or _names_values(row, below):
        return False
    columns = _value_columns(below, len(row.cells)) if below else range(len(row.cells))
    values = [at for at in columns if is_value(row.cells[at])]
    if not row.cells[0] and _counts(row.cells):  # pandas, with its index and no column names
        return False
    if values and all(_YEAR.fullmatch(row.cells[at]) for at in values):  # a column for each year
        return any(_YEAR.fullmatch("".join(other.cells[at : at + 1])) for other in below for at in values)
    if not below:
        return bool(values) and 2 * len(values) >= len(row.cells)
    others = [other.cells for other in below if other.cells != row.cells or len(row.cells) == 1]
    recurs = any(
        cell == later != "" for cells in others for cell, later in zip(row.cells, cells, strict=False)
    )
    return bool(values) or recurs or any(row.cells[at] in ("NA", "?") for at in columns)


def trails_a_delimiter(header: Row, data: Sequence[Row]) -> bool:
    return bool(data) and all(row.cells[len(header.cells) :] == [""] for row in data)


def lacks_first_name(file: File, header: Row, data: Sequence[Row]) -> bool:
    """R gives its row names no cell in the header. But a header may as well lack the last name."""
    if not data or any(len(row.cells) != len(header.cells) + 1 for row in data):
        return False
    if len({row.cells[0] for row in data} - {""}) < len(data):
        return False
    if all(header.quotes) and all(row.quotes[0] for row in data) and not trails_a_delimiter(header, data):
        return True
    raise file.error(
        f"the header has one name fewer than {shown(data[0].text)} has fields. Pass row_names=True if each "
        "row starts with its name, as R writes them, or row_names=False if the last field has no name."
        + " If there is only one column, pass another delimiter=."
        * (len(header.cells) == 1),
        header.line,
    )


def without_numpys_mark(rows: list[Row], delimiter: str, mentioned: Collection[str]) -> list[Row]:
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
    return [header._replace(text=header.text[2:], cells=cells, quotes=[False] * len(cells)), *data]


def count_titles(file: File, rows: Sequence[Row], stated: bool) -> int:
    """How many rows stand above the header. `stated` is for header=True, which settles a doubt about the
    first row. Any other doubt is an error.
    """
    count = _likely_titles(rows)
    if count == 0:
        if not stated and len(rows) > 1 and _may_be_title(rows[0], rows[1], rows[2:]):
            raise file.error(_either(rows[0], rows[1]), rows[0].line)
    elif (rival := _rival_header(rows[:count], rows[count], rows[count + 1 :])) is not None:
        if stated and rival is rows[0]:
            return 0
        raise file.error(_either(rival, rows[count]), rival.line)
    if not stated and len(rows) > count + 3 and _heads_values(rows[count + 1], rows[count + 2 :]):
        second = rows[count + 1]
        raise file.error(
            f"{_either(rows[count], second)} If the second only gives units, pass "
            f"skip_rows={second.last_line} with names=.",
            rows[count].line,
        )
    return count


def _heads_values(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row has words, and no values, above columns of nothing but values without quotes."""
    if not _names_values(row, below):
        return False
    columns = _value_columns(below, len(row.cells))
    return not any(re.match(r"\W*\d", row.cells[at]) or is_value(row.cells[at]) for at in columns) and all(
        (is_value(cell) and not other.quotes[at]) or not cell or cell.lower() in _NO_WORDS
        for other in below
        for at in columns
        for cell in other.cells[at : at + 1]
    )


def _either(first: Row, second: Row) -> str:
    return (
        f"the header may be {shown(first.text)}, or {shown(second.text)} on line {second.line}. Pass "
        f"skip_rows={first.line - 1} for the first, or skip_rows={second.line - 1} for the second."
    )


def _rival_header(titles: Sequence[Row], header: Row, data: Sequence[Row]) -> Row | None:
    """The first of the supposed titles that may as well be a header or data."""
    sure = _names_values(header, data)
    lines = [row for row in titles if not row.text.startswith(b"#")]
    # One line is no table, and nor are lines of words with one cell each.
    prose = len(lines) == 1 or all(row.filled == 1 and not any(map(is_value, row.cells)) for row in lines)
    for row in titles:
        adjoins = len(row.cells) == len(header.cells) and not header.after_gap
        if row.text.startswith(b"#"):
            doubtful = adjoins and (not sure or row.filled >= min(2, len(row.cells)))
        else:
            doubtful = not prose or not (sure or (header.after_gap and row.filled == 1))
        if doubtful:
            return row
    return None


def _may_be_title(first: Row, second: Row, data: Sequence[Row]) -> bool:
    """A title with a delimiter in it can be as wide as the table."""
    words = {cell for cell in second.cells if re.match(r"[^\W\d]", cell) and not is_value(cell)}
    words = {word for word in words if word.lower() not in _NO_WORDS}
    if any(first.quotes) or not 1 < len(first.cells) == len(second.cells) == len(words):
        return False
    dated = any(map(is_value, first.cells)) and not _counts(first.cells)
    prose = re.search(rb"[,;] ", first.text) and not re.search(rb"[,;] ", second.text)
    set_off = second.after_gap and not (data and data[0].after_gap)
    return bool(
        prose or set_off or first.text.startswith(b"# ") or (dated and not is_data(first, [second, *data]))
    )


def _likely_titles(rows: Sequence[Row]) -> int:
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
    header, data = rows[start], rows[start + 1 :]
    titled = all(title.filled == 1 for title in rows[:start]) and agreement(rows[start:]) == 1
    return start * (not is_data(header, data) and (_names_values(header, data) or header.after_gap or titled))
