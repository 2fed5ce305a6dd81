"""One order for the categories of several partitions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any


def joined_categories(each_declared: Iterable[list[Any]]) -> list[Any]:
    """As near as can be to those of the table in one piece, so that a label 0 or 1 keeps its code."""
    declared = list(dict.fromkeys(map(tuple, each_declared)))
    as_they_come = list(dict.fromkeys(value for each in declared for value in each))
    with contextlib.suppress(TypeError):  # pandas sorts those that it finds by itself
        if len(declared) > 1 and all(list(each) == sorted(each) for each in declared):
            return sorted(as_they_come)
    return next((list(each) for each in declared if len(each) == len(as_they_come)), as_they_come)
