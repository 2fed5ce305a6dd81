"""Text to numbers. Each function raises ValueError unless every value is exactly a number of its type."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossdock_files._text import CACHED

# Text that a reader takes for a number or a truth value, unless it has quotes.
PLAIN = r"(?i:[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|infinity)|true|false)"
PLAIN_VALUE = f"^{PLAIN}$"
_EXACT = 2**53  # up to here, float64 holds every integer
_SPACES = "\u00a0\u202f\u2009'\u2019"  # what groups thousands, apart from the other mark
_GAP = "[ \u00a0\u202f]*"
UNITS = "$€£¥₹₩%"


def parse_plain(texts: Any, type: Any, codes: bool) -> Any:
    """Numbers as programs write them. `codes` takes 007 and +4930123456 for numbers too."""
    numbers = pc.cast(texts, type)
    if not codes:
        _refuse_codes(texts)
    elif pa.types.is_integer(type) and pc.any(pc.match_substring(texts, "x", ignore_case=True)).as_py():
        raise ValueError("hexadecimal")
    if pa.types.is_floating(type):
        _refuse_inexact(texts, numbers, rounding=codes)
    return numbers


def parse_grouped(texts: Any, type: Any, codes: bool, decimal: str, unit: str) -> Any:
    """Numbers as people write them: with this decimal mark, thousands in groups and any sign."""
    whole = pa.types.is_integer(type)
    if decimal == "." and not whole:
        try:
            pc.cast(texts[:64], type)  # a cast that fails for most values is slow
            return parse_plain(texts, type, codes)
        except pa.ArrowInvalid:
            pass
    if codes:  # as spreadsheets show prices, shares and negative numbers
        if unit != "%":
            price = rf"^([-+\x{{2212}}(]?)[{unit}]{_GAP}(.+)$|^(.*\d){_GAP}[{unit}](\)?)$"
            texts = pc.replace_substring_regex(texts, price, r"\1\2\3\4")
        elif not whole:
            texts = pc.replace_substring_regex(texts, rf"(\d){_GAP}%(\)?)$", r"\1e-2\2")
        texts = pc.replace_substring_regex(texts, r"^\(([\d.,].*)\)$|^([\d.,].*)-$", r"-\1\2")
    groups = ",.".replace(decimal, "") + _SPACES
    indian = r"|[1-9]\d?(,\d\d)+,\d{3}" * (decimal == ".")
    digits = rf"(\d+|[1-9]\d{{0,2}}([{groups}]\d{{3}})+{indian})"
    mark = re.escape(decimal)
    if not whole:
        digits = rf"(({digits}({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?|(?i:inf|infinity))"
    elif codes:
        digits += rf"({mark}0+)?"
    if pc.all(pc.match_substring_regex(texts, f"^[-+\u2212]?{digits}$")).as_py() is False:
        raise ValueError("not a number")
    if not codes:
        _refuse_codes(texts)
    elif whole:
        texts = pc.replace_substring_regex(texts, f"{mark}0+$", "")
    present = bytes(texts.buffers()[2] or b"")
    for old, new in {**dict.fromkeys(groups, ""), "\u2212": "-", decimal: "."}.items():
        if old != new and old.encode() in present:
            texts = pc.replace_substring(texts, old, new)
    return parse_plain(pc.ascii_ltrim(texts, "+"), type, codes)


def may_have_codes(data: bytes, delimiter: str) -> bool:
    """Whether any field of a block could be what `_refuse_codes` refuses, which Arrow reads as a number."""
    codes, mark, signs = np.frombuffer(data, np.uint8), ord(delimiter), b"+" in data
    if re.match(rb"\+|0[\dxX]", data):
        return True
    for start in range(0, len(codes), CACHED):
        window = codes[start : start + CACHED + 2]
        before, first, second = window[:-2], window[1:-1], window[2:]
        found = first == ord("0")
        found &= second >= ord("0")
        if signs:
            found |= first == ord("+")
        if mark < ord("-"):  # as are line ends, spaces and quotes
            found &= before < ord("-")
        else:
            found &= ((before < ord("-")) | (before == mark)) & (second != mark)
        if found.any():
            return True
    return False


def are_small(numbers: Any) -> bool:
    """Whether floats are neither NaN nor so large that they may be rounded integers."""
    if numbers.null_count == len(numbers):
        return True
    values = np.frombuffer(numbers.buffers()[1], f"f{numbers.type.byte_width}", len(numbers))
    return float(values.min()) > -_EXACT and float(values.max()) < _EXACT


def _refuse_codes(texts: Any) -> None:
    """A leading zero, or a plus before many digits, marks a code that a number would not keep."""
    _, offsets, data = texts.buffers()
    if not data or not len(texts):
        return
    bounds = np.frombuffer(offsets, np.int32, len(texts) + 1, texts.offset * 4)
    codes, starts = np.frombuffer(data, np.uint8), bounds[:-1].astype(np.intp)
    first = codes.take(starts, mode="clip")
    if (zeros := first == ord("0")).any():
        second = codes[1:].take(starts, mode="clip") if len(codes) > 1 else first
        zeros &= (second >= ord("0")) & (second | 32 != ord("e"))
        if zeros.any() and (zeros & (np.diff(bounds) > 1)).any():
            raise ValueError("a leading zero")
    if (first == ord("+")).any() and pc.any(pc.match_substring_regex(texts, r"^\+(0\d|\d{7,}$)")).as_py():
        raise ValueError("a telephone number")


def _refuse_inexact(texts: Any, numbers: Any, rounding: bool) -> None:
    if are_small(numbers):
        return
    if pc.any(pc.is_nan(numbers)).as_py():
        raise ValueError("NaN, which is to be read as null")
    if pc.any(pc.match_substring_regex(texts.filter(pc.is_inf(numbers)), r"\d")).as_py():
        raise ValueError("out of range")
    if not rounding:
        for text in texts.filter(pc.match_substring_regex(texts, r"^[-+]?\d{16,}$")).to_pylist():
            if int(text) != float(text):
                raise ValueError("an integer that a float would change")
