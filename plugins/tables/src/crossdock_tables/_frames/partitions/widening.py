"""One Arrow type for the columns of several tables, and a cast to it that changes no value."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossdock_tables._frames.columns.arrow import is_list

_types = pa.types
_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_TAKEN = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}  # Arrow sorts no views
_PROMOTED = (_types.is_timestamp, _types.is_duration, _types.is_date, _types.is_time, _types.is_decimal)
_OFFSET = r"[T ].*(Z|[+-]\d\d(:?\d\d)?)$"


def _is_number(kind: Any) -> bool:
    return bool(_types.is_integer(kind) or _types.is_floating(kind))


def common_type(first: Any, later: Any, *, parse: bool = False, untyped: bool = False) -> Any:
    """A type for the values of both, which is `first` wherever that will do. None if there is none.

    With `parse`, later text may stand for times, and midnights and dates for each other.
    `untyped` values came from Python, and ask for no width.
    """

    def inner(ours: Any, theirs: Any) -> Any:
        return common_type(ours, theirs, parse=parse, untyped=untyped)

    if first == later or _types.is_null(later):
        return first
    if _types.is_null(first):
        return later
    if _types.is_dictionary(first):
        values = inner(first.value_type, later.value_type if _is_coded(later) else later)
        is_narrow = _is_coded(later) and first.index_type.bit_width < min(later.index_type.bit_width, 32)
        codes = pa.int32() if is_narrow else first.index_type
        return None if values is None else pa.dictionary(codes, values, first.ordered)
    if _is_coded(later):
        return inner(first, later.value_type)
    if _is_number(first) and _is_number(later):
        wide = np.promote_types(first.to_pandas_dtype(), later.to_pandas_dtype())
        has_no_integer = wide.kind == "f" and _types.is_integer(first) and _types.is_integer(later)
        return first if untyped or has_no_integer else pa.from_numpy_dtype(wide)
    if (first in _TEXTS and later in _TEXTS) or (first in _BYTES and later in _BYTES):
        return first
    if later in _TEXTS and (_types.is_timestamp(first) or _types.is_date(first)):
        return first if parse else None
    if parse and (_is_date_and_time(first, later) or _is_date_and_time(later, first)):
        return first
    if untyped and _types.is_decimal(first) and _is_number(later):
        return first
    if any(test(first) and test(later) for test in _PROMOTED):
        return _promoted(first, later, untyped)
    if isinstance(first, pa.FixedShapeTensorType) and is_list(later) and not first.permutation:
        return first if inner(first.storage_type, later) == first.storage_type else None
    if is_list(first) and is_list(later):
        return _common_list(first, later, inner(first.value_type, later.value_type))
    if _types.is_struct(first) and _types.is_struct(later) and sorted(first.names) == sorted(later.names):
        kinds = [inner(field.type, later.field(field.name).type) for field in first]
        return None if None in kinds else pa.struct(map(pa.Field.with_type, first, kinds))
    return None


def _is_date_and_time(date: Any, time: Any) -> bool:
    return bool(_types.is_date(date) and _types.is_timestamp(time) and time.tz is None)


def _is_coded(kind: Any) -> bool:
    return bool(_types.is_dictionary(kind))


def _promoted(first: Any, later: Any, untyped: bool) -> Any:
    is_alike = bool(getattr(first, "tz", None)) == bool(getattr(later, "tz", None))
    if untyped and is_alike and not _types.is_decimal(first):  # a Decimal does have a width
        return first
    try:
        schemas = [pa.schema({"": first}), pa.schema({"": later})]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:  # such as two zones
        return None


def _common_list(first: Any, later: Any, values: Any) -> Any:
    if values is None:
        return None
    item, size = first.value_field.with_type(values), getattr(first, "list_size", None)
    if size is None:
        return first if values == first.value_type else pa.large_list(item)
    return pa.list_(item, size) if getattr(later, "list_size", size) == size else None


def cast(column: Any, kind: Any, order: Any = None) -> Any:
    """A ChunkedArray as `kind`. Only a float may be rounded, and else it raises a ValueError or Arrow's own.

    `order` has the categories, where they are ordered.
    """
    if column.null_count == len(column) and not _is_coded(kind):
        return pa.chunked_array([pa.nulls(len(column), kind)])
    return pa.chunked_array([_cast(chunk, kind, order) for chunk in column.chunks], kind)


def _cast(array: Any, kind: Any, order: Any = None) -> Any:
    source = array.type
    if _is_coded(kind):
        return _categories(array, kind, order)
    if source == kind:
        return array
    if _is_coded(source):
        values = array.dictionary
        values = values.cast(_TAKEN.get(values.type, values.type))
        return _cast(values.take(array.indices), kind)
    if isinstance(kind, pa.FixedShapeTensorType):
        return pa.ExtensionArray.from_storage(kind, _cast(array, kind.storage_type))
    if _types.is_struct(source):  # by name, which Arrow's own cast does not go by
        fields = dict(zip(source.names, array.flatten(), strict=True))
        children = [_cast(fields[field.name], field.type) for field in kind]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=array.is_null())
    if source in _TEXTS and getattr(kind, "tz", None):
        text = array.cast(pa.large_string())
        if not pc.any(pc.match_substring_regex(text, _OFFSET)).as_py():  # they are in the column's zone
            return pc.assume_timezone(text.cast(pa.timestamp(kind.unit)), kind.tz)
    if _is_number(source) and _types.is_decimal(kind):  # as it was written, and not as the nearest float
        array = array.cast(pa.string())
    made = array.cast(kind)
    if _is_date_and_time(kind, source) and not made.cast(source).equals(array):
        raise ValueError("a time is not midnight")
    if _infinities(made) > _infinities(array):
        raise ValueError("a number is too large for it")
    return made


def _infinities(array: Any) -> int:
    while is_list(array.type):
        array = array.flatten()
    if not _types.is_floating(array.type):
        return 0
    return int(np.isinf(array.to_numpy(zero_copy_only=False)).sum())


def _categories(array: Any, kind: Any, order: Any) -> Any:
    if order is None and _is_coded(array.type):
        with contextlib.suppress(pa.ArrowInvalid):  # it declares more than the codes count, but may use fewer
            return array.cast(kind)
    values = _cast(array, _TAKEN.get(kind.value_type, kind.value_type))
    known = values.drop_null().unique().sort() if order is None else order.cast(values.type)
    codes = pc.index_in(values, known)
    if codes.null_count > values.null_count:
        odd = values.filter(pc.and_(codes.is_null(), values.is_valid()))[0].as_py()
        raise ValueError(f"{odd!r:.80} is none of the ordered categories, so its place among them is unknown")
    codes, known = codes.cast(kind.index_type), known.cast(kind.value_type)
    return pa.DictionaryArray.from_arrays(codes, known, ordered=kind.ordered)
