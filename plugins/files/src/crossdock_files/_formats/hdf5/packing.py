"""NetCDF's conventions for numbers: small integers that stand for floats, and numbers that stand for gaps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from crossdock_files._arrays import Array, Part
from crossdock_files._files import File

_UNWRITTEN = 9.969209968386869e36  # what NetCDF fills floats with, and names in no attribute


class _Packing(NamedTuple):
    stored: np.dtype[Any]
    scale: Any
    offset: Any
    gaps: Array

    @property
    def is_scaled(self) -> bool:
        return self.scale is not None or self.offset is not None

    @property
    def dtype(self) -> np.dtype[Any]:
        factors = [factor.dtype for factor in (self.scale, self.offset) if factor is not None]
        return np.result_type(self.stored, np.float32, *factors)

    def find_gaps(self, block: Array) -> Array:
        return np.isin(block.view(self.stored), self.gaps)

    def unpacked(self, block: Array) -> Array:
        values = block.view(self.stored).astype(self.dtype)
        if self.scale is not None:
            values *= self.scale
        if self.offset is not None:
            values += self.offset
        values[self.find_gaps(block)] = np.nan
        return values


class Unpacker:
    """Gives the values that the attributes of datasets describe. Unless asked to, it says so once."""

    def __init__(self, unpack: bool | None) -> None:
        self._unpack = unpack
        self._remarked: set[str] = set()

    def applied(self, part: Part, source: Any, name: str) -> Part:
        if self._unpack is False or (packing := _packing(part.file, source, name)) is None:
            return part
        file, exact = part.file, packing.stored.kind != "f" and not packing.is_scaled
        if packing.is_scaled:
            self._remark(file, name, "is packed, so its scale_factor and add_offset are applied")
        elif packing.stored != part.dtype:
            self._remark(file, name, "is marked _Unsigned, and is read so")
        keeps = exact and not self._unpack  # labels and counts stay integers, which have no NaN

        def blocks(rows: int) -> Iterator[Array]:
            for block in part.blocks(rows):
                gaps = packing.find_gaps(block)
                if name not in self._remarked and gaps.any():
                    fate = "it stays among the integers" if keeps else "it becomes NaN"
                    self._remark(file, name, f"has the fill value {block[gaps][0]} for gaps, and {fate}")
                if exact and not keeps and _would_round(block.view(packing.stored)[~gaps]):
                    raise file.error(f"{name!r} has integers that a float would change. Pass unpack=False.")
                yield block.view(packing.stored) if keeps else packing.unpacked(block)

        return Part(file, part.shape, packing.stored if keeps else packing.dtype, blocks)

    def _remark(self, file: File, name: str, what: str) -> None:
        if self._unpack is None and name not in self._remarked:
            file.warn(
                f"{name!r} {what}. Pass unpack=True for floats with NaN in the gaps, or "
                "unpack=False for the stored numbers."
            )
        self._remarked.add(name)


def _would_round(integers: Array) -> bool:
    return integers.size > 0 and max(int(integers.max()), -int(integers.min())) > 2**53


def _packing(file: File, source: Any, name: str) -> _Packing | None:
    if source.dtype.kind not in "iuf":
        return None

    def numbers(key: str) -> Array:
        found = np.ravel(source.attrs.get(key, []))
        return found if found.dtype.kind in "iuf" else np.empty(0)

    def factor(key: str, neutral: int) -> Any:
        if key in source.attrs and len(numbers(key)) != 1:
            raise file.error(f"{name!r} is packed, but its {key} is not one number. Pass unpack=False.")
        return next((number for number in numbers(key) if number != neutral), None)

    own = stored = np.dtype(source.dtype.str)
    if own.kind == "i" and "true" in str(source.attrs.get("_Unsigned")).lower():
        stored = np.dtype(own.str.replace("i", "u"))
    marks = [*numbers("_FillValue"), *numbers("missing_value")]
    marks += [_UNWRITTEN] * (own.kind == "f" and float(source.fillvalue) == _UNWRITTEN)
    gaps = [gap for mark in marks if (gap := _as_stored(mark, own, stored)) is not None]
    packing = _Packing(stored, factor("scale_factor", 1), factor("add_offset", 0), np.array(gaps, stored))
    return packing if packing.is_scaled or gaps or stored != own else None


def _as_stored(mark: Any, own: np.dtype[Any], stored: np.dtype[Any]) -> Any:
    """An attribute need not have its dataset's type. None stands for one that no stored number can equal."""
    with np.errstate(all="ignore"):
        if own.kind == "f":
            return gap if np.isfinite(gap := np.array(mark).astype(own)) else None
        fitting = (gap for dtype in (own, stored) if (gap := np.array(mark).astype(dtype)) == mark)
        return next((gap.view(stored) for gap in fitting), None)
