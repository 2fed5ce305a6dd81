"""`types=` for a file that states its own: text as categories, and numbers of another type."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crossdock_files._files import File

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())


def _holds(type: Any) -> str | None:
    if pa.types.is_integer(type) or type in (pa.float32(), pa.float64()):
        return "numbers"
    return "text" if getattr(type, "value_type", None) in _TEXTS and pa.types.is_dictionary(type) else None


def retyped(file: File, schema: Any, types: Mapping[str, Any]) -> Any:
    changed = []
    for at, field in enumerate(schema):
        if (type := types.get(field.name, field.type)) == field.type:
            continue
        held = "text" if field.type in _TEXTS else _holds(field.type)
        if _holds(type) is None or (held != _holds(type) and field.type != pa.null()):
            raise file.error(
                f"column {field.name!r} is {field.type}, which types= cannot make {type}. In a file that "
                "states its types, it can make text a 'category', and numbers other numbers."
            )
        if not getattr(field.type, "ordered", False):  # which is a category already, with an order to keep
            schema = schema.set(at, field.with_type(type))
            changed.append(field.name)
    return _without_dtypes(schema, changed) if changed else schema


def _without_dtypes(schema: Any, names: list[str]) -> Any:
    """pandas would give these columns the dtypes that it has noted."""
    with contextlib.suppress(LookupError, TypeError, ValueError):  # the file is not from pandas
        noted = json.loads(schema.metadata[b"pandas"])
        for column in noted["columns"]:
            if column["field_name"] in names:
                column["numpy_type"] = "object"
        return schema.with_metadata(schema.metadata | {b"pandas": json.dumps(noted)})
    return schema


def cast(column: Any, type: Any) -> Any:
    """Only a float may be rounded."""
    if pa.types.is_dictionary(type) and column.type in _TEXTS:
        column = column.cast(type.value_type).dictionary_encode()
    made = column.cast(type)
    is_narrowed = (column.type, type) == (pa.float64(), pa.float32())
    if is_narrowed and pc.any(pc.and_(pc.is_inf(made), pc.is_finite(column))).as_py():
        raise pa.ArrowInvalid("a number is too large")
    return made
