"""Arrays as HDF5."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np

import crossdock as cd
from crossdock_files import _values
from crossdock_files._arrays import Array


def write_hdf5(value: Any, path: str, *, dataset: str | None = None, compression: str | None = None) -> None:
    with h5py.File(path, "w", track_order=True) as root:
        if _values.is_stream(value):
            _write_chunks(root, dataset or "data", value, compression)
            return
        value = _values.plain(value)
        if isinstance(value, Mapping | tuple):
            arrays = _values.named_arrays({dataset: value} if dataset else value, "/")
        else:
            arrays = {dataset or "data": _values.array(value)}
        for name, array in arrays.items():
            root.create_dataset(
                name, data=_storable(array, name), compression=compression if array.ndim else None
            )


def _write_chunks(root: Any, name: str, chunks: Any, compression: str | None) -> None:
    target = None
    for chunk in _values.chunks_of(chunks):
        array = _storable(np.atleast_1d(_values.array(chunk, "a chunk")), name)
        if target is None:
            row = array.shape[1:]
            target = root.create_dataset(
                name, (0, *row), array.dtype, maxshape=(None, *row), compression=compression
            )
        if (array.dtype, array.shape[1:]) != (target.dtype, target.shape[1:]):
            raise cd.ConversionError("its chunks differ in their dtype, or in the shape of a row.")
        start = len(target)
        target.resize(start + len(array), axis=0)
        target[start:] = array
    if target is None:
        raise cd.ConversionError("it has no chunks, and so no shape.")


def _storable(array: Array, name: str) -> Array:
    if array.dtype.kind in "UT" or (
        array.dtype.kind == "O" and all(type(item) is str for item in array.flat)
    ):
        return array.astype(object).astype(h5py.string_dtype())
    if array.dtype.hasobject or array.dtype.kind in "mM" or array.dtype.isbuiltin == 2:
        raise cd.ConversionError(f"{name!r} is {array.dtype}, which the format does not have.")
    return array
