"""The datasets of HDF5 files as arrays."""

from __future__ import annotations

import contextlib
import functools
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

import h5py
import numpy as np

import crossdock as cd
from crossdock_files import _extras
from crossdock_files._arrays import Array, Arrays, NamedArrays, Part, row_blocks
from crossdock_files._content import BLOCK_SIZE, Content
from crossdock_files._files import File
from crossdock_files._formats.hdf5 import datasets
from crossdock_files._formats.hdf5.packing import Packed, naming, unpacked


def open_hdf5(
    files: Sequence[File],
    *,
    dataset: str | None = None,
    unpack: bool | None = None,
    block_size: int = BLOCK_SIZE,
) -> Content:
    arrays: list[Packed] = []
    groups: dict[File, dict[str, Packed]] = {}

    def part(file: File, root: Any, name: str) -> Packed:
        stored = _part(file, source := root[name], name)
        with naming(file):
            return Packed(stored, None if unpack is False else cd.unpacker(source))

    for file in files:
        with file.reading("HDF5"), h5py.File(file.path, "r") as root:
            dataset = dataset or _only_dataset(file, root)
            if dataset not in root:
                raise file.lacks("dataset", dataset, datasets.names_below(file, root))
            if isinstance(root[dataset], h5py.Group):
                paths = {
                    name: posixpath.join(dataset, name) for name in datasets.names_below(file, root[dataset])
                }
                datasets.refuse_pandas(file, root, list(paths.values()))
                datasets.check_sizes(file, (root[path] for path in paths.values()))
                groups[file] = {name: part(file, root, path) for name, path in paths.items()}
            else:
                datasets.check_sizes(file, [root[dataset]])
                arrays.append(part(file, root, dataset))
        if arrays and groups:
            raise file.error(f"{dataset!r} is a group in some of the files, and a dataset in others.")
    if not groups:
        return Arrays(unpacked(arrays, bool(unpack), block_size), block_size)
    found: dict[File, dict[str, Part]] = {file: {} for file in groups}
    for name in dict.fromkeys(name for members in groups.values() for name in members):
        alike = [members[name] for members in groups.values() if name in members]
        for each in unpacked(alike, bool(unpack), block_size):
            found[each.file][name] = each
    return NamedArrays(found, block_size)


def _only_dataset(file: File, root: Any) -> str:
    names = datasets.names_below(file, root)
    datasets.refuse_pandas(file, root, names)
    if len(names) != 1:
        raise file.error(
            f"it has {len(names)} datasets: {cd.shortlist(names)}. Choose one with dataset=, or all with "
            "dataset='/'."
        )
    return names[0]


def _part(file: File, source: Any, name: str) -> Part:
    datasets.check(file, source, name)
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


@contextlib.contextmanager
def _opened(file: File, name: str) -> Iterator[Any]:
    with file.reading("HDF5"), h5py.File(file.path, "r") as root:
        try:
            yield root[name]
        except OSError as error:
            # Only now is it a fault, since a writer may skip a filter for any chunk.
            if lacking := datasets.missing_filter(root[name]):
                _extras.require("hdf5", f"the filter {lacking} of {name!r} in {file.name!r}", "hdf5plugin")
                raise file.error(
                    f"{name!r} is compressed with the filter {lacking}, which neither h5py nor hdf5plugin "
                    "has here. Name the folder of its plugin in HDF5_PLUGIN_PATH."
                ) from error
            raise


def _blocks(file: File, name: str, is_text: bool, rows: int) -> Iterator[Array]:
    with _opened(file, name) as source:
        dtype = _bare(source.dtype).base
        for block in row_blocks(source, _whole_chunks(source, rows)):
            if is_text:
                yield np.array([item.decode() for item in block.flat], object).reshape(block.shape)
            else:
                yield block.astype(dtype) if dtype.hasobject else block.astype(dtype, copy=False).view(dtype)


def _read_into(file: File, name: str, out: Array, rows: int) -> Iterator[Array]:
    """This takes no memory, however long a row or a chunk is."""
    with _opened(file, name) as source:
        rows = _whole_chunks(source, rows)
        for start in range(0, len(out), rows):
            piece = out[start : start + rows]
            source.read_direct(piece, np.s_[start : start + len(piece)])
            yield piece
