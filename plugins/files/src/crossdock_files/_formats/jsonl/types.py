"""One Arrow type for the rows of all blocks."""

from __future__ import annotations

import bisect
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


class History:
    """The type of the rows up to each block. Keys are in the order of the file, whichever thread is first."""

    def __init__(self) -> None:
        self._positions = [-1]  # of the blocks that brought something new
        self._types = [pa.struct([])]

    @property
    def widest(self) -> Any:
        return self._types[-1]

    def up_to(self, position: int) -> Any:
        return self._types[bisect.bisect_right(self._positions, position) - 1]

    def add(self, position: int, type: Any) -> Any:
        at = bisect.bisect_right(self._positions, position)
        if (wider := _wider(self._types[at - 1], type)) != self._types[at - 1]:
            self._types[at:] = [wider, *(_wider(wider, later) for later in self._types[at:])]
            self._positions.insert(at, position)
        return self.widest


def _wider(one: Any, other: Any) -> Any:
    if one == other:
        return one
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        fields = {field.name: field.type for field in one}
        for field in other:
            fields[field.name] = _wider(fields.get(field.name, field.type), field.type)
        return pa.struct(fields)
    if pa.types.is_list(one) and pa.types.is_list(other):
        return pa.list_(_wider(one.value_type, other.value_type))
    if pa.types.is_null(one) or pa.types.is_null(other):
        return other if pa.types.is_null(one) else one
    if {one, other} == {pa.int64(), pa.uint64()}:  # Arrow would choose int64
        return pa.uint64()
    schemas = [pa.schema({"value": type}) for type in (one, other)]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]


def has_huge_floats(array: Any) -> bool:
    """Whether an integer may have been rounded to a float."""
    if pa.types.is_struct(array.type):
        return any(map(has_huge_floats, array.flatten()))
    if pa.types.is_list(array.type):
        return has_huge_floats(pc.list_flatten(array))
    return pa.types.is_floating(array.type) and (pc.max(pc.abs(array)).as_py() or 0) >= 2**53


def conformed(array: Any, type: Any) -> Any:
    """`array` as a wider type. Arrow's own cast does not add or reorder the fields of a struct."""
    if array.type == type:
        return array
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), type)
    if pa.types.is_struct(type):
        have = dict(zip([field.name for field in array.type], array.flatten(), strict=True))
        nulls = pa.nulls(len(array))
        children = [conformed(have.get(field.name, nulls), field.type) for field in type]
        return pa.StructArray.from_arrays(children, fields=list(type), mask=array.is_null())
    if pa.types.is_list(type):
        values = conformed(array.values, type.value_type)
        return pa.ListArray.from_arrays(array.offsets, values, type, mask=array.is_null())
    return array.cast(type)
