"""npy and npz. Nothing is ever unpickled."""

from __future__ import annotations

import functools
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

import crossdock as cd
from crossdock_files import _extras, _scratch, _values
from crossdock_files._arrays import Array, Arrays, NamedArrays, Part, map_file, mapped_part, row_blocks
from crossdock_files._content import BLOCK_SIZE, Content
from crossdock_files._files import File

Archives = Callable[[File], zipfile.ZipFile]

_LONGEST_HEADER = 1 << 20
_GREATEST_GROWTH = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}


def open_npy(files: Sequence[File], *, block_size: int = BLOCK_SIZE) -> Content:
    return Arrays([_npy_part(file) for file in files], block_size)


def open_npz(files: Sequence[File], *, dataset: str | None = None, block_size: int = BLOCK_SIZE) -> Content:
    # Opening an archive lists all its members, so one stays open. It closes itself when it is dropped.
    archives: Archives = functools.lru_cache(1)(lambda file: zipfile.ZipFile(file.path))
    found = {file: _npz_parts(file, dataset, archives) for file in files}
    if dataset is not None:
        return Arrays([parts[dataset] for parts in found.values()], block_size)
    if all(
        parts.keys() >= {"format", "shape", "data"} and not parts["format"].shape for parts in found.values()
    ):
        _extras.require("sparse", f"the sparse matrix in {files[0].name!r}")
        from crossdock_files._formats.sparse_npz import SparseNpz

        return SparseNpz(files, block_size)
    return NamedArrays(found, block_size)


def write_npy(value: Any, path: str) -> None:
    with open(path, "wb") as file:
        npy.write_array(file, _storable(_values.array(value), "the array"), allow_pickle=False)


def write_npz(value: Any, path: str, *, compression: str | None = None) -> None:
    if compression not in (None, "deflate"):
        raise cd.ConversionError(f"compression= takes 'deflate' or None, not {compression!r}.")
    value = _values.plain(value)
    if _values.is_sparse(value):
        from scipy import sparse

        with open(path, "wb") as file:
            sparse.save_npz(
                file, value.tocsr() if value.format in ("lil", "dok") else value, bool(compression)
            )
        return
    if isinstance(value, np.ndarray):
        value = (value,)
    # numpy's savez would take arrays named file or allow_pickle for its own arguments.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED if compression else zipfile.ZIP_STORED) as archive:
        for name, array in _values.named_arrays(value, "/").items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, _storable(array, repr(name)), allow_pickle=False)


def _storable(array: Array, what: str) -> Array:
    if array.dtype.hasobject:
        raise cd.ConversionError(
            f"{what} holds Python objects, which would need pickle. Use astype(str) for text."
        )
    if array.dtype.isbuiltin == 2:
        raise cd.ConversionError(f"{what} is {array.dtype}, which would come back as bytes. Use safetensors.")
    return array


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    version = npy.read_magic(stream)
    if version not in ((1, 0), (2, 0), (3, 0)):
        raise ValueError(f"its version {version} is unknown")
    read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read(stream, max_header_size=_LONGEST_HEADER)
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, and loading those could run code")
    if version == (3, 0):  # is version 2 in UTF-8, and numpy has no public reader for it
        dtype = npy.descr_to_dtype(_recoded(dtype.descr))
    return shape, fortran, dtype


def _recoded(description: Any) -> Any:
    if isinstance(description, str):
        return description.encode("latin-1").decode()
    return (
        type(description)(map(_recoded, description))
        if isinstance(description, list | tuple)
        else description
    )


def _npy_part(file: File) -> Part:
    with file.reading("npy"), open(file.path, "rb") as stream:
        shape, fortran, dtype = _header(stream)
        offset = stream.tell()
        _check_size(stream.seek(0, 2) - offset, shape, dtype)

    def view() -> Array:
        return np.ndarray(shape, dtype, map_file(file.path), offset, order="F" if fortran else "C")

    return mapped_part(file, view, shape, dtype)


def _check_size(size: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if size != (needed := math.prod(shape) * dtype.itemsize):
        problem = "it is cut short" if size < needed else "more follows the array"
        raise ValueError(f"{problem}: {dtype} of shape {shape} takes {needed:,} bytes, and it has {size:,}")


def _check_claim(info: zipfile.ZipInfo, archive_size: int) -> None:
    """The archive's list of members may be as wrong as an array's header."""
    most = _GREATEST_GROWTH.get(info.compress_type, math.inf) * min(info.compress_size, archive_size)
    if info.file_size > most:
        raise ValueError(f"it claims a size of {info.file_size:,} bytes, which the archive cannot hold")


def _npz_parts(file: File, only: str | None, archives: Archives) -> dict[str, Part]:
    with file.reading("npz"):
        archive = archives(file)
        members = {
            info.filename.removesuffix(".npy"): info for info in archive.infolist() if not info.is_dir()
        }
        if only is not None and only not in members:
            raise file.lacks("array", only, members)
        parts = {}
        for name, info in members.items():
            if only in (None, name):
                with file.reading(f"npz, in {name!r}"), archive.open(info) as stream:
                    shape, _, dtype = _header(stream)
                    _check_claim(info, os.path.getsize(file.path))
                    _check_size(info.file_size - stream.tell(), shape, dtype)
                parts[name] = Part(
                    file, shape, dtype, functools.partial(_member_blocks, file, archives, info)
                )
    return parts


def _member_blocks(file: File, archives: Archives, info: zipfile.ZipInfo, rows: int) -> Iterator[Array]:
    with file.reading("npz"), archives(file).open(info) as stream:
        shape, fortran, dtype = _header(stream)
        if not fortran and shape:
            for start in range(0, max(1, shape[0]), rows):
                block = (min(rows, shape[0] - start), *shape[1:])
                yield np.ndarray(block, dtype, stream.read(math.prod(block) * dtype.itemsize))
            return
        (data,) = _scratch.allocate([((math.prod(shape) * dtype.itemsize,), np.dtype(np.uint8))])
        for start in range(0, len(data), BLOCK_SIZE):
            data[start : start + BLOCK_SIZE] = np.frombuffer(stream.read(BLOCK_SIZE), np.uint8)
    yield from row_blocks(np.ndarray(shape, dtype, data, order="F"), rows)
