"""From stored buffers back to an Arrow array, without copying them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from crossdock.extend import count, in_full, require
from crossdock_tables._frames.arrow.flatten import is_view

_NULL = pa.null().id
_WITHOUT_VALIDITY = (pa.UnionType, pa.RunEndEncodedType)


def assemble(kind: Any, layout: dict[str, Any], stored: Mapping[str, memoryview]) -> Any:
    array = _assemble(kind, layout, stored)
    array.validate(full=in_full(array.get_total_buffer_size()))
    return array


def _assemble(kind: Any, layout: dict[str, Any], stored: Mapping[str, memoryview]) -> Any:
    """Arrow aborts the process on some malformed input, so that is refused here first."""
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _child(kind.storage_type, layout, stored))
    length, nulls = count(layout["length"]), count(layout["nulls"])
    validity, *others = layout["buffers"]
    buffers = [None if validity is None else pa.py_buffer(stored[validity])]
    buffers += [pa.py_buffer(stored[name]) for name in others]
    require(
        len(buffers) == kind.num_buffers or (len(buffers) > kind.num_buffers and is_view(kind)),
        "wrong buffers",
    )
    if kind.id == _NULL or isinstance(kind, _WITHOUT_VALIDITY):
        require(validity is None and nulls == (length if kind.id == _NULL else 0), "wrong validity")
    else:
        require(nulls <= length and (validity is None) == (nulls == 0), "wrong validity")
    if isinstance(kind, pa.DictionaryType):
        (values,) = layout["children"]
        return pa.DictionaryArray.from_buffers(
            kind, length, buffers, _child(kind.value_type, values, stored), nulls
        )
    children = []
    if kind.num_fields or "children" in layout:
        fields = zip(map(kind.field, range(kind.num_fields)), layout["children"], strict=True)
        children = [_child(field.type, child, stored) for field, child in fields]
        if isinstance(kind, pa.MapType):
            keys = layout["children"][0]["children"][0]
            require(not children[0].null_count and not keys["nulls"], "null map keys")
    return pa.Array.from_buffers(kind, length, buffers, nulls, children=children)


def _child(kind: Any, layout: dict[str, Any], stored: Mapping[str, memoryview]) -> Any:
    array = _assemble(kind, layout, stored)
    array.validate()
    return array
