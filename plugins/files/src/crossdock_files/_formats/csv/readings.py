"""The ways to read a column of text, from the narrowest to plain text."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from crossdock_files._formats.csv import dates, numbers

_ID, _OCTET = r"(0|[1-9]\d*)", r"(1\d\d|2[0-4]\d|25[0-5])"
# Lists of ids and addresses that pass for numbers, by the decimal mark and whether the numbers are whole.
_LISTS = {
    (".", True): r"^[1-9]\d\d(,[1-9]\d\d)*$",
    (",", True): rf"^([1-9]\d\d(\.[1-9]\d\d)*|{_ID}(\.{_OCTET}){{3}})$",
    (",", False): rf"^{_ID}(,{_ID})?$",
}


class Reading(NamedTuple):
    type: Any
    parse: Callable[[Any, Any], Any]
    # The option that it takes a side on, and the other side's reading, which may fit the same text.
    choice: tuple[str, object] | None = None
    rival: Reading | None = None
    direct: bool = False  # Arrow's CSV reader gives the same values, in a block that has no codes
    lists: str | None = None  # a pattern of text that it reads, but that may be no number

    def read(self, texts: Any) -> Any:
        """The values, or None if one does not fit. Whether a value fits never depends on the others."""
        with contextlib.suppress(ValueError):
            return self.parse(texts, self.type)
        return None


class Conventions(NamedTuple):
    decimal: str | None
    dayfirst: bool | None
    delimiters: Collection[str]


def _parse_nothing(texts: Any, type: Any) -> Any:
    if texts.null_count != len(texts):
        raise ValueError("not empty")
    return pa.nulls(len(texts))


def _parse_truth(texts: Any, type: Any) -> Any:
    found = pc.index_in(pc.ascii_lower(texts), pa.array(["false", "true"]))
    if found.null_count != texts.null_count:
        raise ValueError("not true or false")
    return found.cast(type)


NOTHING = Reading(pa.null(), _parse_nothing)
TEXT = Reading(pa.string(), lambda texts, type: texts)


def guesses(conventions: Conventions) -> list[Reading]:
    plain = functools.partial(numbers.parse_plain, codes=False)
    units = ("s", "ns", "us")
    iso = [pa.date32(), *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in units)]
    return [
        NOTHING,
        Reading(pa.bool_(), _parse_truth),
        Reading(pa.int64(), plain, direct=True),
        Reading(pa.uint64(), plain),
        *_numbers([pa.int64(), pa.float64()], conventions, codes=False),
        *(Reading(type, dates.parse_iso) for type in iso),
        *(Reading(type, dates.parse_time) for type in (pa.time32("s"), pa.time64("us"), pa.time64("ns"))),
        *_dates([pa.date32(), pa.timestamp("s"), pa.timestamp("ns")], conventions),
        TEXT,
    ]


def of_type(type: Any, conventions: Conventions) -> list[Reading]:
    """The ways to read a column whose type the user has given."""
    if pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type):
        plain = Reading(type, functools.partial(numbers.parse_plain, codes=True))
        # Each unit is a reading of its own, so that a column with two currencies fits none. Those of one
        # decimal mark lie together, since a column that takes a side goes on from the first of them.
        by_mark = zip(*(_numbers([type], conventions, True, unit) for unit in numbers.UNITS), strict=True)
        return [plain] * pa.types.is_integer(type) + [each for units in by_mark for each in units]
    if pa.types.is_date(type) or pa.types.is_timestamp(type):
        return [Reading(type, dates.parse_iso), *_dates([type], conventions)]
    if pa.types.is_time(type):
        return [Reading(type, dates.parse_time)]
    if pa.types.is_dictionary(type):
        return [Reading(type, lambda texts, type: texts.dictionary_encode().cast(type))]
    return [Reading(type, pc.cast)]


def keeps_text(type: Any) -> bool:
    if pa.types.is_dictionary(type):
        type = type.value_type
    return type in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def _numbers(types: list[Any], conventions: Conventions, codes: bool, unit: str = "") -> list[Reading]:
    def reading(type: Any, decimal: str, rival: Reading | None = None) -> Reading:
        parse = functools.partial(numbers.parse_grouped, codes=codes, decimal=decimal, unit=unit)
        direct = not codes and decimal == "." and type == pa.float64()
        whole = pa.types.is_integer(type)
        usual = not whole and ";" in conventions.delimiters  # which exist to leave the comma to fractions
        lists = None if codes or conventions.decimal or usual else _LISTS.get((decimal, whole))
        return Reading(type, parse, ("decimal", decimal), rival, direct, lists)

    if conventions.decimal is not None:
        return [reading(type, conventions.decimal) for type in types]
    comma = reading(types[-1] if codes else pa.float64(), ",")
    if "," in conventions.delimiters:  # 1.234 is a fraction there, and "1,5" may be a list
        return [reading(type, ".", comma if pa.types.is_integer(type) else None) for type in types]
    return [*(reading(type, ".", comma) for type in types), *(reading(type, ",") for type in types)]


def _dates(types: list[Any], conventions: Conventions) -> list[Reading]:
    def reading(type: Any, pattern: str, **pivot: str) -> Reading:
        return Reading(type, functools.partial(dates.parse_date, pattern=pattern, **pivot))

    def ordered(type: Any, dayfirst: bool) -> Reading:
        pattern = dates.year_last(dayfirst, stated=conventions.dayfirst is not None)
        return reading(type, pattern)._replace(choice=("dayfirst", dayfirst))

    clear = (dates.YEAR_FIRST, dates.DAY_AND_WORD, dates.WORD_AND_DAY)
    found = [reading(type, pattern) for pattern in clear for type in types]
    if conventions.dayfirst is not None:
        found += [ordered(type, conventions.dayfirst) for type in types]
        # For a year of two digits, POSIX turns the century at 69, and Windows and Oracle at 50.
        short = dates.year_last(conventions.dayfirst, stated=True, year=r"\d{4}|\d\d")
        return found + [
            reading(type, short)._replace(choice=("century", 69), rival=reading(type, short, pivot="50"))
            for type in types
        ]
    found += [ordered(type, True)._replace(rival=ordered(type, False)) for type in types]
    return found + [ordered(type, False) for type in types]
