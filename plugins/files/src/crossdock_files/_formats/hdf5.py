"""HDF5, through h5py."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import h5py
import numpy as np

import crossdock as cd
from crossdock_files import _values
from crossdock_files._arrays import Array, Arrays, NamedArrays, Part, row_blocks
from crossdock_files._content import BLOCK_SIZE, Content
from crossdock_files._files import File


def open_hdf5(files: Sequence[File], *, dataset: str | None = None, block_size: int = BLOCK_SIZE) -> Content:
    arrays, groups = [], {}
    for file in files:
        with file.reading("HDF5"), h5py.File(file.path, "r") as root:
            dataset = dataset or _only_dataset(file, root)
            if dataset not in root:
                raise file.lacks("dataset", dataset, list(_datasets(root)))
            if isinstance(root[dataset], h5py.Group):
                names = list(_datasets(root[dataset]))
                groups[file] = {name: _part(file, root, f"{dataset}/{name}") for name in names}
            else:
                arrays.append(_part(file, root, dataset))
        if arrays and groups:
            raise file.error(f"{dataset!r} is a group in some of the files, and a dataset in others.")
    return NamedArrays(groups, block_size) if groups else Arrays(arrays, block_size)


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
    for chunk in chunks:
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


def _datasets(group: Any, prefix: str = "", above: tuple[Any, ...] = ()) -> Iterator[str]:
    """Every path to a dataset. h5py's own walk leaves out the second name of one, and soft links."""
    for name in group:
        item = group.get(name)  # None for a broken link
        if isinstance(item, h5py.Dataset):
            yield prefix + name
        elif isinstance(item, h5py.Group) and item not in (*above, group):
            yield from _datasets(item, f"{prefix}{name}/", (*above, group))


def _only_dataset(file: File, root: Any) -> str:
    names = list(_datasets(root))
    if len(names) != 1:
        raise file.error(
            f"it has {len(names)} datasets: {cd.shortlist(names)}. Choose one with dataset=, or all with "
            "dataset='/'."
        )
    return names[0]


def _part(file: File, root: Any, name: str) -> Part:
    source = root[name]
    if source.shape is None:
        raise file.error(f"{name!r} has no shape and no values.")
    is_text = source.dtype.kind == "O" and h5py.check_string_dtype(source.dtype) is not None
    if source.dtype.hasobject and not is_text and h5py.check_vlen_dtype(source.dtype) is None:
        raise file.error(
            f"{name!r} holds references, or records with text of any length, which have no array."
        )
    like = np.empty((0,), _bare(source.dtype))  # a dtype that is itself an array adds axes
    blocks = functools.partial(_blocks, file, name, is_text)
    numeric = source.dtype.kind in "iuf" and source.ndim and source.size
    read_into = functools.partial(_read_into, file, name) if numeric else None
    return Part(file, source.shape + like.shape[1:], like.dtype, blocks, read_into=read_into)


def _bare(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A dtype without the metadata that h5py hangs on it."""
    if dtype.subdtype is not None:
        return np.dtype((_bare(dtype.base), dtype.shape))
    if dtype.names is not None:
        return np.dtype([(name, _bare(dtype[name])) for name in dtype.names])
    return np.dtype(dtype.str)


def _whole_chunks(source: Any, rows: int) -> int:
    """About so many rows, such that no chunk is decompressed twice."""
    return max(1, rows // source.chunks[0]) * int(source.chunks[0]) if source.chunks else rows


def _blocks(file: File, name: str, is_text: bool, rows: int) -> Iterator[Array]:
    with file.reading("HDF5"), h5py.File(file.path, "r") as root:
        source = root[name]
        dtype = _bare(source.dtype).base
        for block in row_blocks(source, _whole_chunks(source, rows)):
            if is_text:
                yield np.array([item.decode() for item in block.flat], object).reshape(block.shape)
            else:
                yield block.astype(dtype) if dtype.hasobject else block.astype(dtype, copy=False).view(dtype)


def _read_into(file: File, name: str, out: Array, rows: int) -> Iterator[Array]:
    """This takes no memory, however long a row or a chunk is."""
    with file.reading("HDF5"), h5py.File(file.path, "r") as root:
        source = root[name]
        rows = _whole_chunks(source, rows)
        for start in range(0, len(out), rows):
            piece = out[start : start + rows]
            source.read_direct(piece, np.s_[start : start + len(piece)])
            yield piece
