"""Changes to the fields of an Arrow schema, at every depth."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pyarrow as pa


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
