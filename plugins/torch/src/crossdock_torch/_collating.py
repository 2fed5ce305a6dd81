"""Letting a stock DataLoader use a batch that was gathered at once, without taking it apart into rows.

The loader hands what `__getitems__` returned to its `collate_fn`. torch's own looks at the type of the
first sample only, and calls what is registered for that type. Any other `collate_fn` sees a list.
"""

from __future__ import annotations

import functools
import operator
from collections import UserList
from typing import Any

from torch.utils.data._utils.collate import collate, default_collate_fn_map

from crossdock.tabular import map_fields


class _FirstTuple(tuple[Any, ...]):
    __slots__ = ()


class _FirstDict(dict[Any, Any]):
    __slots__ = ()


def row_of(fields: Any, index: int) -> Any:
    return map_fields(operator.itemgetter(index), fields)


class Batch(UserList[Any]):
    """A list of samples, which are made only if something other than the first is asked for."""

    def __new__(cls, fields: Any, length: int | None = None) -> Any:
        # UserList makes slices, sums and copies by calling the class with a list.
        return list(fields) if length is None else super().__new__(cls)

    def __init__(self, fields: Any, length: int) -> None:
        self._fields = fields
        self._length = length

    @functools.cached_property
    def _first(self) -> Any:
        row = row_of(self._fields, 0)
        self._first_as_made = map_fields(id, row), row
        copy = map_fields(lambda value: value, row)
        return _FirstTuple(copy) if isinstance(row, tuple) else _FirstDict(copy)

    @functools.cached_property
    def data(self) -> list[Any]:  # type: ignore[override]
        return [
            row_of(self._fields, index) if index else _plain(self._first) for index in range(self._length)
        ]

    def __len__(self) -> int:
        return len(self.data) if "data" in vars(self) else self._length

    def __getitem__(self, index: Any) -> Any:
        return self._first if index == 0 and self._length and "data" not in vars(self) else self.data[index]

    def __iter__(self) -> Any:
        return iter(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.data,)

    def whole(self) -> Any:
        """The gathered fields, or None if the samples may have been changed since."""
        untouched = "data" not in vars(self) and map_fields(id, self._first) == self._first_as_made[0]
        return self._fields if untouched else None


def _plain(sample: Any) -> Any:
    if type(sample) is _FirstTuple:
        return tuple(sample)
    return dict(sample) if type(sample) is _FirstDict else sample


def _as_collated(fields: Any, *, in_tuple: bool = False) -> Any:
    """torch turns a tuple into a list, and gathers the text in one into a tuple."""
    if isinstance(fields, tuple):
        return [_as_collated(field, in_tuple=True) for field in fields]
    if isinstance(fields, dict):
        return {name: _as_collated(field) for name, field in fields.items()}
    return tuple(fields) if in_tuple and isinstance(fields, list) else fields


def _collate(batch: Any, *, collate_fn_map: Any = None) -> Any:
    fields = batch.whole() if isinstance(batch, Batch) else None
    if fields is None:
        return collate([_plain(sample) for sample in batch], collate_fn_map=collate_fn_map)
    return _as_collated(fields)


default_collate_fn_map[_FirstTuple] = default_collate_fn_map[_FirstDict] = _collate
