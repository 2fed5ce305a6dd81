"""The default collation: each sample is written into the batch as it comes."""

from __future__ import annotations

import abc
import array
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import crossdock as cd
from crossdock_loader._buffers import Allocate, Array, native
from crossdock_loader._errors import SampleError
from crossdock_loader._numbers import NUMBERS, as_array, first_changed
from crossdock_loader._structure import members, rebuild

_PLAIN_NUMBERS = {bool, int, float}
_SMALL_ROW = 2048  # bytes


@dataclass
class Unwritten:
    """An array of a sample that is yet to be computed, so that it can be computed in its batch."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    write: Callable[[Array], object]


@dataclass
class _Batch:
    indices: Sequence[int]
    allocate: Allocate
    unallocated: list[_Arrays]


def collate(samples: Iterator[Any], indices: Sequence[int], allocate: Allocate) -> Callable[[], Any]:
    """Take in all samples, and return the function that completes their batch.

    The first sample gives the structure, shapes and dtypes that the others must have.
    """
    first = next(samples)
    batch = _Batch(indices, allocate, [])
    root = _kind(first)(batch, "", first)
    specs = [((len(indices), *field.shape), field.dtype) for field in batch.unallocated]
    for field, out in zip(batch.unallocated, allocate(specs), strict=True):
        field.begin(out)
    batch.unallocated.clear()  # a cycle would keep the batch's memory from being used again
    root.put(first)
    root.extend(samples)
    return root.result


def _kind(value: Any) -> type[_Field]:
    if type(value) is np.ndarray:
        return _Arrays
    if isinstance(value, str | bytes | bytearray):
        return _Objects
    if isinstance(value, (*NUMBERS, np.datetime64)):
        return _Numbers
    if isinstance(value, Unwritten | memoryview | array.array) or _is_tensor(value):
        return _Arrays
    if isinstance(value, list) and value and all(isinstance(item, NUMBERS) for item in value):
        return _Vectors
    return _Objects if members(value) is None else _Members


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "__array__") or hasattr(value, "__array_interface__") or hasattr(value, "asnumpy")


def _array(value: Any) -> Array | Unwritten:
    if type(value) is np.ndarray or isinstance(value, Unwritten):
        return value
    return as_array(value.asnumpy() if hasattr(value, "asnumpy") else value)  # MXNet has no __array__


def _labels(value: Any) -> list[str]:
    """The text labels of a Series, or of the columns of a DataFrame."""
    labels = value.axes[-1] if hasattr(value, "iloc") else None
    return labels.tolist() if labels is not None and labels.inferred_type == "string" else []


def _describe(value: Any) -> str:
    kind = _kind(value)
    if kind is _Arrays:
        value = _array(value)
        return f"an array of {value.dtype} with shape {value.shape}"
    if kind is _Vectors:
        return f"a list of {len(value)} numbers"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    if (parts := members(value)) is not None:
        return f"a {type(value).__name__} with the keys {list(parts)!r:.200}"
    return "None" if value is None else f"of type {type(value).__name__}"


class _Field(abc.ABC):
    def __init__(self, batch: _Batch, path: str, first: Any) -> None:
        self._batch, self._path, self._first = batch, path, first

    @abc.abstractmethod
    def put(self, value: Any) -> None:
        """Add the next row."""

    @abc.abstractmethod
    def result(self) -> Any: ...

    def extend(self, values: Iterator[Any]) -> None:
        for value in values:
            self.put(value)

    def _unlike(self, value: Any) -> SampleError:
        return SampleError(
            f"{f'its member {self._path}' if self._path else 'it'} is {_describe(value)}, but in sample "
            f"{self._batch.indices[0]} it is {_describe(self._first)}. Make the samples alike with "
            "transform=, or join them with collate_fn=."
        )


class _Arrays(_Field):
    def __init__(self, batch: _Batch, path: str, first: Any) -> None:
        self._labels, first = _labels(first), _array(first)
        super().__init__(batch, path, first)
        self.shape, self.dtype = first.shape, native(first.dtype)
        batch.unallocated.append(self)

    def begin(self, out: Array) -> None:
        self._out, self._rows = out, 0
        # Assigning a small row costs about twice what writing its bytes to a file in memory does.
        self._is_small = 0 < out.nbytes <= _SMALL_ROW * len(out) and not self.dtype.hasobject
        self._bytes = io.BytesIO(bytes(out.nbytes if self._is_small else 0))

    def put(self, value: Any) -> None:
        if type(value) is not np.ndarray or value.shape != self.shape or value.dtype != self.dtype:
            value = self._checked(value)
            if isinstance(value, Unwritten):
                value.write(row := self._out[self._rows])
                value = row  # numpy assigns an array to itself at no cost
        if self._is_small:
            self._bytes.write(value.tobytes())
        else:
            self._out[self._rows, ...] = value
            self._rows += 1

    def _checked(self, given: Any) -> Array | Unwritten:
        if _kind(given) not in (_Arrays, _Numbers):
            raise self._unlike(given)
        if self._labels and (labels := _labels(given)) != self._labels and set(labels) == set(self._labels):
            raise SampleError(
                f"it has the labels {cd.shortlist(labels, 5)}, which sample {self._batch.indices[0]} has "
                "in another order. Select them in one order, or give to_numpy() to stack by position."
            )
        value = _array(given)
        if value.shape != self.shape or not np.can_cast(value.dtype, self.dtype, "equiv"):
            raise self._unlike(given)
        return value if isinstance(value, Unwritten) else value.astype(self.dtype, copy=False)

    def extend(self, values: Iterator[Any]) -> None:
        if not self._is_small:
            return super().extend(values)
        write: Callable[[Any], object] = self._bytes.write
        shape, dtype, ndarray = self.shape, self.dtype, np.ndarray
        length = shape[0] if len(shape) == 1 else None  # quicker to compare than a shape
        for value in values:  # the usual case of `put`, without the call
            if (
                type(value) is ndarray
                and value.dtype is dtype
                and (len(value) == length if value.ndim == 1 else value.shape == shape)
            ):
                try:
                    write(value)
                except ValueError:  # it is not in C order, and probably no later one is
                    write = self._write_copy
                    write(value)
            else:
                self.put(value)
        return None

    def _write_copy(self, value: Array) -> None:
        self._bytes.write(value.tobytes())

    def result(self) -> Array:
        if self._is_small:
            self._out.ravel().view(np.uint8).data[:] = self._bytes.getvalue()
        return self._out


class _Objects(_Field):
    def __init__(self, batch: _Batch, path: str, first: Any) -> None:
        super().__init__(batch, path, first)
        self._values: list[Any] = []

    def put(self, value: Any) -> None:
        if type(value) is not str and _kind(value) is not _Objects:
            raise self._unlike(value)
        self._values.append(value.copy() if type(value) is bytearray else value)

    def result(self) -> Any:
        return self._values


class _Numbers(_Objects):
    """The dtype is chosen last: the 0 of a first sample must not make integers of later fractions."""

    _row_shape: tuple[int, ...] = ()

    def put(self, value: Any) -> None:
        if type(value) is not type(self._first):
            if _kind(value) is _Arrays and not _array(value).shape:
                value = as_array(value)[()]
            if _kind(value) is not _Numbers or _time_type(value) is not _time_type(self._first):
                raise self._unlike(value)
        self._values.append(value)

    def result(self) -> Array:
        values, rows = np.array(self._values), len(self._batch.indices)
        classes = set(map(type, self._values))
        if classes == {int} and values.dtype != np.int64:
            values = np.array(self._values, object)
        if classes != {float} and (at := first_changed(self._values, values)) is not None:
            raise SampleError(
                f"the {'time' if _time_type(self._values[at]) else 'integer'} {self._values[at]} of sample "
                f"{self._batch.indices[at * rows // len(values)]} does not fit the "
                f"{'int64' if values.dtype.hasobject else values.dtype} of its batch."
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

    def put(self, value: Any) -> None:
        plain = type(value) is list and set(map(type, value)) <= _PLAIN_NUMBERS
        if not (plain or _kind(value) is _Vectors) or len(value) != len(self._first):
            raise self._unlike(value)
        self._values += value


class _Members(_Field):
    def __init__(self, batch: _Batch, path: str, first: Any) -> None:
        super().__init__(batch, path, first)
        parts = members(first) or {}
        self._fields = {key: _kind(part)(batch, f"{path}[{key!r}]", part) for key, part in parts.items()}
        self._puts = [field.put for field in self._fields.values()] if type(first) is tuple else None

    def put(self, value: Any) -> None:
        if type(value) is tuple and self._puts is not None and len(value) == len(self._puts):
            for at, put in enumerate(self._puts):
                put(value[at])
            return
        parts = value if type(value) is dict else members(value)
        if parts is None or parts.keys() != self._fields.keys():
            raise self._unlike(value)
        for key, field in self._fields.items():
            field.put(parts[key])

    def result(self) -> Any:
        return rebuild(type(self._first), {key: field.result() for key, field in self._fields.items()})
