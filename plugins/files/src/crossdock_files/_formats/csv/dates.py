"""Text to dates and times. Each function raises ValueError unless every value is a real one."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october"]
_MONTHS += ["november", "december"]
_CLOCK = r"(?:,?[ T](?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?)?"

YEAR_FIRST = r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)"
DAY_AND_WORD = r"(?P<d>\d\d?)\.?[ -](?P<word>[A-Za-z]{3,9})\.?[ -](?P<y>\d{4})"
WORD_AND_DAY = r"(?P<word>[A-Za-z]{3,9})\.? (?P<d>\d\d?),? (?P<y>\d{4})"


def year_last(dayfirst: bool, stated: bool, year: str = r"\d{4}") -> str:
    """The month first with dots is read only if the user has stated the order."""
    first, second = "dm" if dayfirst else "md"
    mark = "[-/.]" if dayfirst or stated else "[-/]"
    return rf"(?P<{first}>\d\d?){mark}(?P<{second}>\d\d?){mark}(?P<y>{year})"


def parse_iso(texts: Any, type: Any) -> Any:
    try:
        return texts.cast(type)
    except pa.ArrowInvalid:
        if getattr(type, "tz", None) is None:
            raise
    # Warehouses and logs put a space before the zone.
    texts = pc.replace_substring_regex(texts, r" (UTC|GMT|Z)$", "Z")
    return pc.replace_substring_regex(texts, r" ([-+]\d\d:?\d\d)Z?$", r"\1").cast(type)


def parse_time(texts: Any, type: Any) -> Any:
    # 10:30 may be minutes and seconds, or a score.
    if pc.all(pc.match_substring_regex(texts, r"^\d\d:\d\d:\d\d(\.\d+)?$")).as_py() is False:
        raise ValueError("not a time of day")
    moments = pc.binary_join_element_wise("1970-01-01", texts, " ")
    return moments.cast(pa.timestamp(type.unit)).cast(type)


def parse_date(texts: Any, type: Any, pattern: str, pivot: str = "69") -> Any:
    """Rewrite the values in ISO's order, for Arrow's strict parser. From `pivot` on, a short year is 19xx."""
    found = pc.extract_regex(texts, f"^{pattern}{'' if pa.types.is_date(type) else _CLOCK}$")
    if found.null_count != texts.null_count:
        raise ValueError("not a date")
    parts = dict(zip([field.name for field in found.type], found.flatten(), strict=True))
    month = _month(parts["word"]) if "word" in parts else parts["m"]
    iso = pc.binary_join_element_wise(_year(parts["y"], pivot), _padded(month), _padded(parts["d"]), "-")
    if "H" in parts:
        clock = [_padded(part) for part in (_hour(parts["H"], parts["half"]), parts["M"], parts["S"])]
        iso = pc.binary_join_element_wise(iso, pc.binary_join_element_wise(*clock, ":"), " ")
    return iso.cast(type)


def _padded(digits: Any) -> Any:
    return pc.ascii_lpad(digits, 2, "0")


def _year(digits: Any, pivot: str) -> Any:
    century = pc.if_else(pc.less(digits, pivot), "20", "19")
    short = pc.equal(pc.binary_length(digits), 2)
    return pc.if_else(short, pc.binary_join_element_wise(century, digits, ""), digits)


def _month(words: Any) -> Any:
    known = pa.array([*_MONTHS, *(month[:3] for month in _MONTHS), "sept"])
    found = pc.index_in(pc.ascii_lower(words), known)
    if found.null_count != words.null_count:
        raise ValueError("not a month")
    return pa.array(map(str, [*range(1, 13), *range(1, 13), 9])).take(found)


def _hour(digits: Any, half: Any) -> Any:
    hour, half = _padded(digits).cast(pa.int32()), pc.ascii_lower(half)
    twelve = pc.not_equal(half, "")
    if pc.any(pc.and_(twelve, pc.greater(hour, 12))).as_py():
        raise ValueError("not an hour")
    hour = pc.if_else(pc.and_(twelve, pc.equal(hour, 12)), 0, hour)
    return pc.if_else(pc.equal(half, "pm"), pc.add(hour, 12), hour).cast(pa.string())
