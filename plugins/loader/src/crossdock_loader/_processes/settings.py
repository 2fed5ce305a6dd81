"""Noticing that the workers' copy of a job is out of date."""

from __future__ import annotations

import contextlib
import functools
import pickle
import zlib
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from crossdock_loader._job import Job
from crossdock_loader._processes.arrays import reduce_array
from crossdock_loader._sources.files import Files
from crossdock_loader._sources.stored import Rows

_MOST_OBJECTS = 2000
_MOST_MEMBERS = 100  # a longer list or dict is data, which only the checksum reads
_VALUES = (bool, int, float, complex, str, bytes)
_FIXED = (type, ModuleType, Rows, Files, *_VALUES)


class Settings:
    """The objects that the source and the functions refer to now, the nearest first, and their data."""

    def __init__(self, job: Job) -> None:
        self._objects: list[Any] = [job, len(job.source)]
        opened: set[int] = set()
        for each in self._objects:
            if len(self._objects) < _MOST_OBJECTS and id(each) not in opened:
                opened.add(id(each))
                self._objects += _members(each)
        self._checksum = 0
        with contextlib.suppress(RecursionError, pickle.PicklingError):  # what was read so far still counts
            _Reader(self, protocol=5).dump(self._objects)

    def write(self, data: Any) -> None:
        self._checksum = zlib.crc32(data, self._checksum)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Settings)
            and (self._checksum, len(self._objects)) == (other._checksum, len(other._objects))
            and all(map(_is_same, self._objects, other._objects))
        )

    __hash__ = None  # type: ignore[assignment]


class _Reader(pickle.Pickler):
    """Reads all data that a pickle would. Code, and whatever cannot be pickled, counts by its identity."""

    def reducer_override(self, value: Any) -> Any:
        if value is int:
            return NotImplemented
        cls = type(value)
        is_file = cls is np.memmap and not value.flags.writeable  # which may be larger than memory
        if not (is_file or issubclass(cls, type | FunctionType)):
            with contextlib.suppress(Exception):
                if isinstance(reduced := reduce_array(value) or value.__reduce_ex__(5), tuple):
                    return reduced
        return int, (id(value),)


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and type(one) in _VALUES and bool(one == other))


def _members(value: Any) -> Iterator[Any]:
    cls = type(value)  # and not isinstance, which a proxy would answer by loading what it stands for
    if issubclass(cls, _FIXED):
        return
    if cls in (list, tuple, dict):
        yield len(value)
        if len(value) <= _MOST_MEMBERS:
            yield from list(value.values()) if cls is dict else value
    elif cls is FunctionType:
        yield from (value.__globals__.get(name) for name in value.__code__.co_names)
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # it is empty
                yield cell.cell_contents
    elif cls is MethodType:
        yield value.__self__
    elif cls is functools.partial:
        yield from (value.func, *value.args, *value.keywords.values())
    elif cls.__dictoffset__:
        yield from list(object.__getattribute__(value, "__dict__").values())
        for base in cls.__mro__:
            if base.__module__ == "__main__" or "<locals>" in base.__qualname__:  # sent with what they use
                yield from (each for each in vars(base).values() if type(each) is FunctionType)
