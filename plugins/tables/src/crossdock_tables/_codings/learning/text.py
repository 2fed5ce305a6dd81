"""Text whose codes would mislead a model: numbers that were read as text, and ids."""

from __future__ import annotations

import itertools
import re
from typing import Any

from crossdock import ConversionError, shortlist
from crossdock_tables._codings import profiles
from crossdock_tables._codings.profiles import Feature, Profile
from crossdock_tables._frames.columns.table import Table

_FEWEST_IDS = 100
_MOST_STRAYS = 3  # a column with more words than this holds names, some of which are digits
_MONEY = r"(?:[$¢-¥₠-₿]|USD|EUR|GBP)"
_DIGITS = r"(?:\d+(?:[,.' \xa0]\d{3})*(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
_NUMBER = re.compile(rf"\s*[-+(]?{_MONEY}?\s?[-+]?{_DIGITS}\s?(?:%|{_MONEY})?\)?\s*")


def refuse_numbers(name: Any, values: list[str]) -> None:
    """Digits alone are left as they are: they are text only where someone wanted that, as for postcodes."""
    strays: list[str] = []
    written = None
    for value in itertools.filterfalse(str.isdecimal, values):
        if len(value) < 40 and _NUMBER.fullmatch(value):
            written = written or value
        elif len(strays) == _MOST_STRAYS:
            return
        else:
            strays.append(value)
    marks = "".join(strays)
    # Beside few numbers, "3+" or a word is one more category.
    fewest = 10 if re.search(r"\d", marks) else len(strays) + 1 if re.search(r"\w", marks) else 1
    if (strays or written) and len(values) - len(strays) >= fewest:
        cause = f"{shortlist(strays)} among them" if strays else f"a form such as {written!r}"
        raise ConversionError(
            f"column {name!r} holds numbers as text, with {cause}, and its codes would follow the alphabet. "
            "Convert it, or read its file with null_values= or types=. If its values are categories, name it "
            "in categorical=."
        )


def refuse_ids(table: Table, feature: Feature, found: Profile, values: list[Any]) -> None:
    """Codes of sorted paths or ids tell a model where a row stands, and with that often its label."""
    table, column = table.basis(feature.column)
    if len(values) < _FEWEST_IDS or (len(values) < table.rows and not found.has_nulls):
        return
    counts = profiles.counts(table, feature._replace(column=column))
    if len(counts) >= _FEWEST_IDS and max(counts.values()) == 1:
        raise ConversionError(
            f"column {feature.name!r} holds text that never repeats, such as {values[0]!r:.80}, so its codes "
            "would only number the rows. Leave it out with exclude=, or name it in features= if you mean it."
        )
