"""From an Arrow array to buffers that hold its own rows only, and start at row zero.

Arrow's IPC writer is no use here: it aligns buffers to 8 bytes, and keeps all the text of a sliced view.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from crossdock.extend import byte_view
from crossdock_tables._frames.basics import Array

_types = pa.types
_VIEWS = {pa.string_view().id, pa.binary_view().id}
_BINARIES = {kind.id for kind in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary())}
_LARGE = {
    kind.id
    for kind in (
        pa.large_string(),
        pa.large_binary(),
        pa.large_list(pa.null()),
        pa.large_list_view(pa.null()),
    )
}


def is_view(kind: Any) -> bool:
    return kind.id in _VIEWS


def _is_binary(kind: Any) -> bool:
    return kind.id in _BINARIES


def _offset_dtype(kind: Any) -> type:
    return np.int64 if kind.id in _LARGE else np.int32


class Flattener:
    """Collects the buffers of any number of arrays under the names "0", "1" and so on."""

    def __init__(self) -> None:
        self.buffers: dict[str, memoryview] = {}

    def describe(self, array: Any) -> dict[str, Any]:
        while isinstance(array.type, pa.BaseExtensionType):
            array = array.storage
        if is_view(array.type):
            array = _compact_views(array)
        buffers, children = _parts(array)
        layout = {"length": len(array), "nulls": array.null_count, "buffers": [self._add(b) for b in buffers]}
        return layout | {"children": [self.describe(child) for child in children]} if children else layout

    def _add(self, data: Any) -> str | None:
        if data is None:
            return None
        # Read-only, so that under `convert` no tensor made from it can write into the caller's table.
        self.buffers[name := str(len(self.buffers))] = byte_view(data).toreadonly()
        return name


def _parts(array: Any) -> tuple[list[Any], list[Any]]:
    """The buffers and children of `array`, as the Arrow columnar format orders them."""
    kind, start, length = array.type, array.offset, len(array)
    if _types.is_null(kind):
        return [None], []
    if _types.is_run_end_encoded(kind):
        return [None], _runs(array)
    buffers = array.buffers()
    if _types.is_union(kind):
        return _union_parts(array, buffers)
    validity = _bits(buffers[0], start, length) if array.null_count else None
    if _types.is_struct(kind):
        return [validity], [array.field(at) for at in range(kind.num_fields)]
    if _types.is_fixed_size_list(kind):
        return [validity], [array.values.slice(start * kind.list_size, length * kind.list_size)]
    if _types.is_boolean(kind):
        return [validity, _bits(buffers[1], start, length)], []
    if is_view(kind):
        return [validity, _slice(buffers[1], 16 * start, 16 * length), *(b or b"" for b in buffers[2:])], []
    if _types.is_list_view(kind) or _types.is_large_list_view(kind):
        offsets, sizes = (_numbers(buffer, _offset_dtype(kind), start, length) for buffer in buffers[1:3])
        used = sizes > 0
        low, high = (int(offsets[used].min()), int((offsets + sizes)[used].max())) if used.any() else (0, 0)
        if (low, high) != (0, len(array.values)):
            offsets = np.where(used, offsets - low, 0).astype(offsets.dtype)
        return [validity, offsets, sizes], [array.values.slice(low, high - low)]
    if _is_binary(kind) or kind.num_fields:  # what is left with a field is a list or a map
        dtype = _offset_dtype(kind)
        offsets = _numbers(buffers[1], dtype, start, length + 1) if length else np.zeros(1, dtype)
        low, high = int(offsets[0]), int(offsets[-1])
        offsets = offsets - offsets[0] if low else offsets
        if _is_binary(kind):
            return [validity, offsets, _slice(buffers[2], low, high - low)], []
        return [validity, offsets], [array.values.slice(low, high - low)]
    # A dictionary is kept whole, unused entries too: they are the declared categories.
    children = [array.dictionary] if _types.is_dictionary(kind) else []
    width = kind.bit_width // 8
    return [validity, _slice(buffers[1], width * start, width * length)], children


def _slice(buffer: Any, start: int, size: int) -> Any:
    return memoryview(buffer)[start : start + size] if size else b""


def _numbers(buffer: Any, dtype: type, start: int, length: int) -> Array:
    width = np.dtype(dtype).itemsize
    return np.frombuffer(_slice(buffer, width * start, width * length), dtype)


def _bits(buffer: Any, start: int, length: int) -> Any:
    first, skip = divmod(start, 8)
    packed = _numbers(buffer, np.uint8, first, (skip + length + 7) // 8 if length else 0)
    if not skip and not (length % 8 and packed[-1] >> length % 8):  # those bits would be of later rows
        return packed
    return np.packbits(np.unpackbits(packed, bitorder="little")[skip : skip + length], bitorder="little")


def _compact_views(array: Any) -> Any:
    """A slice of a view array still refers to all the text of its source."""
    buffers = array.buffers()
    lengths = _numbers(buffers[1], np.int32, 4 * array.offset, 4 * len(array))[::4]
    needed = int(lengths[lengths > 12].sum(dtype=np.int64))
    if sum(buffer.size for buffer in buffers[2:] if buffer) <= needed + needed // 8:
        return array
    return pa.array(array.view(pa.binary_view()).to_pylist(), pa.binary_view()).view(array.type)


def _runs(array: Any) -> list[Any]:
    first, count = (array.find_physical_offset(), array.find_physical_length()) if len(array) else (0, 0)
    ends = array.run_ends.slice(first, count).to_numpy()
    ends = np.minimum(ends.astype(np.int64) - array.offset, len(array)).astype(ends.dtype)
    return [pa.array(ends), array.values.slice(first, count)]


def _union_parts(array: Any, buffers: list[Any]) -> tuple[list[Any], list[Any]]:
    kind = array.type
    codes = _numbers(buffers[1], np.int8, array.offset, len(array))
    children = [array.field(at) for at in range(kind.num_fields)]
    if kind.mode == "sparse":
        return [None, codes], children
    offsets = _numbers(buffers[2], np.int32, array.offset, len(array)).copy()
    for at, code in enumerate(kind.type_codes):
        own = codes == code
        low, high = (int(offsets[own].min()), int(offsets[own].max()) + 1) if own.any() else (0, 0)
        offsets[own] -= low
        children[at] = children[at].slice(low, high - low)
    return [None, codes, offsets], children
