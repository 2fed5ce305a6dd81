"""From stored buffers back to an Arrow array, without copying them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from crossdock._types.arrow.flatten import is_view
from crossdock._types.checks import count, in_full, require


def assemble(kind: Any, layout: dict[str, Any], stored: Mapping[str, memoryview]) -> Any:
    """Arrow aborts the process on some malformed input, so that is refused here first."""
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, assemble(kind.storage_type, layout, stored))
    length, nulls = count(layout["length"]), count(layout["nulls"])
    buffers = [None if name is None else pa.py_buffer(stored[name]) for name in layout["buffers"]]
    require(
        len(buffers) >= kind.num_buffers if is_view(kind) else len(buffers) == kind.num_buffers,
        "wrong buffers",
    )
    require(all(buffer is not None for buffer in buffers[1:]), "a buffer is missing")
    if pa.types.is_null(kind) or pa.types.is_union(kind) or pa.types.is_run_end_encoded(kind):
        require(buffers[0] is None and nulls == (length if pa.types.is_null(kind) else 0), "wrong validity")
    else:
        require(nulls <= length and (buffers[0] is None) == (nulls == 0), "wrong validity")
    is_dictionary = pa.types.is_dictionary(kind)
    kinds = [kind.value_type] if is_dictionary else [kind.field(at).type for at in range(kind.num_fields)]
    children = [
        assemble(k, child, stored) for k, child in zip(kinds, layout.get("children", ()), strict=True)
    ]
    if pa.types.is_map(kind):
        require(
            not children[0].null_count and not layout["children"][0]["children"][0]["nulls"], "null map keys"
        )
    if is_dictionary:
        array = pa.DictionaryArray.from_buffers(kind, length, buffers, children[0], nulls)
    else:
        array = pa.Array.from_buffers(kind, length, buffers, nulls, children=children)
    array.validate()
    return array


def assemble_checked(kind: Any, layout: dict[str, Any], stored: Mapping[str, memoryview]) -> Any:
    array = assemble(kind, layout, stored)
    if in_full(array.get_total_buffer_size()):
        array.validate(full=True)
    return array
