"""What a column holds: its kind, its values and their counts. One block is read at a time."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from crossdock import ConversionError
from crossdock_tables._codings import times
from crossdock_tables._frames.columns.arrays import Pieces, Selected, is_arrow, select
from crossdock_tables._frames.columns.column import RAGGED, Column
from crossdock_tables._frames.columns.nulls import OrNull
from crossdock_tables._frames.columns.repeated import without_repeats
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._views.sources import ViewTable

_PLAIN = re.compile(r"bool|u?int\d+|float|double|(large_)?string")


class Feature(NamedTuple):
    """A column of the table, or one part of a time in it."""

    name: Any
    column: Any
    part: str | None = None
    zone: Any = None
    # Whether the lists of its Coding name it. Searching those for each feature would take quadratic time.
    is_text: bool = False
    is_onehot: bool = False
    is_uncoded: bool = False

    def read(self, block: Table) -> Column:
        if self.part is None:
            return block[self.column]
        at, part = block.position(self.column), self.part

        def clock() -> Any:
            return times.clock(select(block.array(at)), self.zone, self.column, block.first_row)

        key = at, repr(self.zone)  # dateutil's zones have no hash
        return block.computed((*key, part), lambda: times.part_of(block.computed(key, clock), part))


class Profile(NamedTuple):
    kind: str
    shape: tuple[int, ...] = ()
    dtype: Any = None  # of numbers
    has_nulls: bool = False  # apart from NaN
    decimal: bool = False
    holds: str = ""  # for "other" what it is, and for "text" whether "str" or "bytes"
    is_blank: bool = False  # it has no value, so it may have lost its kind and shape

    @property
    def may_lack_code(self) -> bool:
        return self.has_nulls or (self.kind == "number" and self.dtype.kind == "f")


def profile(table: Table, feature: Feature) -> Profile:
    compute = _profile if table.is_one_block else _of_blocks
    return table.computed(("profile", feature.column, feature.part), lambda: compute(feature, table))


def _types_below(array: Any, may_have_nulls: bool = False) -> Iterator[tuple[str | None, bool]]:
    """For each stored piece, its type unless its values decide its profile, and whether nulls may come."""
    if isinstance(array, Pieces):
        for each in array.arrays:
            yield from _types_below(each, may_have_nulls)
    elif isinstance(array, Selected | OrNull):
        yield from _types_below(array.array, may_have_nulls or isinstance(array, OrNull))
    elif is_arrow(array) and _PLAIN.fullmatch(str(array.type)):
        yield str(array.type), may_have_nulls or array.null_count > 0
    else:
        is_plain = type(array) is np.ndarray and array.ndim == 1 and array.dtype.kind in "biuf"
        yield array.dtype.str if is_plain else None, may_have_nulls


def _of_blocks(feature: Feature, table: Table) -> Profile:
    """The rows of a view have to be gathered, so it is read only until the rest can add nothing."""
    array = table.array(table.position(feature.column)) if isinstance(table, ViewTable) else None
    types, may_have_nulls = map(set, zip(*_types_below(array), strict=True))
    is_settled, found = len(types) == 1 and None not in types, []
    for each in table.each(functools.partial(_profile, feature), feature.column):
        found.append(each)
        if is_settled and not each.is_blank and (each.has_nulls or not any(may_have_nulls)):
            break
    telling = [each for each in found if not each.is_blank] or [max(found, key=lambda each: len(each.shape))]
    first = next((each for each in telling if each.kind == "other"), telling[0])
    if first.kind != "other" and len(kinds := {each.holds or each.kind for each in telling}) > 1:
        return Profile("other", holds=f"objects of type {', '.join(sorted(kinds))}")
    if first.kind != "other" and len({each.shape for each in telling}) > 1:
        return Profile("other", holds=RAGGED)
    return first._replace(
        dtype=np.result_type(*{each.dtype for each in telling}) if first.kind == "number" else None,
        has_nulls=any(each.has_nulls for each in found),
        decimal=any(each.decimal for each in telling),
    )


def _profile(feature: Feature, block: Table) -> Profile:
    column = feature.read(without_repeats(block, feature.column))
    if column.kind == "other":
        return Profile("other", holds=column.values)
    nulls = column.values < 0 if column.kind == "category" else column.nulls
    has_nulls = nulls is not None and bool(nulls.any())
    if column.kind != "number":
        return Profile(column.kind, has_nulls=has_nulls, holds=column.text_type, is_blank=not block.rows)
    dtype, is_blank = column.values.dtype, column.is_all_null
    return Profile("number", column.shape, dtype, has_nulls, column.decimal, is_blank=is_blank)


def values(table: Table, feature: Feature, kind: str) -> list[Any]:
    """Categories in their declared order, and text or numbers in sorted order."""
    table, column = table.basis(feature.column)
    feature = feature._replace(column=column)
    at = table.position(feature.column)
    found = table.values(at, list(table.each(functools.partial(_values, feature), feature.column)))
    try:
        return found if kind == "category" and not table.metadata(at).unordered else sorted(found)
    except TypeError:
        raise ConversionError(f"column {feature.name!r} holds values of several types. Convert it.") from None


def _values(feature: Feature, block: Table) -> list[Any]:
    column = feature.read(without_repeats(block, feature.column))
    if column.kind == "other":
        raise ConversionError(f"column {feature.name!r} holds {column.values}, which cannot be categories.")
    return [] if column.is_all_null else column.factorized[1]


def counts(table: Table, feature: Feature) -> Counter[Any]:
    total: Counter[Any] = Counter()
    for found in table.each(functools.partial(_counts, feature), feature.column):
        total.update(found)
    return total


def _counts(feature: Feature, block: Table) -> dict[Any, int]:
    codes, own = feature.read(block).factorized
    found = np.bincount(codes.astype(np.intp) + 1, minlength=len(own) + 1)[1:]  # the first counts nulls
    return dict(zip(own, found.tolist(), strict=True))
