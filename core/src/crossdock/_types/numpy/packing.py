"""NetCDF's conventions for numbers: small integers that stand for floats, and numbers that stand for gaps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from crossdock._errors import ConversionError
from crossdock._kernel.buffers import Array

# What NetCDF fills the unwritten part of a variable with, and names in no attribute. Any byte is a value.
_UNWRITTEN = {"i2": -32767, "i4": -2147483647, "i8": -9223372036854775806}
_UNWRITTEN |= {"u2": 65535, "u4": 4294967295, "u8": 18446744073709551614}
_UNWRITTEN_FLOAT = 9.969209968386869e36


def unpacker(dataset: Any) -> Callable[[Array, bool], Array] | None:
    """A function `(stored, floats)` that gives the values of any block of an h5py dataset, or None if the
    stored numbers are the values.

    It applies NetCDF's attributes, and gives NaN for a gap. Integers that are not scaled stay integers,
    unless the block has a gap or `floats` is true.
    """
    if dataset.dtype.kind not in "iuf":
        return None
    attributes, name = dataset.attrs, dataset.name.lstrip("/")

    def numbers(key: str) -> Array:
        found = np.ravel(attributes.get(key, []))
        return found if found.dtype.kind in "iuf" else np.empty(0)

    def factor(key: str, neutral: int) -> Any:
        if key in attributes and len(numbers(key)) != 1:
            raise ConversionError(f"{name!r} is packed, but its {key} is not one number. Pass unpack=False.")
        return next((number for number in numbers(key) if number != neutral), None)

    def limit(key: str, at: int) -> Any:
        """One of another type may be in the units of the values, so it says nothing of the stored numbers."""
        both = numbers("valid_range")
        found = both[at : at + 1] if len(both) == 2 else numbers(key)
        return found.astype(own).view(stored)[0] if len(found) == 1 and found.dtype.name in types else None

    own = stored = dataset.dtype.newbyteorder("=")
    if own.kind == "i" and "true" in str(attributes.get("_Unsigned")).lower():
        stored = np.dtype(f"u{own.itemsize}")
    types = own.name, stored.name
    marks = [*numbers("_FillValue"), *numbers("missing_value")]
    if (fill := dataset.fillvalue.item()) == (
        _UNWRITTEN_FLOAT if own.kind == "f" else _UNWRITTEN.get(own.str[1:])
    ):
        marks.append(own.type(fill))
    gaps = np.array([gap for mark in marks if (gap := _as_stored(mark, own, stored)) is not None], stored)
    rules = factor("scale_factor", 1), factor("add_offset", 0), limit("valid_min", 0), limit("valid_max", 1)
    is_plain = stored == own and not gaps.size and all(rule is None for rule in rules)
    return None if is_plain else _Unpacker(name, stored, gaps, *rules).__call__


def _as_stored(mark: Any, own: np.dtype[Any], stored: np.dtype[Any]) -> Any:
    """An attribute need not have its dataset's type. None stands for one that no stored number can equal."""
    with np.errstate(all="ignore"):
        if own.kind == "f":
            return gap if np.isfinite(gap := np.array(mark).astype(own)) else None
        fitting = (gap for dtype in (own, stored) if (gap := np.array(mark).astype(dtype)) == mark)
        return next((gap.view(stored) for gap in fitting), None)


class _Unpacker(NamedTuple):
    name: str
    stored: np.dtype[Any]
    gaps: Array
    scale: Any
    offset: Any
    least: Any
    most: Any

    def __call__(self, block: Array, floats: bool) -> Array:
        stored = block.astype(block.dtype.newbyteorder("="), copy=False).view(self.stored)
        is_gap = np.isin(stored, self.gaps)
        if self.least is not None:
            is_gap |= stored < self.least
        if self.most is not None:
            is_gap |= stored > self.most
        factors = [factor.dtype for factor in (self.scale, self.offset) if factor is not None]
        if not (factors or floats or is_gap.any()):
            return stored
        if not factors and stored.dtype.kind != "f" and _would_round(stored[~is_gap]):
            raise ConversionError(f"{self.name!r} has integers that a float would change. Pass unpack=False.")
        is_float = not factors and stored.dtype.kind == "f"
        values = stored.astype(
            stored.dtype if is_float else np.result_type(stored.dtype, np.float32, *factors)
        )
        values[is_gap] = np.nan
        if self.scale is not None:
            values *= self.scale
        if self.offset is not None:
            values += self.offset
        return values


def _would_round(integers: Array) -> bool:
    return integers.size > 0 and max(int(integers.max()), -int(integers.min())) > 2**53
