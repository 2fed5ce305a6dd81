"""The default collation: each sample is written into the batch as it comes."""

from __future__ import annotations

import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from crossdock_loader._buffers import Allocate, Array
from crossdock_loader._errors import SampleError
from crossdock_loader._numbers import NUMBERS, as_array, first_changed
from crossdock_loader._structure import members, rebuild

_PLAIN_NUMBERS = {bool, int, float}


@dataclass
class Unwritten:
    """An array of a sample that is yet to be computed, so that it can be computed in its batch."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    write: Callable[[Array], object]


class Field(Protocol):
    def put(self, row: int, value: Any) -> None: ...

    def result(self) -> Any: ...


@dataclass
class _Batch:
    indices: Sequence[int]
    allocate: Allocate
    unallocated: list[_Arrays]


def begin_batch(first: Any, indices: Sequence[int], allocate: Allocate) -> Field:
    """An empty batch. Its first sample gives the structure, shapes and dtypes that the others must have."""
    batch = _Batch(indices, allocate, [])
    root = _field(batch, "", first)
    specs = [((len(indices), *field.shape), field.dtype) for field in batch.unallocated]
    for field, out in zip(batch.unallocated, allocate(specs), strict=True):
        field.out = out
    batch.unallocated.clear()  # a cycle would keep the batch's memory from being used again
    return root


def _field(batch: _Batch, path: str, first: Any) -> Field:
    return _FIELDS[_kind(first)](batch, path, first)


def _kind(value: Any) -> str:
    if isinstance(value, str | bytes | bytearray):
        return "object"
    if isinstance(value, (*NUMBERS, np.datetime64)):
        return "number"
    if isinstance(value, Unwritten | memoryview | array.array) or _is_tensor(value):
        return "array"
    if isinstance(value, list) and value and all(isinstance(item, NUMBERS) for item in value):
        return "numbers"
    return "object" if members(value) is None else "container"


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "__array__") or hasattr(value, "__array_interface__") or hasattr(value, "asnumpy")


def _array(value: Any) -> Array | Unwritten:
    if isinstance(value, Unwritten):
        return value
    return as_array(value.asnumpy() if hasattr(value, "asnumpy") else value)  # MXNet has no __array__


def _describe(value: Any) -> str:
    kind = _kind(value)
    if kind == "array":
        value = _array(value)
        return f"an array of {value.dtype} with shape {value.shape}"
    if kind == "numbers":
        return f"a list of {len(value)} numbers"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    if (parts := members(value)) is not None:
        return f"a {type(value).__name__} with the keys {list(parts)!r:.200}"
    return "None" if value is None else f"of type {type(value).__name__}"


class _Field:
    def __init__(self, batch: _Batch, path: str, first: Any) -> None:
        self._batch, self._path, self._first = batch, path, first

    def _unlike(self, value: Any) -> SampleError:
        return SampleError(
            f"{f'its member {self._path}' if self._path else 'it'} is {_describe(value)}, but in sample "
            f"{self._batch.indices[0]} it is {_describe(self._first)}. Make the samples alike with "
            "transform=, or join them with collate_fn=."
        )


class _Arrays(_Field):
    out: Array

    def __init__(self, batch: _Batch, path: str, first: Any) -> None:
        first = _array(first)
        super().__init__(batch, path, first)
        self.shape, self.dtype = first.shape, first.dtype
        if not self.dtype.isnative:
            self.dtype = self.dtype.newbyteorder("=")
        batch.unallocated.append(self)

    def put(self, row: int, value: Any) -> None:
        if type(value) is not np.ndarray or value.shape != self.shape or value.dtype != self.dtype:
            if _kind(value) not in ("array", "number"):
                raise self._unlike(value)
            given, value = value, _array(value)
            if value.shape != self.shape or not np.can_cast(value.dtype, self.dtype, "equiv"):
                raise self._unlike(given)
            if isinstance(value, Unwritten):
                value.write(self.out[row])
                return
        self.out[row, ...] = value

    def result(self) -> Array:
        return self.out


class _Objects(_Field):
    def __init__(self, batch: _Batch, path: str, first: Any) -> None:
        super().__init__(batch, path, first)
        self._values: list[Any] = []

    def put(self, row: int, value: Any) -> None:
        if type(value) is not str and _kind(value) != "object":
            raise self._unlike(value)
        self._values.append(value.copy() if type(value) is bytearray else value)

    def result(self) -> Any:
        return self._values


class _Numbers(_Objects):
    """The dtype is chosen last: the 0 of a first sample must not make integers of later fractions."""

    _row_shape: tuple[int, ...] = ()

    def put(self, row: int, value: Any) -> None:
        if type(value) not in _PLAIN_NUMBERS or type(value) is not type(self._first):
            if _kind(value) == "array" and not _array(value).shape:
                value = as_array(value)[()]
            if _kind(value) != "number" or _time_type(value) is not _time_type(self._first):
                raise self._unlike(value)
        self._values.append(value)

    def result(self) -> Array:
        values, rows = np.array(self._values), len(self._batch.indices)
        classes = set(map(type, self._values))
        if classes == {int} and values.dtype != np.int64:
            values = np.array(self._values, object)
        if classes != {float} and (at := first_changed(self._values, values)) is not None:
            raise SampleError(
                f"the integer {self._values[at]} of sample {self._batch.indices[at * rows // len(values)]} "
                f"does not fit the {'int64' if values.dtype.hasobject else values.dtype} of its batch."
            )
        (out,) = self._batch.allocate([((rows, *self._row_shape), values.dtype)])
        out[...] = values.reshape(out.shape)
        return out


def _time_type(value: Any) -> type | None:
    return type(value) if isinstance(value, np.datetime64 | np.timedelta64) else None


class _Vectors(_Numbers):
    def __init__(self, batch: _Batch, path: str, first: Any) -> None:
        super().__init__(batch, path, list(first))
        self._row_shape = (len(first),)

    def put(self, row: int, value: Any) -> None:
        plain = type(value) is list and set(map(type, value)) <= _PLAIN_NUMBERS
        if not (plain or _kind(value) == "numbers") or len(value) != len(self._first):
            raise self._unlike(value)
        self._values += value


class _Members(_Field):
    def __init__(self, batch: _Batch, path: str, first: Any) -> None:
        super().__init__(batch, path, first)
        parts = members(first) or {}
        self._fields = {key: _field(batch, f"{path}[{key!r}]", part) for key, part in parts.items()}
        self._puts = [field.put for field in self._fields.values()] if type(first) is tuple else None

    def put(self, row: int, value: Any) -> None:
        if type(value) is tuple and self._puts is not None and len(value) == len(self._puts):
            for at, put in enumerate(self._puts):
                put(row, value[at])
            return
        parts = value if type(value) is dict else members(value)
        if parts is None or parts.keys() != self._fields.keys():
            raise self._unlike(value)
        for key, field in self._fields.items():
            field.put(row, parts[key])

    def result(self) -> Any:
        return rebuild(type(self._first), {key: field.result() for key, field in self._fields.items()})


_FIELDS: dict[str, Callable[[_Batch, str, Any], Field]] = {
    "array": _Arrays,
    "number": _Numbers,
    "numbers": _Vectors,
    "container": _Members,
    "object": _Objects,
}
