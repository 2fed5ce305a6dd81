"""What a column is, as far as its blocks have shown."""

from __future__ import annotations

import bisect
import functools
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import crossdock as cd
from crossdock_files._errors import shown
from crossdock_files._formats.csv.numbers import UNITS
from crossdock_files._formats.csv.readings import NOTHING, TEXT, Reading, keeps_text

Locate = Callable[[int], str]  # names the file and line of a row

# Null among numbers, dates and truth values.
NULL_WORDS = ["NA", "N/A", "n/a", "na", "NULL", "null", "None", "NaN", "nan", "NAN", "-nan", "-NaN", "NaT"]
NULL_WORDS += ["<NA>", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"]
# This is Python's pattern, since Arrow would compile its own anew for each of thousands of columns.
_NO_VALUE = re.compile(r"(?!(true|false|inf|infinity)\Z|[a-z]{3,9}\.? \d)[^\W\d_]", re.IGNORECASE)


class _Cells:
    def __init__(self, raw: Any, null_values: Sequence[str]) -> None:
        self.raw = raw
        self._null_values = null_values

    def _tidy(self, texts: Any) -> Any:
        texts = pc.utf8_trim_whitespace(texts)
        missing = pc.is_in(texts, pa.array(["", *NULL_WORDS, *self._null_values]))
        return pc.if_else(missing, pa.scalar(None, pa.string()), texts)

    @functools.cached_property
    def tidy(self) -> Any:
        """Without spaces around the values, and with null for the words that stand for it."""
        return self._tidy(self.raw)

    @functools.cached_property
    def head(self) -> Any:
        """A few values, on which most wrong readings fail at little cost."""
        return self._tidy(self.raw[:4096].drop_null()[:32])


class Column:
    """`position` is the first of the readings that no block has ruled out. Threads share a Column."""

    def __init__(self, name: str, readings: Sequence[Reading], null_values: Sequence[str]) -> None:
        self.name = name
        self.position = 0
        self.has_integers = False  # among values that two readings fit
        self._readings = readings
        self._null_values = null_values
        self._lock = threading.Lock()
        self._untidy = False
        self._proven = False  # whether a reading has given a value
        # By position: a value that may be read otherwise, or None once a block has ruled that out.
        self._rivals: dict[int, str | None] = {}
        self._lists: dict[int, str | None] = {}

    @property
    def reading(self) -> Reading:
        return self._readings[self.position]

    @property
    def has_values(self) -> bool:
        """Whether it has numbers, dates or truth values."""
        return self._proven and not keeps_text(self.reading.type)

    def direct(self) -> tuple[int, Any] | None:
        """The position and type of the reading, if Arrow can parse such numbers by itself."""
        at = self.position
        reading = self._readings[at]
        return (at, reading.type) if reading.direct and self._undisputed(at) and not self._untidy else None

    def convert(self, raw: Any, locate: Locate) -> tuple[Any, int]:
        """The values of one block, and the position of the reading that gave them."""
        cells = _Cells(raw, self._null_values)
        start = at = self.position
        while (values := self._read(self._readings[at], cells)) is None:
            at += 1
            if self._readings[-1] is TEXT and any(map(_NO_VALUE.match, filter(None, cells.head.to_pylist()))):
                at = len(self._readings) - 1
            while at < len(self._readings) - 1 and self._readings[at].read(cells.head) is None:
                at += 1
            if at == len(self._readings):
                raise self._misfit(cells, locate, self._readings[start:])
        reading = self._readings[at]
        if reading is not TEXT and values.null_count < len(values):
            self._proven = True
            self._note_doubts(at, cells, values, locate)
        with self._lock:
            self.position = max(self.position, at)
        return values, at

    @property
    def doubt(self) -> str | None:
        """A value that two readings of the whole column disagree on."""
        return self._rivals.get(self.position)

    @property
    def list_doubt(self) -> str | None:
        """A value that may be a list of ids or an address, as all others of the column may."""
        return self._lists.get(self.position)

    @property
    def evidence(self) -> tuple[str, object] | None:
        """The side of an option that this column proves, such as the day first for 31/01/2024."""
        return self.reading.choice if self._undisputed(self.position) and self.list_doubt is None else None

    def take_side(self, choice: tuple[str, object]) -> bool:
        """Whether it has a reading on that side."""
        choices = [reading.choice for reading in self._readings]
        if self.reading.choice == choice:
            self._rivals[self.position] = None
        elif choice in choices:
            self.position = choices.index(choice)
        return choice in choices

    def keep_text(self) -> None:
        """Unless it has been given a type."""
        if self._readings[-1] is TEXT:
            with self._lock:
                self.position = len(self._readings) - 1

    def conclude(self) -> None:
        if not self._proven and self.reading is not NOTHING:
            self.keep_text()  # nothing but words such as NA

    def _read(self, reading: Reading, cells: _Cells) -> Any:
        if reading is NOTHING or keeps_text(reading.type):
            return reading.read(cells.raw)
        if not self._untidy and (values := reading.read(cells.raw)) is not None:
            return values
        if (values := reading.read(cells.tidy)) is not None:
            self._untidy = True  # a failed attempt is slow, and later blocks will be like this one
        return values

    def _undisputed(self, at: int) -> bool:
        return self._readings[at].rival is None or self._rivals.get(at, "") is None

    def _note_doubts(self, at: int, cells: _Cells, values: Any, locate: Locate) -> None:
        def note(doubts: dict[int, str | None], rows: Any, other: Callable[[int], str]) -> None:
            if at not in doubts and (row := pc.index(rows, True).as_py()) >= 0:
                value = f"{locate(row)}: {shown(cells.tidy[row].as_py())} in column {self.name!r}"
                doubts.setdefault(at, f"{value} may be {values[row]}{other(row)}")

        rival, lists = self._readings[at].rival, self._readings[at].lists
        if lists is not None and self._lists.get(at, "") is not None:
            if pc.match_substring_regex(cells.tidy, lists).false_count:
                self._lists[at] = None
            marked = pc.invert(pc.ascii_is_decimal(cells.tidy))
            note(self._lists, marked, lambda row: ", or a list of ids or an address")
        if rival is None or self._undisputed(at):
            return
        if rival.read(cells.head) is None or (others := rival.read(cells.tidy)) is None:
            self._rivals[at] = None
            return
        if pc.ascii_is_decimal(cells.tidy).true_count:
            self.has_integers = True
        differs = pc.not_equal(values.cast(others.type, safe=False), others)
        note(self._rivals, differs, lambda row: f" or {others[row]}")

    def _misfit(self, cells: _Cells, locate: Locate, readings: Sequence[Reading]) -> cd.ConversionError:
        """For the first row that none of the readings gets past."""
        counts = range(1, len(cells.raw))
        row = max(
            bisect.bisect_left(counts, True, key=lambda count: reading.read(cells.tidy[:count]) is None)
            for reading in readings
        )
        text = cells.raw[row].as_py() or ""
        units = " A column of numbers may have only one currency, or %." * any(map(UNITS.__contains__, text))
        return cd.ConversionError(
            f"{locate(row)}: {shown(text)} in column {self.name!r} cannot be read as {readings[0].type}."
            f"{units} Mend it, list it in null_values=, or change types=."
        )


def resolve_doubts(columns: Sequence[Column], semicolons: bool) -> None:
    """Where a column fits two readings, follow the other columns, or ask the user."""
    evidence = {column.evidence for column in columns} - {None}
    for column in columns:
        if column.doubt is None or column.reading.choice is None:
            continue
        option, _ = column.reading.choice
        sides = [choice for choice in evidence if choice is not None and choice[0] == option]
        if len(sides) == 1 and column.take_side(sides[0]):
            continue
        if option == "century":
            raise cd.ConversionError(
                f"{column.doubt}: the file does not tell the century. Save it with years of four digits, or "
                "make the column text with types=."
            )
        if option == "dayfirst":
            raise cd.ConversionError(
                f"{column.doubt}: the file does not tell whether the day or the month comes first. Pass "
                "dayfirst=True or dayfirst=False."
            )
        # Otherwise 1.234 is what it seems: a program has written three decimals for every value.
        if sides or semicolons or column.has_integers or pa.types.is_integer(column.reading.type):
            raise cd.ConversionError(
                f"{column.doubt}: the file does not tell its decimal mark from its thousands separator. Pass "
                "decimal='.' or decimal=',', or make the column text with types=."
            )
    for column in columns:
        reading = column.reading
        if column.list_doubt is not None and reading.choice is not None:
            if pa.types.is_floating(reading.type) and reading.choice in evidence:
                continue
            raise cd.ConversionError(
                f"{column.list_doubt}. Pass decimal={reading.choice[1]!r} for a number, or make the column "
                "text with types=."
            )
