"""The mean, deviation and median of a column, exactly, though only one block is read at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from crossdock._errors import ConversionError
from crossdock._kernel.buffers import Array
from crossdock._tabular.options import LEARNED, Policy
from crossdock._tabular.profiles import Feature, Profile
from crossdock._types.columns.table import Table

_DIGIT = 16  # bits of the median that one pass settles
_AT_ONCE = 1 << 22  # candidates for the median that are few enough to gather


def learn(table: Table, feature: Feature, found: Profile, policy: Policy, is_scaled: bool) -> dict[str, Any]:
    """What the `fills` and the `scales` of a Coding hold of a feature. Each place of a vector has its own."""
    if found.dtype.kind == "c":
        raise ConversionError(f"column {feature.name!r} holds complex numbers, from which no step learns.")
    fills, means, deviations = (np.zeros(found.shape) for _ in range(3))
    for element in np.ndindex(found.shape):
        if policy == "mean" or is_scaled:
            moments, rows = _all_moments(table, feature, element)
        if policy in LEARNED:
            fills[element] = moments.mean if policy == "mean" else _median(table, feature, element)
        if is_scaled:
            if policy not in ("nan", "error"):  # as they are after filling
                fill = fills[element] if isinstance(policy, str) else policy
                moments = moments.merged(Moments(rows - moments.rows, float(fill)))
            means[element], deviations[element] = moments.mean, moments.deviation()
    learned: dict[str, Any] = {"fills": fills.tolist()} if policy in LEARNED else {}
    return learned | ({"scales": (means.tolist(), deviations.tolist())} if is_scaled else {})


def _present(feature: Feature, element: tuple[int, ...], block: Table) -> Array:
    """The values that are not null, as float64. `element` is the place in a vector."""
    column = feature.read(block)
    if column.is_all_null:
        return np.empty(0)
    at: Any = (slice(None), *element)
    numbers: Array = column.values[at] if column.nulls is None else column.values[at][~column.nulls[at]]
    numbers = numbers.astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        if np.isfinite(numbers.sum()):
            return numbers
    return np.asarray(numbers[numbers == numbers])


class Moments(NamedTuple):
    rows: int = 0
    near: float = 0.0  # the mean is this and the `rest`, so that no digit is lost far from 0
    rest: float = 0.0
    squares: float = 0.0  # of the distances from the mean

    @property
    def mean(self) -> float:
        return self.near + self.rest

    def merged(self, other: Moments) -> Moments:
        if not (self.rows and other.rows):
            return self if self.rows else other
        rows, distance = self.rows + other.rows, (other.near - self.near) + (other.rest - self.rest)
        squares = self.squares + other.squares + distance * distance * self.rows * other.rows / rows
        return Moments(rows, self.near, self.rest + distance * other.rows / rows, squares)

    def deviation(self) -> float:
        """1 where the spread is no more than the error of rounding, as in a constant column."""
        variance, noise = self.squares / max(self.rows, 1), self.rows * np.finfo(np.float64).eps * self.mean
        return float(np.sqrt(variance)) if variance > noise * noise else 1.0


def _all_moments(table: Table, feature: Feature, element: tuple[int, ...]) -> tuple[Moments, int]:
    """Of the values that are not null, and the number of all rows."""
    total, rows = Moments(), 0
    for found, count in table.each(functools.partial(_moments, feature, element), feature.column):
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
        distances = numbers - (near := numbers.mean())
        rest = distances.mean()
        squares = np.square(distances, out=distances).sum() - rest * rest * len(numbers)
        return Moments(len(numbers), float(near), float(rest), max(float(squares), 0.0)), block.rows


def _median(table: Table, feature: Feature, element: tuple[int, ...]) -> float:
    """Exact, and 0 for no values. The column is never held whole, unless it is short."""
    read = functools.partial(_present, feature, element)

    def each(function: Callable[..., Any], prefix: int, bits: int) -> Iterator[Any]:
        return table.each(functools.partial(function, read, prefix, bits), feature.column)

    if table.is_one_block:
        candidates = table.run(read)
    else:
        rows = int((top := _histogram(each, 0, 0)).sum())
        candidates = np.array([_at_rank(each, rank, top) for rank in {(rows - 1) // 2, rows // 2} if rows])
    if not np.isfinite(found := _middle(candidates) if len(candidates) else 0.0):
        raise ConversionError(f"column {feature.name!r} is so often infinite that it has no finite median.")
    return found


def _histogram(each: Callable[..., Iterator[Any]], prefix: int, bits: int) -> Array:
    total = np.zeros(1 << _DIGIT, np.int64)
    for digits, counts in each(_digit_counts, prefix, bits):
        total[digits] += counts
    return total


def _middle(numbers: Array) -> float:
    numbers = np.partition(numbers, half := len(numbers) // 2)
    high = float(numbers[half])
    return high if len(numbers) % 2 else float(numbers[:half].max()) / 2 + high / 2


def _at_rank(each: Callable[..., Iterator[Any]], rank: int, found: Array) -> float:
    """Each pass counts the candidates by their next bits, until they are few enough to gather."""
    prefix = bits = 0
    while True:
        digit = int(found.cumsum().searchsorted(rank, "right"))
        rank, prefix, bits = rank - int(found[:digit].sum()), prefix << _DIGIT | digit, bits + _DIGIT
        if found[digit] <= _AT_ONCE or bits == 64:
            break
        found = _histogram(each, prefix, bits)
    if bits < 64:
        keys = np.concatenate(list(each(_keys, prefix, bits)))
        prefix = int(np.partition(keys, rank)[rank])
    return float(np.uint64(prefix ^ (2**63 if prefix >> 63 else 2**64 - 1)).view(np.float64))


def _keys(read: Callable[[Table], Array], prefix: int, bits: int, block: Table) -> Array:
    """Integers that sort as the numbers do, of those that start with the `bits` of `prefix`."""
    signed = read(block).view(np.int64)
    keys: Array = (signed ^ (signed >> 63 | np.int64(-(2**63)))).view(np.uint64)
    return keys[keys >> np.uint64(64 - bits) == np.uint64(prefix)] if bits else keys


def _digit_counts(
    read: Callable[[Table], Array], prefix: int, bits: int, block: Table
) -> tuple[Array, Array]:
    digits = (_keys(read, prefix, bits, block) >> np.uint64(64 - bits - _DIGIT)).astype(np.uint16)
    counts = np.bincount(digits)
    return (found := np.flatnonzero(counts)), counts[found]
