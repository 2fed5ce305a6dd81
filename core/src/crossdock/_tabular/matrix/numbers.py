"""From a Column to numbers that fit a dtype: coding categories, filling nulls, refusing what would change."""

from __future__ import annotations

import dataclasses
import functools
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossdock._errors import ConversionError, shortlist
from crossdock._kernel.buffers import Array
from crossdock._types.columns.column import RAGGED, Column, sort_of
from crossdock._types.numpy.dtypes import DType

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT64: DType = np.dtype(np.int64)

_NULL, _UNKNOWN = -1, -2


def not_numbers(name: Any, holds: str, remedy: str = "") -> ConversionError:
    if not remedy:
        is_time = any(word in holds for word in ("timestamp", "date"))
        way = "Pass pad=" if holds == RAGGED else "Pass times=" if is_time else "Pass stack=False"
        remedy = f"{way}, convert it to numbers, or leave it out with exclude=."
    return ConversionError(f"column {name!r} holds {holds}, which has no numeric meaning. {remedy}")


def in_row(lead: str, row: Any, rows: int, first_row: int) -> str:
    """For a message about one of the `rows` of a block. The only row of a table needs no number."""
    return "" if (rows, first_row) == (1, 0) else f"{lead} in row {first_row + row}"


@dataclass(slots=True)
class Target:
    """What one column is to become, and what to advise if it cannot."""

    name: Any
    dtype: DType
    may_round: bool  # the caller chose the dtype, so integers may lose digits to it
    missing: Any  # "error", "nan", or the number, or numbers for a vector, to fill with
    dtype_option: str = "dtype"
    is_feature: bool = True
    first_row: int = 0
    after_advice: str = ""

    def fault(self, problem: str) -> ConversionError:
        return ConversionError(f"{'it' if self.name is ... else f'column {self.name!r}'} {problem}")

    def refuse_nulls(self, nulls: Array, kind: str = "missing values") -> None:
        rows = np.flatnonzero(nulls.reshape(len(nulls), -1).any(axis=1))
        where = in_row(f" in {len(rows):,} of its rows, first", rows[0], len(nulls), self.first_row)
        remedy = (
            "Pass missing= a number, 'nan', 'median' or a dict of those by column, or drop those rows."
            if self.is_feature
            else f"Drop those rows, or fill them with missing={{{self.name!r}: number}}."
        )
        raise self.fault(f"has {kind}{where}. {remedy}{self.after_advice}")

    def fill(self, nulls: Array) -> Any:
        if self.missing == "error":
            self.refuse_nulls(nulls)
        return np.nan if self.missing == "nan" else self.missing


def coded(column: Column, index: Mapping[Any, int], count: int, target: Target, unknown: str) -> Array:
    """The code in `index` of each row's value. There are `count` categories, so that is the code of other."""
    codes, own = column.factorized
    stranger = count if unknown == "other" else _UNKNOWN
    lookup = [index.get(value, stranger) for value in own]
    if stranger in lookup:
        _check_sorts(codes, own, index, target)
    narrow = np.min_scalar_type(-count - 2)
    is_same = lookup == list(range(len(own)))
    recoded = codes.astype(narrow, copy=False) if is_same else np.array([*lookup, _NULL], narrow)[codes]
    if _UNKNOWN in lookup and (strange := recoded == _UNKNOWN).any():
        if unknown != "missing":
            remedy = "Pass unknown='missing' or unknown='other'" if target.is_feature else "Drop those rows"
            strangers = shortlist((own[code] for code in np.unique(codes[strange])), 5)
            where = in_row(", first", strange.argmax(), len(codes), target.first_row)
            raise target.fault(
                f"has values that like= never saw: {strangers}{where}. {remedy}, or train with them."
                f"{target.after_advice}"
            )
        if target.missing == "error":
            target.refuse_nulls(strange, "unknown categories (which count as missing)")
    nulls = recoded < 0
    if target.is_feature and is_code(target.missing, count) and nulls.any():
        warnings.warn(
            f"missing={target.missing} is the code of a category of the column {target.name!r}, so its nulls "
            "become that category. Pass a number that is no code, such as -1.",
            stacklevel=2,
        )
    # Even with a chosen dtype, a code that is rounded would mean another category.
    return fitted(Column("number", recoded, nulls), dataclasses.replace(target, may_round=False))


def is_code(missing: Any, count: int) -> bool:
    """`missing in range(count)` would go through all codes, unless it is an int."""
    return isinstance(missing, int | float) and 0 <= missing < count and missing == int(missing)


def _check_sorts(codes: Array, own: Any, index: Mapping[Any, int], target: Target) -> None:
    """The number 10115 is no new category where the text "10115" is known: it was read as another type."""
    sorts = [None if value in index else sort_of(value) for value in own]
    for sort in set(sorts) - {None}:
        if index and not any(sort_of(known) == sort for known in index):
            rows = np.array([*(each == sort for each in sorts), False])[codes]
            if rows.any():
                known, row = next(iter(index)), rows.argmax()
                where = in_row(", which is", row, len(codes), target.first_row)
                raise target.fault(
                    f"takes {sort_of(known)} such as {known!r:.80}, not {own[codes[row]]!r:.80}{where}. "
                    "Give it the type that it had in training."
                )


def scaled(column: Column, mean: Any, deviation: Any, target: Target) -> Array:
    """Filled and scaled in float64, and rounded once."""
    if target.dtype.kind != "f" or column.values.dtype.kind == "c":
        raise target.fault("is scaled, so it needs real numbers and a float dtype=.")
    numbers, nulls = column.values.astype(np.float64), column.null_or_nan()
    if nulls.any():
        np.copyto(numbers, target.fill(nulls), where=nulls)
    with np.errstate(over="ignore"):
        numbers -= mean
        numbers /= deviation
        rounded: Array = numbers.astype(target.dtype, copy=False)
    if (infinite := np.isinf(rounded)).any() and np.isfinite(lost := column.values[infinite]).any():
        raise target.fault(
            f"holds {lost[np.isfinite(lost)][0]}, which {target.dtype} cannot hold once it is scaled. Pass a "
            "wider dtype=."
        )
    return rounded


def fitted(column: Column, target: Target) -> Array:
    """Numbers without nulls, safe to cast to the target's dtype. They are copied only to fill nulls."""
    values: Array = column.values
    if not values.size:
        return values
    if column.decimal and target.dtype.kind in "biu":
        raise target.fault(f"holds decimal fractions, so it needs a float {target.dtype_option}=.")
    keeps_nan = target.missing == "nan" and values.dtype == target.dtype
    if (keeps_nan or _holds_every(target.dtype, values.dtype)) and (
        column.nulls is None or not column.nulls.any()
    ):
        return values
    low, high = extremes = column.extremes()
    nulls = column.null_or_nan() if low != low or high != high else column.nulls
    if nulls is None or not nulls.any():
        _check_cast(values, extremes, target)
        return values
    fill = target.fill(nulls)
    if not holds_all(target.dtype, fill):
        raise target.fault(
            f"cannot have its missing values set to {fill!s:.80} as {target.dtype}. "
            f"Choose another missing= or {target.dtype_option}=."
        )
    present = np.where(nulls, values.dtype.type(0), values)
    _check_cast(present, Column("number", present).extremes(), target)
    filled = present.astype(target.dtype, copy=False)
    np.copyto(filled, np.array(fill, target.dtype), where=nulls)
    return filled


@functools.cache
def _holds_every(dtype: DType, source: DType) -> bool:
    """Whether no value of `source` needs a look. Floats may be NaN, and numpy lets int64 round to float64."""
    is_wider = dtype.kind in "biu" or dtype.itemsize > source.itemsize * (1 + (dtype.kind == "c"))
    return source.kind in "biu" and is_wider and np.can_cast(source, dtype)


def holds_all(dtype: DType, fill: Any) -> bool:
    """`fill` is "nan", a number, or the numbers of a vector."""
    return all(holds(dtype, each) for each in np.ravel(np.array(np.nan if fill == "nan" else fill, object)))


def holds(dtype: DType, number: Any) -> bool:
    """Whether `number` stays itself in `dtype`, apart from the rounding of a float."""
    low, high = _range_of(dtype)
    if dtype.kind in "fc":
        return not high < abs(number) < float("inf")
    return bool(low <= number <= high and number == int(number))


@functools.cache
def _range_of(dtype: DType) -> tuple[float, float]:
    if dtype.kind in "fc":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _check_cast(values: Array, extremes: tuple[Any, Any], target: Target) -> None:
    source, dtype = values.dtype, target.dtype
    if source == dtype or source.kind == "b":
        return
    if source.kind == dtype.kind == "f" and max(-extremes[0], extremes[1]) <= _range_of(dtype)[1]:
        return
    wider = f", or pass a wider {target.dtype_option}= if the framework has one" * bool(target.dtype_option)
    remedy = f"Convert or scale it first{wider}."
    if source.kind == "c" and dtype.kind != "c":
        raise target.fault(f"holds complex numbers, which {dtype} cannot hold. {remedy}")
    low, high = extremes
    if source.kind == "c" or float("inf") in (-low, high):  # the extremes say nothing of the finite values
        finite = np.concatenate([part[np.isfinite(part)] for part in (values.real, values.imag)])
        suspects = [finite.min().item(), finite.max().item(), *((low, high) if source.kind == "f" else ())]
    else:
        suspects = [low, high]
    if source.kind == "f" and dtype.kind in "biu":
        suspects += values[values != np.trunc(values)][:1].tolist()
    for number in suspects:
        if not holds(dtype, number):
            raise target.fault(f"holds {number}, which {dtype} cannot hold. {remedy}")
    if source.kind in "iu" and dtype.kind in "fc" and not target.may_round:
        _check_digits(values, max(-low, high), target)


def _check_digits(integers: Array, largest: int, target: Target) -> None:
    if largest <= 2 ** (np.finfo(target.dtype).nmant + 1):
        return
    with np.errstate(invalid="ignore", over="ignore"):
        floats = integers.astype(target.dtype).real
        # A float just past the integer range may be cast back to the very integer that was rounded.
        rounded = (floats.astype(integers.dtype) != integers) | (
            floats >= float(np.iinfo(integers.dtype).max + 1)
        )
    if rounded.any():
        option = target.dtype_option
        raise target.fault(
            f"holds the integer {integers[rounded][0]}, which {target.dtype} would round. Pass "
            f"{option}='{target.dtype}' to accept the rounding, or a wider {option}= if the framework "
            "has one."
        )
