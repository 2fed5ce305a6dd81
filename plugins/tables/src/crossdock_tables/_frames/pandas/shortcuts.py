"""Shortcuts for frames. Most of a get of one goes to its labels, which seldom change."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow as pa

from crossdock.extend import Layout, in_full, inline
from crossdock_tables._frames.arrow.schemas import array_schema_bytes
from crossdock_tables._frames.blocks import block_members, column_member, outside_blocks, positions_of
from crossdock_tables._frames.pandas import columns, frames

Shortcut = Callable[[memoryview], Any]

_MOST_LABEL_BYTES = 128 << 10


def of_frame(node: Layout) -> Shortcut | None:
    if "attrs" in node.members or node.meta["unique_labels"]:
        return None

    index, labels = node.members["index"].shortcut(), node.members["columns"].shortcut()
    blocks = [
        (node.members[name].shortcut(), positions_of(runs)) for name, runs in block_members(node).items()
    ]
    others = [(node.members[column_member(at)].shortcut(), at) for at in outside_blocks(node)]

    def frame(data: memoryview) -> Any:
        parts = [(block(data), positions.copy()) for block, positions in blocks]
        parts += [frames.block_of_column(column(data), at) for column, at in others]
        return frames.frame_of_blocks(parts, index(data), labels(data))

    return frame


def of_index(node: Layout) -> Shortcut | None:
    name = inline.decode(node.meta["names"])[0]
    if not isinstance(name, str | int | None):
        return None
    if "range" in node.meta:
        numbers = inline.decode(node.meta["range"])
        return lambda data: pd.RangeIndex.from_range(numbers, name)
    spans = [span for each in node.walk() for span in each.spans.values()]
    is_short = sum(span.stop - span.start for span in spans) <= _MOST_LABEL_BYTES
    return _Labels(node, spans) if is_short else None


def of_column(node: Layout) -> Shortcut | None:
    """Text in Arrow, which is pandas' default, in one chunk."""
    if node.meta["kind"] != "string" or node.meta["storage"] != "pyarrow":
        return None
    values = node.members["values"]
    chunks, spans = values.meta["columns"][0], values.spans
    if len(chunks) != 1 or pd.__version__.startswith("2."):  # whose array takes no dtype
        return None
    dtype = columns.string_dtype("pyarrow", node.meta["na"])
    kind, rows, nulls = columns.arrow_string_type(), chunks[0]["length"], chunks[0]["nulls"]
    parts, schema = [spans.get(name) for name in chunks[0]["buffers"]], array_schema_bytes(kind)
    nbytes = sum(span.stop - span.start for span in parts if span)

    def column(data: memoryview) -> Any:
        if data[spans["schema"]].tobytes() != schema:  # another release of pandas has put it
            return node.resolve(data)
        array = pa.Array.from_buffers(
            kind, rows, [span and pa.py_buffer(data[span]) for span in parts], nulls
        )
        array.validate(full=in_full(nbytes))
        return pd.arrays.ArrowStringArray(pa.chunked_array([array], kind), dtype=dtype)

    return column


class _Labels:
    """Keeps the last index of text, and gives a copy of it while the stored bytes are the same."""

    def __init__(self, node: Layout, spans: list[slice]) -> None:
        self._node, self._spans = node, spans
        self._last: tuple[bytes, Any, bool] | None = None

    def __call__(self, data: memoryview) -> Any:
        stored, last = b"".join([data[span] for span in self._spans]), self._last
        if last is None or last[0] != stored:
            index = self._node.resolve(data, private=True)  # so that it holds no object
            if type(index) is not pd.Index or index.inferred_type != "string":
                return index
            last = self._last = stored, index, getattr(index.dtype, "storage", None) == "pyarrow"
        _, index, in_arrow = last
        return index[:] if in_arrow else index.copy(deep=True)  # Arrow's memory is never written to
