"""Fields of samples that are no plain array: their rows are made when they are taken."""

from __future__ import annotations

import abc
import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from crossdock import ConversionError
from crossdock_tables._codings.numbers import Target, fitted
from crossdock_tables._frames.basics import Array, DType
from crossdock_tables._frames.columns.arrays import Selected, as_objects, select
from crossdock_tables._frames.columns.column import Column
from crossdock_tables._frames.datasets import map_fields
from crossdock_tables._views.selecting import select_later


class Field(abc.ABC):
    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice | Array) -> Array:
        """Positions count from 0 up."""
        return self._made(select(self.array, rows))

    @abc.abstractmethod
    def _made(self, chosen: Any) -> Array: ...

    def joiner(self) -> Callable[[Sequence[Array]], Array]:
        """What makes one batch of the rows that several fields like this one gave."""
        return np.concatenate


class Uncoded(Field):
    """Text, bytes, or anything else with no numeric meaning: a Python value for each row."""

    def _made(self, chosen: Any) -> Array:
        return as_objects(chosen)


class Gathered(Field):
    """The rows of a view, which lie among others."""

    def _made(self, chosen: Any) -> Array:
        return np.asarray(chosen)


def as_field(array: Any) -> Array | Field:
    return array if isinstance(array, np.ndarray) else Gathered(array)


def rows_of(field: Array | Field, rows: range | Array) -> Array | Field:
    """The same field with only these rows, which stay where they are."""
    if not isinstance(field, Field):
        return as_field(select_later(field, rows))
    fewer = copy.copy(field)
    fewer.array = Selected(field.array, rows)
    return fewer


class Cast(Field):
    """A tensor in another dtype."""

    def __init__(self, array: Any, dtype: DType) -> None:
        own = select(array, slice(0, 0)).dtype
        if own.kind not in "biufc" and not np.can_cast(own, np.float32):
            raise ConversionError(f"it holds {own}, which dtype= cannot cast to numbers.")
        super().__init__(array)
        self._target = Target(..., dtype, True, "nan")

    def _made(self, chosen: Any) -> Array:
        if not np.can_cast(chosen.dtype, self._target.dtype):
            numbers = chosen if chosen.dtype.kind in "biufc" else chosen.astype(np.float32)  # as bfloat16
            chosen = fitted(Column("number", numbers), self._target)
        return np.asarray(chosen, self._target.dtype)


def taken(field: Array | Field, rows: slice | Array) -> Array:
    chosen: Array = field[rows] if isinstance(field, Field) else select(field, rows)
    return chosen


def _taker(field: Any) -> Callable[[Array], Any]:
    chosen = field.array if type(field) is Gathered else None
    if isinstance(chosen, Selected) and type(chosen.array) is type(chosen.rows) is np.ndarray:
        take, places = _taker(chosen.array), np.asarray(chosen.rows)
        return lambda rows: take(places.take(rows).astype(np.intp))
    if type(field) is not np.ndarray:
        return field.__getitem__  # type: ignore[no-any-return]
    if field.flags.c_contiguous and field.flags.aligned:
        return functools.partial(field.take, axis=0)
    dtype, shape = field.dtype, field.shape[1:]
    if dtype.kind not in "biufc" or not (
        shape and 0 < field[:1].nbytes < 2**31 and field[:1].flags.c_contiguous
    ):
        return field.__getitem__
    # Such as windows that overlap. numpy copies one item of many bytes twice as fast as a row of numbers.
    items = field.reshape(len(field), -1).view(f"V{field[:1].nbytes}")[:, 0]
    row = np.dtype((dtype, shape))
    return lambda rows: items[rows].view(row)


def gatherer(fields: Any, convert: Callable[[Array], Any] | None) -> Callable[[Array], Any]:
    """A function from positions to those rows of `fields`. It runs for each batch, so it decides nothing."""

    def of_field(field: Any) -> Callable[[Array], Any]:
        take = _taker(field)
        return take if convert is None else lambda rows: convert(take(rows))

    def of_several(inner: Any) -> Callable[[Array], Any]:
        if isinstance(inner, dict):
            return lambda rows: {name: gather(rows) for name, gather in inner.items()}
        return lambda rows: tuple([gather(rows) for gather in inner])

    gather: Callable[[Array], Any] = map_fields(of_field, fields, pack=of_several)
    return gather
