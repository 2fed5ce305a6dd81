"""Sending arrays as the memory that they view, so that no worker copies one, and no view is expanded.

numpy's own pickle does that only for contiguous arrays of some dtypes, and torch's never does.
"""

from __future__ import annotations

import contextlib
import pickle
import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import IO, Any

import numpy as np

from crossdock_loader._buffers import ALIGNMENT, Array


def reduce_array(value: Any) -> tuple[Any, ...] | None:
    """What a pickler is to do with `value`, if it is an array whose memory can be shared."""
    if type(value) in (np.ndarray, np.memmap) and value.nbytes and not value.dtype.hasobject:
        low, high = _bounds(value)
        if high - low > value.nbytes:  # its gaps are more than its overlaps
            value = value.copy(order="K")
            low, high = _bounds(value)
        memory = pickle.PickleBuffer(_bytes_at(low, high, value, readonly=not value.flags.writeable))
        return _view, (type(value), value.shape, value.dtype, memory, value.ctypes.data - low, value.strides)
    torch = sys.modules.get("torch")
    if torch is not None and type(value) is getattr(torch, "Tensor", None) and not vars(value):
        with contextlib.suppress(RuntimeError, TypeError):  # such as bfloat16, a gradient or a GPU's memory
            return torch.from_numpy, (value.numpy(),)
    return None


def _view(cls: type[Array], *layout: Any) -> Array:
    array: Array = np.ndarray(*layout)
    return array if cls is np.ndarray else array.view(cls)


def _bounds(array: Array) -> tuple[int, int]:
    reaches = [(length - 1) * step for length, step in zip(array.shape, array.strides, strict=True)]
    low = array.ctypes.data + sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches)) + array.itemsize


def _bytes_at(low: int, high: int, owner: Any, *, readonly: bool) -> Any:
    interface = {"version": 3, "typestr": "|u1", "shape": (high - low,), "data": (low, readonly)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def write_once(file: IO[bytes], parts: Sequence[memoryview]) -> list[tuple[int, int]]:
    """Write the memory of `parts`, but only once where they overlap, and return where each one lies."""
    addresses = [np.frombuffer(part, np.uint8).ctypes.data for part in parts]
    spans = [(0, 0)] * len(parts)
    written = 0  # the address up to which the file holds memory
    for at in sorted(range(len(parts)), key=addresses.__getitem__):
        start, part = addresses[at], parts[at]
        if start >= written:
            file.write(bytes((start - file.tell()) % ALIGNMENT))  # as aligned as it is here
            written = start
        position = file.tell() - (written - start)
        written += file.write(part[written - start :])
        spans[at] = position, position + len(part)
    return spans
