"""From the values of a Column to the codes that they have in a Coding."""

from __future__ import annotations

import dataclasses
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from crossdock import ConversionError, shortlist
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.numbers import FLOAT64, Target, fitted, in_row
from crossdock_tables._codings.profiles import Feature
from crossdock_tables._frames.basics import Array, DType
from crossdock_tables._frames.columns.column import Column, sort_of

LOST_DIGITS = "So large a float has lost digits. Give integers, such as pandas' Int64."

_NULL, _UNKNOWN = -1, -2
_NARROW = (np.dtype(np.float16), np.dtype(np.float32))


class Known(NamedTuple):
    """The categories of a feature, or the classes of a label."""

    codes: dict[Any, int]
    size: int  # which is also the code of other
    lacks: set[tuple[str, int]]  # sorts of value that it was found not to have, and its size then
    unknown: str = "error"
    dtype: DType = FLOAT64  # in training
    had_nulls: bool = False
    may_fill: bool = True  # a null with the code of a category

    def is_taken(self, fill: Any) -> bool:
        """Whether a null that becomes `fill` would pass for a category, unasked."""
        is_code = isinstance(fill, int | float) and 0 <= fill < self.size and fill == int(fill)
        return is_code and not self.may_fill


def of_feature(coder: Coder, feature: Feature) -> Known:
    name, missing = feature.name, coder.missing
    return Known(
        coder.codes[name],
        len(coder.categories[name]),
        coder.memo.setdefault(("lacks", name), set()),
        coder.on_unknown,
        coder.trained_dtype(name),
        had_nulls=name in coder.dtypes and coder.dtypes[name][1],
        may_fill=isinstance(missing, dict) and (name in missing or feature.column in missing),
    )


def of_label(coder: Coder, name: Any) -> Known:
    """`name` counts only if the Coding has several labels."""
    classes: Any = coder.classes[name] if isinstance(coder.classes, dict) else coder.classes
    memo, key = coder.memo, ("classes", name if isinstance(coder.classes, dict) else None)
    if key not in memo:
        memo[key] = {value: code for code, value in enumerate(classes)}
    return Known(memo[key], len(classes), set())


def taken_code(name: Any, fill: Any, what: str = "nulls", after_advice: str = "") -> ConversionError:
    return ConversionError(
        f"column {name!r} has {what}, and missing={fill} is the code of one of its categories, which they "
        "would become. Pass missing= a number that is no code, such as -1, or a dict by column, in which "
        f"any number counts.{after_advice}"
    )


def coded(column: Column, known: Known, target: Target) -> Array:
    """The code of each row's value."""
    codes, own = column.factorized
    lookup = [known.codes.get(value, _UNKNOWN) for value in own]
    if own and isinstance(own[0], float) and isinstance(next(iter(known.codes), None), int):
        exact = 2 ** (np.finfo(_floats_of(column)).nmant + 1)
        rounded = [at for at, value in enumerate(own) if isinstance(value, float) and abs(value) >= exact]
        _refuse(column, rounded, known, target, LOST_DIGITS)
    if _UNKNOWN in lookup and known.codes:
        _look_again(column, lookup, known, target)
    if known.unknown == "other":
        lookup = [known.size if code == _UNKNOWN else code for code in lookup]
    narrow = np.min_scalar_type(-known.size - 2)
    is_same = lookup == list(range(len(own)))
    recoded = codes.astype(narrow, copy=False) if is_same else np.array([*lookup, _NULL], narrow)[codes]
    if _UNKNOWN in lookup and (strange := recoded == _UNKNOWN).any():
        if known.unknown != "missing":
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
    if known.is_taken(target.missing) and nulls.any():
        what = "nulls" if recoded[row := nulls.argmax()] == _NULL else "unknown values, which count as nulls"
        what += in_row(", first", row, len(codes), target.first_row)
        raise taken_code(target.name, target.missing, what, target.after_advice)
    # Even with a chosen dtype, a code that is rounded would mean another category.
    return fitted(Column("number", recoded, nulls), dataclasses.replace(target, may_round=False))


def _floats_of(column: Column) -> DType:
    return column.values.dtype if column.kind == "number" and column.values.dtype.kind == "f" else FLOAT64


def _refuse(column: Column, wrong: list[int], known: Known, target: Target, remedy: str) -> None:
    """The values at these places among the column's own, if a row has one."""
    (codes, own), first = column.factorized, next(iter(known.codes))
    if wrong and (rows := np.isin(codes, wrong)).any():
        where = in_row(", which is", row := rows.argmax(), len(codes), target.first_row)
        raise target.fault(
            f"takes {sort_of(first)} such as {first!r:.80}, not {own[codes[row]]!r:.80}{where}. {remedy}"
        )


def _look_again(column: Column, lookup: list[int], known: Known, target: Target) -> None:
    """A value that is not found may be a known one in another type. This finds its code, or refuses it."""
    own, first, floats = column.factorized[1], next(iter(known.codes)), _floats_of(column)
    sorts = {at: sort_of(own[at]) for at, code in enumerate(lookup) if code == _UNKNOWN}
    # The number 10115 is no new category where the text "10115" is known: it was read as another type.
    for sort in set(sorts.values()):
        if (sort, known.size) in known.lacks or not any(sort_of(value) == sort for value in known.codes):
            known.lacks.add((sort, known.size))
            wrong = [at for at in sorts if sorts[at] == sort]
            _refuse(column, wrong, known, target, "Give it the type that it had in training.")
    with np.errstate(over="ignore"):
        for at, sort in sorts.items():
            if sort == "numbers" and not isinstance(first, int) and _is_float(value := own[at], known.dtype):
                lookup[at] = known.codes.get(_as_trained(float(value), floats, first, known.dtype), _UNKNOWN)
            elif sort == "text" and not own[at] and known.had_nulls and target.missing != "error":
                lookup[at] = _NULL  # as an empty field of the training file was


def _is_float(number: Any, trained: DType) -> bool:
    """JSON writes a whole float as an integer, with the fewest digits that round to it."""
    if isinstance(number, int):
        return abs(number) < 2**128 and (trained in _NARROW or Decimal(str(float(number))) == number)
    return isinstance(number, float | Decimal)


def _as_trained(number: float, own: DType, first: Any, trained: DType) -> Any:
    """The 0.1 of a float32, of a float64 and of a decimal are one category."""
    narrow = own.type if own.itemsize < 8 else np.float32
    if not number.is_integer() and float(narrow(number)) == number:
        number = float(str(narrow(number)))  # the fewest digits that round to it
    if isinstance(first, Decimal):
        return Decimal(str(number))
    return float(trained.type(number)) if trained in _NARROW else number
