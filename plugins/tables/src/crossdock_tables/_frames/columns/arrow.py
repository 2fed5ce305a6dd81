"""Arrow data as a Column."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossdock_tables._frames.arrow.flatten import is_view
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.column import RAGGED, TOO_LARGE, Column, grouped, other, spread

_types = pa.types
_LISTS = (
    *(_types.is_fixed_size_list, _types.is_list, _types.is_large_list),
    *(_types.is_list_view, _types.is_large_list_view),
)
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def is_text(kind: Any) -> bool:
    return kind in _TEXTS or is_view(kind)


def is_list(kind: Any) -> bool:
    return any(test(kind) for test in _LISTS)


def from_arrow(data: Any) -> Column:
    """`data` is a ChunkedArray."""
    kind = data.type
    if _types.is_integer(kind) or _types.is_floating(kind):
        return _numbers(data)
    if _types.is_boolean(kind):
        return Column("number", data.fill_null(False).to_numpy().astype(bool), _nulls(data))
    if is_text(kind):
        return Column("text", data, _nulls(data))
    if _types.is_dictionary(kind) and (_is_interval(kind.value_type) or not _is_nested(kind.value_type)):
        return _categories(data)
    if getattr(kind, "extension_name", "").startswith("datasets."):  # Hugging Face's arrays, which are lists
        return from_arrow(_storage(data))
    if is_list(kind):
        return _vectors(data)
    if isinstance(kind, pa.FixedShapeTensorType) and (axes := kind.permutation or []) == sorted(axes):
        return _vectors(_storage(data), kind.shape)
    if _types.is_decimal(kind):
        return _decimals(data)
    if _types.is_null(kind):
        return Column("number", np.zeros(len(data)), np.ones(len(data), bool))
    if _types.is_run_end_encoded(kind):
        column = from_arrow(pa.chunked_array(map(pc.run_end_decode, data.chunks), kind.value_type))
        column.stored = False
        return column
    return other(kind)


def _is_nested(kind: Any) -> bool:
    return bool(_types.is_nested(getattr(kind, "storage_type", kind)))


def _is_interval(kind: Any) -> bool:
    """As `pandas.cut` makes them."""
    return getattr(kind, "extension_name", "") == "pandas.interval"


def _storage(data: Any) -> Any:
    return pa.chunked_array([chunk.storage for chunk in data.chunks], data.type.storage_type)


def _nulls(data: Any) -> Array | None:
    return data.is_null().to_numpy(zero_copy_only=False) if data.null_count else None


def numbers_in(chunk: Any) -> Array:
    """Unlike to_numpy, this keeps integers that have nulls, and is writable where the mapping is."""
    # Older releases of Arrow import pandas to name a dtype.
    kind = "f" if _types.is_floating(chunk.type) else "i" if _types.is_signed_integer(chunk.type) else "u"
    dtype = np.dtype(f"{kind}{chunk.type.byte_width}")
    if not len(chunk):
        return np.empty(0, dtype)
    return np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)


def _numbers(data: Any) -> Column:
    views = [numbers_in(chunk) for chunk in data.chunks or [pa.array([], data.type)]]
    return Column(
        "number", views[0] if len(views) == 1 else np.concatenate(views), _nulls(data), stored=len(views) == 1
    )


def _decimals(data: Any) -> Column:
    if data.type.scale <= 0:
        try:
            return _numbers(data.cast(pa.decimal256(76)).cast(pa.int64()))
        except pa.ArrowInvalid:
            return other(TOO_LARGE)
    # Arrow's own cast to float is not correctly rounded.
    floats = _numbers(data.cast(pa.large_string()).cast(pa.float64()))
    return Column("number", floats.values, floats.nulls, decimal=True)


def _categories(data: Any) -> Column:
    """Dictionaries may differ by chunk, and hold duplicates and nulls. Categories keep their first order."""
    found: dict[Any, int] = {}
    codes, dictionary = [np.empty(0, np.int64)], None
    for chunk in data.chunks:
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary = chunk.dictionary
            values = (
                dictionary.to_pandas().tolist() if _is_interval(dictionary.type) else dictionary.to_pylist()
            )
            lookup = np.array(
                [-1 if v is None or v != v else found.setdefault(v, len(found)) for v in values] + [-1]
            )
        codes.append(lookup[chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()])
    return Column("category", np.concatenate(codes), categories=list(found))


def _vectors(data: Any, shape: list[int] | None = None) -> Column:
    kind = data.type
    if _types.is_fixed_size_list(kind):
        size = kind.list_size
    else:
        lengths = pc.list_value_length(data).drop_null().unique().to_pylist() if len(data) else []
        if len(lengths) > 1:
            return other(RAGGED)
        if not lengths:  # all rows are null, so none tells the length
            return from_arrow(pa.chunked_array([pa.nulls(len(data))]))
        size = lengths[0]
    flat = from_arrow(pa.chunked_array([chunk.flatten() for chunk in data.chunks], kind.value_type))
    column = grouped(flat, len(data) - data.null_count, tuple(shape or [size]))
    nulls = _nulls(data)
    return column if nulls is None or column.kind != "number" else spread(column, ~nulls)
