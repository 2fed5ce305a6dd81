"""The one type that a column has in several tables. pandas' dtypes are compared, and cast, as Arrow's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock import ConversionError
from crossdock_tables._frames.arrow.exact import exact_column
from crossdock_tables._frames.basics import object_array
from crossdock_tables._frames.partitions.widening import cast, common_type

_types = pa.types


class Field(NamedTuple):
    """What some rows of a column say of its type."""

    type: Any  # None where Arrow has none
    dtype: Any = None  # under pandas
    order: Any = None  # an Array of its categories, if they are ordered
    nullable: bool = True
    untyped: bool = False  # whether it was made of Python's own values

    def __str__(self) -> str:
        if self.dtype is None or self.type is None:
            return str(self.type if self.dtype is None else self.dtype)
        return f"{self.dtype} of {getattr(self.type, 'value_type', self.type)}" * self.is_vague or str(
            self.dtype
        )

    @property
    def is_vague(self) -> bool:
        return self.dtype == np.dtype(object) or isinstance(self.dtype, pd.CategoricalDtype)


def field_of(column: Any, untyped: bool = False) -> Field:
    """Of a ChunkedArray, a Series or an Index."""
    dtype = getattr(column, "dtype", None)
    try:
        column = _as_arrow(column)
    except ConversionError:
        return Field(None, dtype)
    kind, order = column.type, None
    if _types.is_dictionary(kind):
        order = column.chunk(0).dictionary if kind.ordered and column.num_chunks else None
        kind = kind if dtype is None else pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
    return Field(kind, dtype, order, untyped=untyped)


def _as_arrow(column: Any) -> Any:
    made = exact_column(column, getattr(column, "name", ""))
    return made if isinstance(made, pa.ChunkedArray) else pa.chunked_array([made])


class Target(NamedTuple):
    field: Field

    def is_had_by(self, other: Field) -> bool:
        ours = self.field
        if ours.dtype is None:
            return (ours.type, ours.nullable, ours.order) == (other.type, other.nullable, other.order)
        if isinstance(ours.dtype, pd.CategoricalDtype) and isinstance(other.dtype, pd.CategoricalDtype):
            return ours.dtype == other.dtype if ours.dtype.ordered else not other.dtype.ordered
        return other.dtype is not None and type(ours.dtype) is type(other.dtype) and ours.dtype == other.dtype


def target_for(fields: Sequence[Field], nulls: Callable[[int, Any], bool], parse: bool) -> Target | int:
    """Or else the place of a field that does not fit. `nulls(at, all)` is whether a column is all nulls."""
    first = lead = fields[0]
    kind, fitting, differing = first.type, [first], []
    for at, field in enumerate(fields[1:], 1):
        if Target(first).is_had_by(field) and (field.type == kind or None in (field.type, kind)):
            continue
        differing.append(at)
        if nulls(at, all):
            continue
        is_unknown = first.dtype == np.dtype(object) and (kind is None or _types.is_null(kind))
        wide = (
            None
            if None in (kind, field.type)
            else common_type(kind, field.type, parse=parse, untyped=field.untyped)
        )
        if (wide is None or is_unknown) and lead is first and nulls(0, all):
            lead, wide, fitting = field, field.type, []
            differing.append(0)
        elif is_unknown and lead is first:  # objects take anything
            continue
        if wide is None:
            return at
        kind = wide
        fitting.append(field)
    if not differing:
        return Target(first)
    dtype = (
        None
        if first.dtype is None
        else _dtype(kind, fitting, lambda: any(nulls(at, any) for at in differing))
    )
    nullable = first.nullable or any(nulls(at, any) for at in differing)
    return Target(Field(kind, dtype, lead.order, nullable))


def _dtype(kind: Any, fields: list[Field], has_nulls: Callable[[], bool]) -> Any:
    if kind is None or (fields[0].dtype == np.dtype(object) and fields[0].type is not None):
        return fields[0].dtype
    dtype = next((each.dtype for each in fields if each.type == kind and each.dtype is not None), None)
    if dtype is None:
        dtype = pa.chunked_array([], kind).to_pandas().dtype
    is_nullable = any(not isinstance(each.dtype, np.dtype | None) for each in fields)
    if isinstance(dtype, np.dtype) and dtype.kind in "iub" and (is_nullable or has_nulls()):
        return pd.array(np.empty(0, dtype.newbyteorder("="))).dtype
    return dtype


def converted(column: Any, target: Target) -> Any:
    """A ChunkedArray, or under pandas an array."""
    kind, dtype, order, *_ = target.field
    if hasattr(column, "dtype") and dtype is not None and target.is_had_by(Field(None, column.dtype)):
        return column.to_numpy() if isinstance(dtype, np.dtype) else column.array
    column = _as_arrow(column)
    if kind is not None and not _types.is_null(kind) and (column.type != kind or order is not None):
        column = cast(column, kind, order)
    if dtype is None:
        return column
    if isinstance(dtype, pd.CategoricalDtype):
        made = column.to_pandas().array
        return pd.Categorical.from_codes(made.codes, dtype=dtype) if dtype.ordered else made
    if dtype == np.dtype(object):
        is_vectors = hasattr(column.type, "value_type") and not _types.is_dictionary(column.type)
        return column.to_numpy() if is_vectors else object_array(column.to_pylist())
    if isinstance(dtype, np.dtype):
        return column.to_numpy().astype(dtype, copy=False)
    if hasattr(dtype, "__from_arrow__") and not isinstance(dtype, pd.DatetimeTZDtype):
        return dtype.__from_arrow__(column)
    return column.to_pandas().astype(dtype).array
