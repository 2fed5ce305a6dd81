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
_OBJECT = np.dtype(object)


class Field(NamedTuple):
    """What some rows of a column say of its type."""

    type: Any  # None where Arrow has none
    dtype: Any = None  # under pandas
    order: Any = None  # an Array of its categories, if they are ordered
    nullable: bool = True
    untyped: bool = False  # whether it was made of Python's own values

    def __str__(self) -> str:
        if self.type is not None and (self.dtype == _OBJECT or isinstance(self.dtype, pd.CategoricalDtype)):
            return f"{self.dtype} of {getattr(self.type, 'value_type', self.type)}"
        return str(self.type if self.dtype is None else self.dtype)

    def is_had_by(self, other: Field) -> bool:
        """Whether such a column can stay as it is."""
        if self.dtype is None:
            return (self.type, self.nullable, self.order) == (other.type, other.nullable, other.order)
        if type(self.dtype) is not type(other.dtype):
            return False
        if isinstance(self.dtype, pd.CategoricalDtype) and not self.dtype.ordered:
            return not other.dtype.ordered
        return bool(self.dtype == other.dtype)


def field_of(column: Any, untyped: bool = False) -> Field:
    """Of a ChunkedArray, a Series or an Index."""
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype.itemsize <= 8:
        return Field(pa.from_numpy_dtype(dtype), dtype)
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
    made = column if isinstance(column, pa.ChunkedArray) else exact_column(column, column.name)
    return made if isinstance(made, pa.ChunkedArray) else pa.chunked_array([made])


def common_field(fields: Sequence[Field], nulls: Callable[[int, Any], bool], parse: bool) -> Field | int:
    """Or else the place of one that does not fit. `nulls(at, all)` is whether a column is all nulls."""
    first = fields[0]
    kind, fitting, differing = first.type, [first], []
    for at, field in enumerate(fields[1:], 1):
        is_typed = kind is not None and field.type is not None
        if first.is_had_by(field) and (field.type == kind or not is_typed):
            continue
        differing.append(at)
        if nulls(at, all):
            continue
        wide = common_type(kind, field.type, parse=parse, untyped=field.untyped) if is_typed else None
        is_unknown = fitting[0].dtype == _OBJECT and (kind is None or _types.is_null(kind))
        if (wide is None or is_unknown) and len(fitting) == 1 and fitting[0] is first and nulls(0, all):
            kind, fitting = field.type, [field]
            differing.append(0)
        elif not is_unknown:  # or else they are objects, which take anything
            if wide is None:
                return at
            kind = wide
            fitting.append(field)
    if not differing:
        return first

    def has_nulls() -> bool:
        return any(nulls(at, any) for at in differing)

    dtype = None if first.dtype is None else _dtype(kind, fitting, has_nulls)
    return Field(kind, dtype, fitting[0].order, first.nullable or has_nulls())


def _dtype(kind: Any, fields: list[Field], has_nulls: Callable[[], bool]) -> Any:
    if kind is None or fields[0].dtype == _OBJECT:
        return fields[0].dtype
    dtype = next((each.dtype for each in fields if each.type == kind and each.dtype is not None), None)
    if dtype is None:
        dtype = pa.chunked_array([], kind).to_pandas().dtype
    is_nullable = any(not isinstance(each.dtype, np.dtype | None) for each in fields)
    if isinstance(dtype, np.dtype) and dtype.kind in "iub" and (is_nullable or has_nulls()):
        return pd.array(np.empty(0, dtype.newbyteorder("="))).dtype
    return dtype


def converted(column: Any, target: Field) -> Any:
    """A ChunkedArray, or under pandas an array."""
    kind, dtype, order, *_ = target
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
    if dtype == _OBJECT:
        is_vectors = hasattr(column.type, "value_type") and not _types.is_dictionary(column.type)
        return column.to_numpy() if is_vectors else object_array(column.to_pylist())
    if isinstance(dtype, np.dtype):
        return column.to_numpy().astype(dtype, copy=False)
    if hasattr(dtype, "__from_arrow__") and not isinstance(dtype, pd.DatetimeTZDtype):
        return dtype.__from_arrow__(column)
    return column.to_pandas().astype(dtype).array
