"""One column of any kind of table, in the few forms that a model can use."""

from __future__ import annotations

import datetime as dt
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from crossdock.extend import once
from crossdock_tables._frames.basics import Array

RAGGED = "sequences of different lengths"
TOO_LARGE = "integers too large for one numeric dtype"

_READ_TOGETHER = 256 << 10  # bytes of short columns, for which a call each would take longer than the reading


class Neighbours:
    """Columns of one dtype that lie in one array. Reading them together is faster, in either order."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        self._extremes: dict[int, tuple[Any, Any]] = {}

    def extremes(self, row: int) -> tuple[Any, Any]:
        if row not in self._extremes:
            own = self.rows[row]
            together = max(_READ_TOGETHER // own.nbytes, 1) if own.flags.c_contiguous else len(self.rows)
            first = row - row % together
            found = zip(*_extremes(self.rows[first : first + together], axis=1), strict=True)
            self._extremes.update(enumerate(found, first))
        return self._extremes[row]


@dataclass
class Column:
    kind: Literal["number", "category", "text", "other"]
    values: Any  # numbers with a row for each row; codes, -1 for null; text; for "other", what it holds
    nulls: Array | None = None  # in the shape of `values`. NaN counts as null without being marked here
    categories: list[Any] = field(default_factory=list)
    stored: bool = False  # `values` can be had from the stored table at no cost
    decimal: bool = False  # `values` are the floats nearest to decimal numbers
    neighbours: tuple[Neighbours, int] | None = None  # and its place among them

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one row."""
        return self.values.shape[1:] if self.kind == "number" else ()

    def null_or_nan(self) -> Array:
        """Of numbers. It reads them all."""
        nans: Array = self.values != self.values
        return nans if self.nulls is None else nans | self.nulls

    @property
    def is_all_null(self) -> bool:
        """Such a column may have lost its kind and shape."""
        if self.kind != "number":
            return False
        first = self.values.item(0) if self.values.size else np.nan
        if first == first and (self.nulls is None or not self.nulls.item(0)):
            return False  # without reading the rest
        return bool(self.null_or_nan().all())

    def with_shape(self, shape: tuple[int, ...]) -> Column:
        """Itself or, if it has another shape because it is all null, nulls of this shape."""
        if self.shape == shape:
            return self
        rows = (len(self.values), *shape)
        return Column("number", np.zeros(rows, bool), np.ones(rows, bool))

    @property
    def text_type(self) -> str:
        """Either "str" or "bytes" for text, and else empty."""
        if self.kind != "text":
            return ""
        if isinstance(self.values, np.ndarray):
            first = next(each for each in self.values if each is not None)
            return "bytes" if isinstance(first, bytes) else "str"
        return "bytes" if "binary" in str(self.values.type) else "str"

    @once
    def factorized(self) -> tuple[Array, list[Any]]:
        """Codes, -1 for null, and the value of each code."""
        if self.kind == "category":
            return self.values, self.categories
        if self.kind == "text":
            return _factorized(self.values)
        nulls, codes = self.null_or_nan(), np.full(len(self.values), -1)
        found, codes[~nulls] = np.unique(self.values[~nulls], return_inverse=True)
        return codes, found.tolist()

    def extremes(self) -> tuple[Any, Any]:
        """The least and greatest of one or more numbers, as Python's own, or NaN if there is one."""
        if self.neighbours is None:
            return _extremes(self.values, axis=None)
        return self.neighbours[0].extremes(self.neighbours[1])


def _extremes(values: Array, axis: int | None) -> tuple[Any, Any]:
    with np.errstate(invalid="ignore"):
        return values.min(axis).tolist(), values.max(axis).tolist()


def _factorized(text: Any) -> tuple[Array, list[Any]]:
    if isinstance(text, np.ndarray):
        found: dict[Any, int] = {None: -1}
        codes = np.fromiter((found.setdefault(each, len(found) - 1) for each in text), np.int64, len(text))
        return codes, list(found)[1:]
    chunks = text.dictionary_encode().chunks  # which all have the same dictionary
    indices = [
        (each.indices.fill_null(-1) if each.null_count else each.indices).to_numpy() for each in chunks
    ]
    codes = indices[0] if len(chunks) == 1 else np.concatenate([np.empty(0, np.int32), *indices])
    return codes, chunks[-1].dictionary.to_pylist() if chunks else []


def sort_of(value: Any) -> str:
    """Values of different sorts are never equal."""
    if isinstance(value, str | bytes):
        return "text" if isinstance(value, str) else "bytes"
    if isinstance(value, dt.datetime):
        return "times with a zone" if value.tzinfo else "times without a zone"
    if isinstance(value, dt.date):
        return "dates"
    return "numbers" if isinstance(value, numbers.Number | np.bool_) else "other values"


def other(what: object) -> Column:
    return Column("other", str(what))


def from_numpy(values: Array, *, stored: bool) -> Column:
    if values.dtype.kind in "OSUT" and values.ndim == 1:
        return _from_objects(values.astype(object, copy=False))
    if values.dtype.kind not in "biufc":
        return other(values.dtype)
    if not values.dtype.isnative:
        return Column("number", values.astype(values.dtype.newbyteorder("=")))
    return Column("number", values, stored=stored)


def spread(column: Column, present: Array) -> Column:
    """`column`, which has only the rows that are `present`, with null rows in the other places."""
    if present.all():
        return column
    shape = (len(present), *column.shape)
    values, nulls = np.zeros(shape, column.values.dtype), np.ones(shape, bool)
    values[present] = column.values
    nulls[present] = False if column.nulls is None else column.nulls
    return Column("number", values, nulls, decimal=column.decimal)


def _from_objects(objects: Array) -> Column:
    import pandas as pd

    nulls = pd.isna(objects)
    items = objects[~nulls].tolist()
    classes = set(map(type, items))

    def all_are(kind: Any) -> bool:
        return all(issubclass(cls, kind) for cls in classes)

    if items and (all_are(str) or all_are(bytes)):
        return Column("text", np.where(nulls, None, objects), nulls)  # type: ignore[call-overload]
    read: Callable[[list[Any]], Column]
    if all_are(numbers.Number | np.bool_) and np.timedelta64 not in classes:
        read = _from_numbers
    elif all_are(list | tuple | np.ndarray):
        read = _from_vectors
    else:
        return other("objects of type " + ", ".join(sorted(cls.__name__ for cls in classes)))
    column = read(items)
    return spread(column, ~nulls) if column.kind == "number" else column


def _is_integer(number: Any) -> bool:
    if isinstance(number, Decimal):  # written with no decimal places, as a database returns its integers
        return number.is_finite() and 0 <= int(number.as_tuple().exponent) < 20
    return isinstance(number, numbers.Integral)


def _from_numbers(items: list[Any]) -> Column:
    classes = set(map(type, items))
    integers = [int(item) for item in items if _is_integer(item)]
    if items and classes <= {bool, np.bool_}:
        return Column("number", np.array(items, bool))
    try:
        if items and len(integers) == len(items):
            return Column("number", np.array(integers, np.int64))
        if any(float(integer) != integer for integer in integers):
            raise OverflowError
    except OverflowError:
        return other(TOO_LARGE)
    if len(classes) == 1 and isinstance(items[0], np.inexact):
        return Column("number", np.array(items))
    is_real = all(issubclass(cls, numbers.Real | Decimal | np.bool_) for cls in classes)
    decimal = not all(issubclass(cls, int | float | complex | np.generic) for cls in classes)
    return Column("number", np.array(items, np.float64 if is_real else np.complex128), decimal=decimal)


def _from_vectors(items: list[Any]) -> Column:
    items = [np.asarray(item) if isinstance(item, np.matrix) else item for item in items]
    first = items[0]
    if all(
        type(item) is np.ndarray and (item.dtype, item.shape) == (first.dtype, first.shape) for item in items
    ):
        stack = np.stack(items)
        if stack.dtype != object:
            return from_numpy(stack, stored=False)
    if any(getattr(item, "ndim", 1) == 0 for item in items) or len(set(map(len, items))) > 1:
        return other(RAGGED)
    flat = [inner for item in items for inner in item]
    return grouped(_from_objects(np.fromiter(flat, object, len(flat))), len(items), (len(first),))


def grouped(flat: Column, rows: int, shape: tuple[int, ...]) -> Column:
    """`flat` with its rows gathered into `rows` groups, each of this `shape`."""
    if flat.kind != "number":
        return other(f"sequences of {flat.values if flat.kind == 'other' else flat.kind}")
    whole = (rows, *shape, *flat.shape)
    nulls = None if flat.nulls is None else flat.nulls.reshape(whole)
    return Column("number", flat.values.reshape(whole), nulls, stored=flat.stored, decimal=flat.decimal)
