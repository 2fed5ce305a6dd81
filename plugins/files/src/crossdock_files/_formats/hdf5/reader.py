"""The datasets of HDF5 files as arrays."""

from __future__ import annotations

import contextlib
import functools
import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import h5py
import numpy as np

import crossdock as cd
from crossdock_files import _extras
from crossdock_files._arrays import Array, Arrays, NamedArrays, Part, row_blocks
from crossdock_files._content import BLOCK_SIZE, Content
from crossdock_files._files import File
from crossdock_files._formats.hdf5 import datasets

Unpack = Callable[[Array, bool], Array]


def open_hdf5(
    files: Sequence[File],
    *,
    dataset: str | None = None,
    unpack: bool | None = None,
    block_size: int = BLOCK_SIZE,
) -> Content:
    packed: dict[str, list[tuple[Part, Unpack | None]]] = {}  # a lone dataset has the name ""
    for file in files:
        with file.reading("HDF5"), h5py.File(file.path, "r") as root:
            dataset = dataset or _only_dataset(file, root)
            if dataset not in root:
                raise file.lacks("dataset", dataset, datasets.names_below(file, root))
            paths = {"": dataset}
            if isinstance(top := root[dataset], h5py.Group):
                paths = {name: posixpath.join(dataset, name) for name in datasets.names_below(file, top)}
                datasets.refuse_pandas(file, root, list(paths.values()))
            if file is not files[0] and ("" in packed) != ("" in paths):
                raise file.error(f"{dataset!r} is a group in some of the files, and a dataset in others.")
            datasets.check_sizes(file, (root[path] for path in paths.values()))
            for name, path in paths.items():
                stored = _part(file, root[path], path)
                with _naming(file):
                    unpacker = None if unpack is False else cd.unpacker(root[path])
                packed.setdefault(name, []).append((stored, unpacker))
    if "" in packed:
        return Arrays(_unpacked(packed[""], bool(unpack), block_size), block_size)
    found: dict[File, dict[str, Part]] = {file: {} for file in files}
    for name, alike in packed.items():
        for part in _unpacked(alike, bool(unpack), block_size):
            found[part.file][name] = part
    return NamedArrays(found, block_size)


def _unpacked(found: Sequence[tuple[Part, Unpack | None]], floats: bool, block_size: int) -> list[Part]:
    """One dataset of each file. Labels and counts stay integers, unless one of the files needs a NaN."""

    def values(part: Part, unpack: Unpack, floats: bool) -> Part:
        def blocks(rows: int) -> Iterator[Array]:
            for block in part.blocks(rows):
                with _naming(part.file):
                    block = unpack(block, floats)
                yield block

        return Part(part.file, part.shape, unpack(np.empty(0, part.dtype), floats).dtype, blocks)

    tried = (values(part, unpack, False) for part, unpack in found if unpack)
    blocks = (
        each for part in tried if part.dtype.kind != "f" for each in part.blocks(part.rows_in(block_size))
    )
    floats = floats or any(block.dtype.kind == "f" for block in blocks)
    return [values(part, unpack, floats) if unpack else part for part, unpack in found]


@contextlib.contextmanager
def _naming(file: File) -> Iterator[None]:
    try:
        yield
    except cd.ConversionError as error:
        raise file.error(str(error)) from None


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
