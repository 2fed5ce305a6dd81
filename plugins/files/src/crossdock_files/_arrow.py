"""What Arrow has no call for, or one that fails on unions: sizes of batches, and nested schemas."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa


def regrouped(batches: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Lists of batches with about `size` bytes in each. Large batches are cut, without a copy."""
    held: list[Any] = []
    filled = 0
    for batch in batches:
        nbytes = size_of(batch)
        parts = max(1, round(nbytes / size))
        step = max(1, -(-batch.num_rows // parts))
        for start in range(0, batch.num_rows, step):
            held.append(batch.slice(start, step))
            filled += nbytes // parts
            if filled + nbytes // parts // 2 >= size:
                yield held
                held, filled = [], 0
    if held:
        yield held


def size_of(rows: Any) -> int:
    """Arrow's `nbytes` ends the process where a union has no rows, also one inside lists."""
    return int(rows.get_total_buffer_size() if any(map(_has_union, rows.schema.types)) else rows.nbytes)


def _has_union(type: Any) -> bool:
    type = getattr(type, "storage_type", type)
    if pa.types.is_dictionary(type):
        return _has_union(type.value_type)
    return pa.types.is_union(type) or any(_has_union(type.field(at).type) for at in range(type.num_fields))


def no_rows(schema: Any) -> Any:
    """Arrow's own `empty_table` cannot make a union."""
    return pa.Table.from_arrays([pa.nulls(0, type) for type in schema.types], schema=schema)


def with_fields(schema: Any, change: Callable[[Any], Any]) -> Any:
    """`change` gets each field before those inside it."""
    return pa.schema([_changed(field, change) for field in schema], schema.metadata)


def _changed(field: Any, change: Callable[[Any], Any]) -> Any:
    field = change(field)
    type = field.type
    if pa.types.is_struct(type):
        type = pa.struct([_changed(inner, change) for inner in type])
    elif pa.types.is_map(type):
        type = pa.map_(_changed(type.key_field, change), _changed(type.item_field, change), type.keys_sorted)
    elif pa.types.is_list(type):
        type = pa.list_(_changed(type.value_field, change))
    elif pa.types.is_large_list(type):
        type = pa.large_list(_changed(type.value_field, change))
    elif pa.types.is_fixed_size_list(type):
        type = pa.list_(_changed(type.value_field, change), type.list_size)
    return field.with_type(type)
