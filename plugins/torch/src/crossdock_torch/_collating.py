"""Letting a stock DataLoader use a batch that was gathered at once, without taking it apart into rows.

The loader hands what `__getitems__` returned to its `collate_fn`. torch's own looks at the type of the
first sample only, and calls what is registered for that type. Any other `collate_fn` sees a list.
"""

from __future__ import annotations

import operator
from collections import UserList
from typing import Any

from crossdock.tabular import map_fields
from crossdock_torch._internals import collate, default_collate_fn_map


class _FirstTuple(tuple[Any, ...]):
    __slots__ = ()


class _FirstDict(dict[Any, Any]):
    __slots__ = ()


def row_of(fields: Any, index: int) -> Any:
    return map_fields(operator.itemgetter(index), fields)


class Batch(UserList[Any]):
    """A list of samples, which are made only if something other than the first is asked for."""

    def __new__(cls, fields: Any, length: int | None = None) -> Any:
        # torch copies a sequence by calling its type with a list.
        return list(fields) if length is None else super().__new__(cls)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Hugging Face's collators ask for a list. In a real one, C code would not wait for the samples."""
        return list

    def __init__(self, fields: Any, length: int) -> None:
        self._fields = fields
        self._length = length
        self._rows: list[Any] | None = None if length else []
        if length:
            self._first_as_made = row = row_of(fields, 0)
            copy = map_fields(lambda value: value, row)
            self._first = _FirstTuple(copy) if isinstance(row, tuple) else _FirstDict(copy)

    @property
    def data(self) -> list[Any]:
        if self._rows is None:
            self._rows = [_plain(self._first), *(row_of(self._fields, at) for at in range(1, self._length))]
        return self._rows

    @data.setter
    def data(self, rows: list[Any]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return self._length if self._rows is None else len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._first if index == 0 and self._rows is None else self.data[index]

    def __copy__(self) -> Any:
        return list(self.data)

    def __iter__(self) -> Any:
        return iter(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.data,)

    def whole(self) -> Any:
        """The gathered fields, or None if the samples may have been changed since."""
        untouched = self._rows is None and map_fields(id, self._first) == map_fields(id, self._first_as_made)
        return self._fields if untouched else None


def _plain(sample: Any) -> Any:
    if type(sample) is _FirstTuple:
        return tuple(sample)
    return dict(sample) if type(sample) is _FirstDict else sample


def _as_collated(fields: Any) -> Any:
    """torch turns a tuple into a list, and gathers the text in one into a tuple. Only a dict keeps a list."""
    if isinstance(fields, tuple):
        return list(fields)
    return {name: list(field) if isinstance(field, tuple) else field for name, field in fields.items()}


def _collate(batch: Any, *, collate_fn_map: Any = None) -> Any:
    fields = batch.whole() if isinstance(batch, Batch) else None
    if fields is None:
        return collate([_plain(sample) for sample in batch], collate_fn_map=collate_fn_map)
    return map_fields(lambda field: tuple(field) if type(field) is list else field, fields, pack=_as_collated)


default_collate_fn_map[_FirstTuple] = default_collate_fn_map[_FirstDict] = _collate
