"""From a Column to numbers that fit a dtype: filling nulls, scaling, and refusing what would change."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossdock import ConversionError
from crossdock_tables._frames.basics import Array, DType
from crossdock_tables._frames.columns.column import RAGGED, Column

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
INT64: DType = np.dtype(np.int64)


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
    # Whether the column's floats stand for integers. It is asked only where one of those could be rounded.
    is_integers: Callable[[], bool] | None = None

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
    if (infinite := np.isinf(rounded)).any():
        refuse_infinity(column, target)
        lost = np.where(nulls, target.fill(nulls), column.values) if nulls.any() else column.values
        raise target.fault(
            f"holds {lost[infinite][0]}, which {target.dtype} cannot hold once it is scaled. Pass a wider "
            "dtype=."
        )
    return rounded


def refuse_infinity(column: Column, target: Target, *, in_rows: bool = True) -> None:
    """The items of lists, end to end, are not `in_rows`."""
    if column.values.dtype.kind not in "fc" or not (infinite := np.isinf(column.values)).any():
        return
    if (infinite := infinite if column.nulls is None else infinite & ~column.nulls).any():
        where = in_row("", np.argwhere(infinite)[0, 0], len(infinite), target.first_row) * in_rows
        raise target.fault(
            f"holds infinity{where}. Give a finite number, or a null that missing= fills."
            f"{target.after_advice}"
        )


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
    if source.kind == dtype.kind == "f":
        largest = max(-extremes[0], extremes[1])
        may_lose = not target.may_round and largest > _exact_up_to(dtype) and source.itemsize > dtype.itemsize
        if may_lose and target.is_integers is not None and target.is_integers():
            is_whole = (np.abs(values) < 2.0**63) & (values == np.trunc(values))
            _check_digits(values[is_whole].astype(np.int64), largest, target)
        if largest <= _range_of(dtype)[1]:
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


@functools.cache
def _exact_up_to(dtype: DType) -> int:
    return int(2 ** (np.finfo(dtype).nmant + 1))


def _check_digits(integers: Array, largest: float, target: Target) -> None:
    if largest <= _exact_up_to(target.dtype):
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
