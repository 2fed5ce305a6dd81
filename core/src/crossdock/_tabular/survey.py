"""What a column holds: its kind, values, counts, mean and median. One block is read at a time."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from crossdock._errors import ConversionError
from crossdock._kernel.buffers import Array
from crossdock._tabular import times
from crossdock._types.columns.arrays import select
from crossdock._types.columns.column import RAGGED, Column
from crossdock._types.columns.table import Table

Reader = Callable[[Table], Array]

_DIGIT = 16  # bits of a number's rank that one pass settles
_AT_ONCE = 1 << 22  # candidates for the median that are few enough to gather


class Feature(NamedTuple):
    """A column of the table, or one part of a time in it."""

    name: Any
    column: Any
    part: str | None = None
    zone: Any = None

    def read(self, block: Table) -> Column:
        if self.part is None:
            return block[self.column]
        at, part = block.position(self.column), self.part

        def clock() -> Any:
            return times.clock(select(block.array(at)), self.zone, self.column, block.first_row)

        read = block.computed((at, self.zone), clock)
        return block.computed((at, self.zone, part), lambda: times.part_of(read, part))


def features_of(columns: list[Any], parts: dict[Any, list[str]], zones: dict[Any, Any]) -> list[Feature]:
    return [
        Feature(column if part is None else f"{column}_{part}", column, part, zones.get(column))
        for column in columns
        for part in parts.get(column) or [None]  # type: ignore[list-item]
    ]


class Profile(NamedTuple):
    kind: str
    shape: tuple[int, ...] = ()
    dtype: Any = None  # of numbers
    has_nulls: bool = False  # apart from NaN
    decimal: bool = False
    holds: str = ""  # for "other" what it is, and for "text" whether "str" or "bytes"
    is_blank: bool = False  # it has no value, so it may have lost its kind and shape


def profile(table: Table, feature: Feature) -> Profile:
    found = list(table.each(functools.partial(_profile, feature)))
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
    column = feature.read(block)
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
    found = table.values(at, list(table.each(functools.partial(_values, feature))))
    try:
        return found if kind == "category" and not table.notes(at).unordered else sorted(found)
    except TypeError:
        raise ConversionError(f"column {feature.name!r} holds values of several types. Convert it.") from None


def _values(feature: Feature, block: Table) -> list[Any]:
    column = feature.read(block)
    if column.kind == "other":
        raise ConversionError(f"column {feature.name!r} holds {column.values}, which cannot be categories.")
    return [] if column.is_all_null else column.factorized[1]


def counts(table: Table, feature: Feature) -> Counter[Any]:
    total: Counter[Any] = Counter()
    for found in table.each(functools.partial(_counts, feature)):
        total.update(found)
    return total


def _counts(feature: Feature, block: Table) -> dict[Any, int]:
    codes, own = feature.read(block).factorized
    return dict(
        zip(own, np.bincount(codes.astype(np.intp) + 1, minlength=len(own) + 1)[1:].tolist(), strict=True)
    )


def _present(feature: Feature, element: tuple[int, ...], block: Table) -> Array:
    """The values that are not null, as float64. `element` is the place in a vector."""
    column = feature.read(block)
    if column.is_all_null:
        return np.empty(0)
    at = (slice(None), *element)
    numbers = column.values[at] if column.nulls is None else column.values[at][~column.nulls[at]]
    numbers = numbers.astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        if np.isfinite(numbers.sum()):
            return numbers
    return np.asarray(numbers[numbers == numbers])


class Moments(NamedTuple):
    rows: int = 0
    mean: float = 0.0
    squares: float = 0.0  # of the distances from the mean

    def merged(self, other: Moments) -> Moments:
        if not (self.rows and other.rows):
            return self if self.rows else other
        rows, distance = self.rows + other.rows, other.mean - self.mean
        between = distance * distance * self.rows * other.rows / rows
        return Moments(rows, self.mean + distance * other.rows / rows, self.squares + other.squares + between)

    def deviation(self) -> float:
        """1 where the spread is no more than the error of rounding, as in a constant column."""
        variance, noise = self.squares / max(self.rows, 1), self.rows * np.finfo(np.float64).eps * self.mean
        return float(np.sqrt(variance)) if variance > noise * noise else 1.0


def moments(table: Table, feature: Feature, element: tuple[int, ...]) -> tuple[Moments, int]:
    """Of the values that are not null, and the number of all rows."""
    total, rows = Moments(), 0
    for found, count in table.each(functools.partial(_moments, feature, element)):
        total, rows = total.merged(found), rows + count
    if not np.isfinite([total.mean, total.squares]).all():
        raise ConversionError(
            f"column {feature.name!r} holds infinity or numbers near it, so it has no mean or deviation. "
            "Replace them with nulls, or leave the column out of scale= and missing=."
        )
    return total, rows


def _moments(feature: Feature, element: tuple[int, ...], block: Table) -> tuple[Moments, int]:
    numbers = _present(feature, element, block)
    if not len(numbers):
        return Moments(), block.rows
    with np.errstate(all="ignore"):
        distances = numbers - (rough := numbers.mean())
        slip = distances.mean()  # what the sum has lost, so that a constant column has its very value as mean
        squares = np.square(distances, out=distances).sum() - slip * slip * len(numbers)
        return Moments(len(numbers), float(rough + slip), max(float(squares), 0.0)), block.rows


def median(table: Table, feature: Feature, element: tuple[int, ...]) -> float:
    """Exact, and 0 for no values. The column is never held whole, unless it is short."""
    read = functools.partial(_present, feature, element)
    if table.is_one_block:
        numbers = table.run(read)
        return _middle(numbers) if len(numbers) else 0.0
    top = sum(table.each(functools.partial(_digit_counts, read, 0, 0)))
    if not (rows := int(np.sum(top))):
        return 0.0
    return _middle(np.array([_at_rank(table, read, rank, top) for rank in {(rows - 1) // 2, rows // 2}]))


def _middle(numbers: Array) -> float:
    numbers = np.partition(numbers, half := len(numbers) // 2)
    high = float(numbers[half])
    return high if len(numbers) % 2 else float(numbers[:half].max()) / 2 + high / 2


def _at_rank(table: Table, read: Reader, rank: int, found: Any) -> float:
    """Each pass counts the candidates by their next bits, until they are few enough to gather."""
    prefix = bits = 0
    while True:
        digit = int(found.cumsum().searchsorted(rank, "right"))
        rank, prefix, bits = rank - int(found[:digit].sum()), prefix << _DIGIT | digit, bits + _DIGIT
        if found[digit] <= _AT_ONCE or bits == 64:
            break
        found = sum(table.each(functools.partial(_digit_counts, read, prefix, bits)))
    if bits < 64:
        keys = np.concatenate(list(table.each(functools.partial(_keys, read, prefix, bits))))
        prefix = int(np.partition(keys, rank)[rank])
    return float(np.uint64(prefix ^ (2**63 if prefix >> 63 else 2**64 - 1)).view(np.float64))


def _keys(read: Reader, prefix: int, bits: int, block: Table) -> Array:
    """Integers that sort as the numbers do, of those that start with the `bits` of `prefix`."""
    signed = read(block).view(np.int64)
    keys: Array = (signed ^ (signed >> 63 | np.int64(-(2**63)))).view(np.uint64)
    return keys[keys >> np.uint64(64 - bits) == np.uint64(prefix)] if bits else keys


def _digit_counts(read: Reader, prefix: int, bits: int, block: Table) -> Array:
    digits = (_keys(read, prefix, bits, block) >> np.uint64(64 - bits - _DIGIT)).astype(np.uint16)
    return np.bincount(digits, minlength=1 << _DIGIT)
