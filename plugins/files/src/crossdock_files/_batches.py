"""The sizes of record batches, also of those with unions, on which some of Arrow's own calls fail."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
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
