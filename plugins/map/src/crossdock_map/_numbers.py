"""Plain numbers between numpy and Arrow. Arrow's own conversions import pandas, which doubles a worker."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

import crossdock as cd
from crossdock import extend

_TYPES = {np.dtype(code): pa.from_numpy_dtype(code) for code in "bhiqBHIQefd"}
_DTYPES = {kind: dtype for dtype, kind in _TYPES.items()}


def is_plain(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype in _TYPES


def copied(values: Any) -> Any:
    """A flat Array. Arrow's pool keeps its pages for the next piece, and numpy's would fault in new ones."""
    data = pa.allocate_buffer(values.nbytes)
    np.ndarray(values.shape, values.dtype, data)[...] = values
    return pa.Array.from_buffers(_TYPES[values.dtype], values.size, [None, data])


def as_numpy(values: Any) -> Any:
    if values.null_count or not len(values) or (dtype := _DTYPES.get(values.type)) is None:
        return values.to_numpy(zero_copy_only=False)
    return np.frombuffer(values.buffers()[1], dtype, len(values), values.offset * dtype.itemsize)


def items_of(vectors: Any) -> Any:
    """Also those under a null."""
    size = vectors.type.list_size
    return vectors.values.slice(vectors.offset * size, len(vectors) * size)


def joined_node(tables: Sequence[Any]) -> cd.Node:
    """Of the tables in one chunk. Their numbers are joined only as they are written to the store."""
    pending: dict[int, extend.Joined] = {}  # by the address of the blank buffer that stands in for them

    def joined(kind: Any, chunks: list[Any]) -> Any:
        """None if they are not all numbers or vectors."""
        length = sum(map(len, chunks))
        if not length or any(chunk.null_count for chunk in chunks):
            return None
        if pa.types.is_fixed_size_list(kind):
            items = joined(kind.value_type, list(map(items_of, chunks)))
            return items and pa.Array.from_buffers(kind, length, [None], children=[items])
        if kind not in _DTYPES:
            return None
        blank = pa.py_buffer(np.empty(length, _DTYPES[kind]))
        pending[blank.address] = extend.Joined(
            [extend.byte_view(as_numpy(each)) for each in chunks if len(each)]
        )
        return pa.Array.from_buffers(kind, length, [None, blank])

    whole = pa.concat_tables(tables)
    columns = [
        joined(column.type, column.chunks) or whole.select([at]).combine_chunks()[0]
        for at, column in enumerate(whole.columns)
    ]
    node = cd.default_builder_context(pa.Table.from_arrays(columns, schema=whole.schema))
    buffers = {name: pending.pop(pa.py_buffer(data).address, data) for name, data in node.buffers.items()}
    assert not pending
    return cd.Node(node.typename, node.meta, buffers)
