"""Arrow schemas as IPC messages.

IPC drops the names and metadata of a map's fields, and cannot read a dictionary of an extension type. So each
of those travels as a struct, whose first field says what it stands for.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from crossdock import ConversionError
from crossdock.extend import Unsupported

_types = pa.types
_MAP, _SORTED_MAP, _DICTIONARY = "crossdock::map", "crossdock::sorted map", "crossdock::dictionary"
_LISTS = {
    pa.ListType: pa.list_,
    pa.LargeListType: pa.large_list,
    pa.ListViewType: pa.list_view,
    pa.LargeListViewType: pa.large_list_view,
}
_PANDAS_EXTENSION = re.compile(rb"pandas\.(period|interval)")
_EXTENSION = b"ARROW:extension:name"
_CACHED_BYTES = 16 << 10
_STAND_IN = re.compile(rb"crossdock::")


def schema_bytes(schema: Any) -> Any:
    try:
        message = _rewritten(schema, _stand_in).serialize()
        back = read_schema(memoryview(message))
    except ConversionError:
        raise
    except (pa.ArrowException, OSError, TypeError, ValueError) as error:
        raise Unsupported(f"an Arrow type that has no IPC form ({error})") from error
    if not back.equals(schema):
        field = next(ours for ours, theirs in zip(schema, back, strict=True) if not ours.equals(theirs))
        remedy = (
            "Register it with pyarrow.register_extension_type(), or put its storage."
            if "extension<" in str(field.type)
            else "Cast it to a simpler type."
        )
        raise ConversionError(
            f"the Arrow type {field.type}{f' of column {field.name!r}' * bool(field.name)} would not come "
            f"back as it is. {remedy}"
        )
    return message


def array_schema_bytes(kind: Any) -> Any:
    """Arrow compares types without the names and metadata of their fields, so only flat ones are cached."""
    is_flat = type(kind) is pa.DataType
    return _flat_schema_bytes(kind) if is_flat else schema_bytes(pa.schema([("", kind)]))


@functools.lru_cache(maxsize=64)
def _flat_schema_bytes(kind: Any) -> bytes:
    return bytes(schema_bytes(pa.schema([("", kind)])))


def read_schema(message: memoryview) -> Any:
    """Text columns, chunks and partitions repeat a few schemas. An extension type may be registered later."""
    if len(message) <= _CACHED_BYTES and _EXTENSION not in (text := bytes(message)):
        return _cached_schema(text)
    return _parse(message)


@functools.lru_cache(maxsize=64)
def _cached_schema(message: bytes) -> Any:
    return _parse(message)


def _parse(message: bytes | memoryview) -> Any:
    if _PANDAS_EXTENSION.search(message):
        import pandas as pd

        pa.array(pd.array([], dtype="period[D]"))  # pandas registers its Arrow types on first use
    schema = pa.ipc.read_schema(pa.py_buffer(message))
    return _rewritten(schema, _original) if _STAND_IN.search(message) else schema


def refuse_unknown_extension(field: Any) -> None:
    """A field keeps the name of an extension type that is unknown. An array or a dictionary cannot."""
    if extension := (field.metadata or {}).get(_EXTENSION):
        raise ConversionError(
            f"its Arrow extension type {extension.decode()!r} is unknown here. Import the package that "
            "defines it, or call pyarrow.register_extension_type()."
        )


def _stand_in(kind: Any) -> Any:
    if _types.is_map(kind):
        return pa.struct(
            [(_SORTED_MAP if kind.keys_sorted else _MAP, pa.null()), kind.key_field, kind.item_field]
        )
    if _types.is_dictionary(kind) and isinstance(kind.value_type, pa.BaseExtensionType):
        codes = pa.dictionary(kind.index_type, pa.null(), kind.ordered)
        return pa.struct([(_DICTIONARY, codes), ("values", kind.value_type)])
    return kind


def _original(kind: Any) -> Any:
    name = kind[0].name if _types.is_struct(kind) and kind.num_fields else None
    if name in (_MAP, _SORTED_MAP):
        return pa.map_(kind[1], kind[2], keys_sorted=name == _SORTED_MAP)
    if name == _DICTIONARY:
        refuse_unknown_extension(kind[1])
        return pa.dictionary(kind[0].type.index_type, kind[1].type, kind[0].type.ordered)
    return kind


def _rewritten(schema: Any, change: Callable[[Any], Any]) -> Any:
    return pa.schema([_field(field, change) for field in schema], schema.metadata)


def _field(field: Any, change: Callable[[Any], Any]) -> Any:
    kind = field.type
    return field.with_type(_type(kind, change)) if kind.num_fields or _types.is_dictionary(kind) else field


def _type(kind: Any, change: Callable[[Any], Any]) -> Any:
    """`kind` with `change` applied to it, after the types inside it."""
    if isinstance(kind, pa.BaseExtensionType):
        return kind
    if _types.is_map(kind):
        return change(
            pa.map_(_field(kind.key_field, change), _field(kind.item_field, change), kind.keys_sorted)
        )
    if _types.is_dictionary(kind):
        return change(pa.dictionary(kind.index_type, _type(kind.value_type, change), kind.ordered))
    fields = [_field(kind.field(at), change) for at in range(kind.num_fields)]
    if _types.is_struct(kind):
        return change(pa.struct(fields))
    if _types.is_union(kind):
        return pa.union(fields, kind.mode, kind.type_codes)
    if _types.is_fixed_size_list(kind):
        return pa.list_(fields[0], kind.list_size)
    if _types.is_run_end_encoded(kind):
        return pa.run_end_encoded(kind.run_end_type, fields[1].type)
    return _LISTS[type(kind)](fields[0]) if fields else kind
