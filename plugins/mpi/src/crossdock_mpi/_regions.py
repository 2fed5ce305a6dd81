"""Evenly spaced rows and columns of a matrix: what a rank holds, a block of a file, or their overlap."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = tuple[int, int]


class Region(NamedTuple):
    rows: range
    columns: range

    @classmethod
    def whole(cls, shape: Shape) -> Region:
        return cls(range(shape[0]), range(shape[1]))

    @property
    def shape(self) -> Shape:
        return len(self.rows), len(self.columns)

    @property
    def slices(self) -> tuple[slice, slice]:
        """Where the region lies in the whole matrix."""
        rows, columns = (slice(axis.start, axis.stop, axis.step) for axis in self)
        return rows, columns

    def cut(self, positions: Region) -> Region:
        """The rows and columns at these positions within the region."""
        rows, columns = positions.slices
        return Region(self.rows[rows], self.columns[columns])

    def __and__(self, other: Region) -> Region:
        return Region(_overlap(self.rows, other.rows), _overlap(self.columns, other.columns))


NOTHING = Region(range(0), range(0))


class Piece(NamedTuple):
    """A region, and its values."""

    region: Region
    values: Array

    def within(self, other: Region) -> Array:
        """A view of the values that also lie in `other`."""
        rows, columns = map(_positions, self.region & other, self.region)
        return self.values[rows, columns]


def tiles(shape: Shape, most: int, unit: Shape = (1, 1)) -> Iterator[Region]:
    """Cover `shape` with tiles of whole `unit`s, each of at most `most` elements or else of one unit."""
    if 0 in shape:
        return
    height, width = tile_shape(shape, most, unit)
    rows, columns = Region.whole(shape)
    for top in rows[::height]:
        for left in columns[::width]:
            yield Region(rows[top : top + height], columns[left : left + width])


def tile_shape(shape: Shape, most: int, unit: Shape = (1, 1)) -> Shape:
    """The shape of the largest of those tiles. They are as wide as can be, since rows are contiguous."""
    if 0 in shape:
        return 0, 0
    width = _longest(shape[1], most // min(unit[0], shape[0]), unit[1])
    return _longest(shape[0], most // width, unit[0]), width


def leading(buffer: Array, shape: tuple[int, ...]) -> Array:
    """The start of a flat buffer, as a contiguous array of `shape`."""
    return buffer[: math.prod(shape)].reshape(shape)


def as_columns(array: Array) -> Array:
    """A vector is a matrix of one column."""
    return array[:, np.newaxis] if array.ndim == 1 else array


def _longest(length: int, most: int, unit: int) -> int:
    return length if length <= most else min(length, max(most // unit, 1) * unit)


def _overlap(one: range, other: range) -> range:
    """By the Chinese remainder theorem."""
    common = math.gcd(one.step, other.step)
    if not one or not other or (other.start - one.start) % common:
        return range(0)
    period = other.step // common
    steps = (other.start - one.start) // common * pow(one.step // common, -1, period)
    step, low = one.step * period, max(one.start, other.start)
    return range(low + (one.start + steps * one.step - low) % step, min(one.stop, other.stop), step)


def _positions(part: range, whole: range) -> slice:
    if not part:
        return slice(0)
    return slice(whole.index(part[0]), whole.index(part[-1]) + 1, part.step // whole.step)
