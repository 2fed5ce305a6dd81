"""safetensors. The library checks a file, and the tensors are then viewed where they lie in it."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy

import crossdock as cd
from crossdock_files import _values
from crossdock_files._arrays import Array, Arrays, NamedArrays, Part, map_file, mapped_part
from crossdock_files._content import BLOCK_SIZE, Content
from crossdock_files._errors import reason
from crossdock_files._files import File

# The library's own numpy reader knows neither bfloat16 nor the 8-bit floats.
_DTYPES: dict[str, np.dtype[Any]] = {
    **{f"{kind}{8 * size}": np.dtype(f"<{kind.lower()}{size}") for kind in "IU" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BOOL": np.dtype(bool),
    "C64": np.dtype("<c8"),
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "F8_E4M3": np.dtype(ml_dtypes.float8_e4m3fn),
    "F8_E4M3FNUZ": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "F8_E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "F8_E5M2FNUZ": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "F8_E8M0": np.dtype(ml_dtypes.float8_e8m0fnu),
}


def open_safetensors(
    files: Sequence[File], *, dataset: str | None = None, block_size: int = BLOCK_SIZE
) -> Content:
    found = {file: _parts(file) for file in files}
    if dataset is None:
        return NamedArrays(found, block_size, stack=False)
    chosen = {file: {dataset: parts[dataset]} for file, parts in found.items() if dataset in parts}
    if not chosen:
        raise files[0].lacks("tensor", dataset, [name for parts in found.values() for name in parts])
    return Arrays([parts[dataset] for parts in chosen.values()], block_size)


def write_safetensors(value: Any, path: str, *, metadata: dict[str, str] | None = None) -> None:
    arrays = {}
    for name, array in _values.named_arrays(value, ".").items():
        little = array.dtype if array.dtype.isbuiltin == 2 else array.dtype.newbyteorder("<")
        if little not in _DTYPES.values():
            raise cd.ConversionError(f"{name!r} is {array.dtype}, which the format does not have. Use npz.")
        if name == "__metadata__":
            raise cd.ConversionError("the format reserves the name '__metadata__'.")
        # The library writes an array's memory as it lies, whatever its strides.
        arrays[name] = np.asarray(array, little, order="C")
    try:
        safetensors.numpy.save_file(arrays, path, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(f"cannot write safetensors: {reason(error)}.") from error


def _parts(file: File) -> dict[str, Part]:
    with file.reading("safetensors"), safetensors.safe_open(file.path, "numpy") as opened:
        slices = {name: opened.get_slice(name) for name in opened.offset_keys()}
        layouts = {name: (tuple(part.get_shape()), part.get_dtype()) for name, part in slices.items()}
    memory = functools.cache(lambda: map_file(file.path))

    def view(shape: tuple[int, ...], dtype: np.dtype[Any], offset: int) -> Array:
        return np.ndarray(shape, dtype, memory(), offset)

    # The library has checked that the tensors fill the rest of the file in this order, with no gaps.
    parts, offset = {}, 8 + int.from_bytes(file.head(8), "little")
    for name, (shape, kind) in layouts.items():
        if kind not in _DTYPES:
            raise file.error(f"{name!r} has the dtype {kind}, which numpy cannot hold.")
        dtype = _DTYPES[kind]
        parts[name] = mapped_part(file, functools.partial(view, shape, dtype, offset), shape, dtype)
        offset += math.prod(shape) * dtype.itemsize
    if offset != os.path.getsize(file.path):
        raise file.error("its tensors do not fill it.")
    return dict(sorted(parts.items()))
