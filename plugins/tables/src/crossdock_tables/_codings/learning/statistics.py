"""The mean, deviation and median of a column, exactly, though only one block is read at a time."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from crossdock import ConversionError
from crossdock_tables._codings.options import LEARNED, Policy
from crossdock_tables._codings.profiles import Feature, Profile
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.table import Table

_AT_ONCE = 1 << 22  # candidates for the medians, or counts of their digits, that are few enough to hold
_TILE = 1 << 17  # numbers of a column of vectors that stay in the cache
_SIGN = np.uint64(2**63)


def learn(table: Table, feature: Feature, found: Profile, policy: Policy, is_scaled: bool) -> dict[str, Any]:
    """What the `fills` and the `scales` of a Coding hold of a feature.

    Each place of a vector has its own, and one pass over the table serves them all.
    """
    if found.dtype.kind == "c":
        raise ConversionError(f"column {feature.name!r} holds complex numbers, from which no step learns.")
    with np.errstate(all="ignore"):
        fill, scale = _learned(table, feature, math.prod(found.shape), policy, is_scaled)

    def listed(numbers: Any) -> Any:
        if not found.shape:
            return np.asarray(numbers).item()
        return np.broadcast_to(numbers, math.prod(found.shape)).reshape(found.shape).tolist()

    learned: dict[str, Any] = {"fills": listed(fill)} if policy in LEARNED else {}
    return learned | ({"scales": (listed(scale.mean), listed(scale.deviation()))} if is_scaled else {})


def _learned(
    table: Table, feature: Feature, width: int, policy: Policy, is_scaled: bool
) -> tuple[Any, Moments]:
    """The fill, and the moments after filling."""
    moments, rows, fill = Moments(), 0, cast(Any, policy)
    if policy == "mean" or is_scaled:
        for of_block, count in table.each(functools.partial(_moments, feature), feature.column):
            moments, rows = moments.merged(of_block), rows + count
    if policy in LEARNED:
        fill = moments.mean if policy == "mean" else _medians(table, feature, width)
    if is_scaled and policy not in ("nan", "error"):
        moments = moments.merged(Moments(rows - moments.rows, np.asarray(fill, np.float64)))
    if not np.isfinite(moments.mean + 0 * moments.squares).all():
        raise ConversionError(
            f"column {feature.name!r} holds infinity or numbers near it, so it has no mean or deviation. "
            "Replace them with nulls, or leave the column out of scale= and missing=."
        )
    return fill, moments


def _places(feature: Feature, block: Table) -> Iterator[Array]:
    """Some rows at a time, as float64 with a column for each place. A null is NaN, or is left out."""
    column = feature.read(block)
    if column.is_all_null:
        return
    rows, width = len(column.values), math.prod(column.shape)
    values = column.values.reshape(rows, width)
    nulls = None if column.nulls is None else column.nulls.reshape(rows, width)
    if width == 1:
        yield _present(values[:, 0], None if nulls is None else nulls[:, 0])[:, None]
        return
    for start in range(0, rows, step := max(_TILE // width, 16)):
        numbers = values[start : start + step].astype(np.float64, order="C")
        if nulls is not None:
            numbers[nulls[start : start + step]] = np.nan
        yield numbers


def _present(values: Array, nulls: Array | None) -> Array:
    numbers: Array = (values if nulls is None else values[~nulls]).astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        if np.isfinite(numbers.sum()):
            return numbers
    return np.asarray(numbers[numbers == numbers])


class Moments(NamedTuple):
    """Each is one number, or an array with one for each place."""

    rows: Any = 0
    near: Any = 0.0  # the mean is this and the `rest`, so that no digit is lost far from 0
    rest: Any = 0.0
    squares: Any = 0.0  # of the distances from the mean

    @property
    def mean(self) -> Any:
        return self.near + self.rest

    def merged(self, other: Moments) -> Moments:
        if not np.count_nonzero(other.rows):
            return self
        if np.count_nonzero(self.rows) == 0 and np.count_nonzero(other.rows) == np.size(other.rows):
            return other
        rows, near = (
            self.rows + other.rows,
            np.where((self.rows == 0) & (other.rows > 0), other.near, self.near),
        )
        distance = np.where(other.rows > 0, (other.near - near) + (other.rest - self.rest), 0.0)
        divisor = rows + (rows == 0)
        squares = self.squares + other.squares + distance * distance * self.rows * other.rows / divisor
        return Moments(rows, near, self.rest + distance * other.rows / divisor, squares)

    def deviation(self) -> Any:
        """1 where the spread is no more than the error of rounding, as in a constant column."""
        deviation = np.sqrt(self.squares / (self.rows + (self.rows == 0)))
        return np.where(deviation > abs(self.rows * sys.float_info.epsilon * self.mean), deviation, 1.0)


def _moments(feature: Feature, block: Table) -> tuple[Moments, int]:
    """Of the values that are not null, and the number of all rows."""
    total = Moments()
    with np.errstate(all="ignore"):
        for numbers in _places(feature, block):
            rows: Any = len(numbers)
            if numbers.shape[1] == 1:  # for which plain numbers are quicker than arrays
                numbers, gaps = numbers[:, 0], None
            else:
                gaps = numbers != numbers
                numbers[gaps], rows = 0, rows - gaps.sum(0)
            divisor = rows + (rows == 0)
            distances = numbers - (near := numbers.sum(0) / divisor)
            if gaps is not None:
                distances[gaps] = 0
            rest = distances.sum(0) / divisor
            squares = np.square(distances, out=distances).sum(0) - rest * rest * rows
            total = total.merged(Moments(rows, near, rest, np.maximum(squares, 0.0)))
    return total, block.rows


def _medians(table: Table, feature: Feature, width: int) -> Array:
    """Exact, and 0 for no values. The column is never held whole, unless it is short."""
    if table.is_one_block:
        medians = table.run(functools.partial(_middles, feature, width))
    else:
        medians = _selected(lambda function: table.each(function, feature.column), feature, width)
    if not np.isfinite(medians).all():
        raise ConversionError(f"column {feature.name!r} is so often infinite that it has no finite median.")
    return medians


def _middles(feature: Feature, width: int, block: Table) -> Array:
    column, medians = feature.read(block), np.zeros(width)
    for at, place in enumerate(() if column.is_all_null else np.ndindex(column.shape)):
        index: Any = (slice(None), *place)
        numbers = _present(column.values[index], None if column.nulls is None else column.nulls[index])
        if len(numbers):
            numbers = np.partition(numbers, half := len(numbers) // 2)
            high = float(numbers[half])
            medians[at] = high if len(numbers) % 2 else float(numbers[:half].max()) / 2 + high / 2
    return medians


def _selected(each: Callable[[Callable[[Table], Any]], Iterator[Any]], feature: Feature, width: int) -> Array:
    """Each pass counts the candidates for the lower middle by their next bits, until they are few."""
    step = next((bits for bits in (16, 8) if width << bits <= 1 << 20), 4)
    places, prefixes, bits = np.arange(width), np.zeros(width, np.uint64), 0
    while bits < 64:
        counts = np.zeros((width, 1 << step), np.int64)
        for cells, found in each(functools.partial(_digit_counts, feature, prefixes, bits, step)):
            counts.reshape(-1)[cells] += found
        ends = counts.cumsum(1)
        if not bits:
            rows = ends[:, -1]
            ranks = np.maximum(rows - 1, 0) // 2
        digits = (ends > ranks[:, None]).argmax(1)
        left = counts[places, digits]
        ranks = ranks - (ends[places, digits] - left)
        prefixes, bits = prefixes << np.uint64(step) | digits.astype(np.uint64), bits + step
        if left.sum() <= _AT_ONCE:
            break
    if bits < 64 and left.any():
        gathered = each(functools.partial(_gathered, feature, prefixes, bits))
        of_place, keys = map(
            np.concatenate, zip(*(pair for pairs in gathered for pair in pairs), strict=True)
        )
        for at, own in enumerate(np.split(keys[of_place.argsort(kind="stable")], left.cumsum()[:-1])):
            prefixes[at] = np.partition(own, ranks[at])[ranks[at]] if len(own) else 0
    lows = np.where(
        rows > 0, np.where(prefixes >> np.uint64(63), prefixes ^ _SIGN, ~prefixes).view(np.float64), 0
    )
    if (rows % 2).all():
        return lows
    up_to, highs = np.zeros(width, np.int64), np.full(width, np.inf)
    for count, above in each(functools.partial(_beyond, feature, lows)):
        up_to, highs = up_to + count, np.minimum(highs, above)
    return np.where((up_to > rows // 2) | (rows == 0), lows, lows / 2 + highs / 2)


def _candidates(feature: Feature, prefixes: Array, bits: int, block: Table) -> Iterator[tuple[Array, Array]]:
    """The places and keys of the numbers that start with the `bits` of their prefix. Keys sort as they do."""
    for numbers in _places(feature, block):
        signed = numbers.view(np.int64)
        keys = (signed ^ (signed >> 63 | np.int64(-(2**63)))).view(np.uint64)
        chosen = numbers == numbers
        if bits:
            chosen &= keys >> np.uint64(64 - bits) == prefixes
        places = np.arange(len(prefixes), dtype=np.min_scalar_type(len(prefixes)))
        yield np.broadcast_to(places, keys.shape)[chosen], keys[chosen]


def _gathered(feature: Feature, prefixes: Array, bits: int, block: Table) -> list[tuple[Array, Array]]:
    return list(_candidates(feature, prefixes, bits, block))


def _digit_counts(
    feature: Feature, prefixes: Array, bits: int, step: int, block: Table
) -> tuple[Array, Array]:
    """Which next digits each place has, as cells of a matrix with a row for each place, and how often."""
    found = [np.empty(0, np.intp)]
    for places, keys in _candidates(feature, prefixes, bits, block):
        digits = (keys >> np.uint64(64 - bits - step)).view(np.int64) & (1 << step) - 1
        found.append(places.astype(np.intp) << step | digits)
    cells = np.concatenate(found)
    if 16 * len(cells) < len(prefixes) << step:  # as in a small partition
        return np.unique(cells, return_counts=True)
    counts = np.bincount(cells)
    return (cells := np.flatnonzero(counts)), counts[cells]


def _beyond(feature: Feature, lows: Array, block: Table) -> tuple[Any, Any]:
    """For each place, how many numbers are at most its low, and the least of the others."""
    count, least = np.zeros(len(lows), np.int64), np.full(len(lows), np.inf)
    for numbers in _places(feature, block):
        count += (numbers <= lows).sum(0)
        least = np.minimum(least, np.where(numbers > lows, numbers, np.inf).min(0, initial=np.inf))
    return count, least
