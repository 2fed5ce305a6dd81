"""One order for the categories of several partitions."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable
from typing import Any

from crossdock import ConversionError


def joined_categories(each_declared: Iterable[list[Any]]) -> list[Any]:
    """As near as can be to those of the table in one piece, so that a label 0 or 1 keeps its code."""
    declared = list(dict.fromkeys(map(tuple, each_declared)))
    as_they_come = list(dict.fromkeys(value for each in declared for value in each))
    with contextlib.suppress(TypeError):  # pandas sorts those that it finds by itself
        if len(declared) > 1 and all(list(each) == sorted(each) for each in declared):
            return sorted(as_they_come)
    return next((list(each) for each in declared if len(each) == len(as_they_come)), as_they_come)


def check_order(joined: list[Any], each_codes: list[list[int]], what: str) -> None:
    """Raise unless ordered categories keep the order of each piece, given by its codes among the `joined`."""
    if any(codes != sorted(codes) for codes in each_codes):
        raise ConversionError(f"{what} is ordered differently in two of its parts. Give them one order.")
    followed = {low for codes in each_codes for low, high in itertools.pairwise(codes) if high == low + 1}
    for code, (low, high) in enumerate(itertools.pairwise(joined)):
        if code not in followed and not _is_plainly_before(low, high):
            raise ConversionError(
                f"{what} is ordered, but none of its parts says whether {low!r} or {high!r} comes first. "
                "Give them all the same categories."
            )


def _is_plainly_before(low: Any, high: Any) -> bool:
    """The alphabet says nothing of "low" and "high", but text that differs only in digits is in order."""
    if isinstance(low, str) and isinstance(high, str):
        return re.sub(r"\d", "0", low) == re.sub(r"\d", "0", high) and low < high
    try:
        return bool(low < high)
    except TypeError:
        return False
