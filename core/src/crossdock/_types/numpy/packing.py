"""NetCDF's conventions for numbers: small integers that stand for floats, and numbers that stand for gaps."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock._errors import ConversionError
from crossdock._kernel.buffers import Array

# What NetCDF fills the unwritten part of a variable with, and names in no attribute. Any byte is a value.
_UNWRITTEN = {"i2": -32767, "i4": -2147483647, "i8": -9223372036854775806}
_UNWRITTEN |= {"u2": 65535, "u4": 4294967295, "u8": 18446744073709551614}
_UNWRITTEN_FLOAT = 9.969209968386869e36


def unpacker(dataset: Any) -> Callable[[Array, bool], Array] | None:
    """A function `(stored, floats)` that gives the values of any block of an h5py `dataset`, or None if the
    stored numbers are the values.

    It applies NetCDF's attributes, and gives NaN for a gap. Integers that are not scaled stay integers,
    unless the block has a gap or `floats` is true.

    >>> import h5py
    >>> with h5py.File("packed.h5", "w") as file:
    ...     file["depth"] = np.array([10, 25], np.int16)
    ...     file["depth"].attrs["scale_factor"] = 0.5
    ...     cd.unpacker(file["depth"])(file["depth"][:], False).tolist()
    [5.0, 12.5]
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
    return None if is_plain else functools.partial(_unpack, name, stored, gaps, rules)


def _as_stored(mark: Any, own: np.dtype[Any], stored: np.dtype[Any]) -> Any:
    """An attribute need not have its dataset's type. None stands for one that no stored number can equal."""
    with np.errstate(all="ignore"):
        if own.kind == "f":
            return gap if np.isfinite(gap := np.array(mark).astype(own)) else None
        fitting = (gap for dtype in (own, stored) if (gap := np.array(mark).astype(dtype)) == mark)
        return next((gap.view(stored) for gap in fitting), None)


def _unpack(
    name: str, dtype: np.dtype[Any], gaps: Array, rules: tuple[Any, ...], block: Array, floats: bool
) -> Array:
    scale, offset, least, most = rules
    stored: Array = block.astype(block.dtype.newbyteorder("="), copy=False).view(dtype)
    is_gap = np.isin(stored, gaps)
    if least is not None:
        is_gap |= stored < least
    if most is not None:
        is_gap |= stored > most
    factors = [factor.dtype for factor in (scale, offset) if factor is not None]
    if not (factors or floats or is_gap.any()):
        return stored
    if not factors and dtype.kind != "f":
        kept = stored[~is_gap]
        if max(int(kept.max(initial=0)), -int(kept.min(initial=0))) > 2**53:
            raise ConversionError(f"{name!r} has integers that a float would change. Pass unpack=False.")
    values: Array = stored.astype(
        np.result_type(dtype, np.float32, *factors) if factors or dtype.kind != "f" else dtype
    )
    values[is_gap] = np.nan
    if scale is not None:
        values *= scale
    if offset is not None:
        values += offset
    return values
