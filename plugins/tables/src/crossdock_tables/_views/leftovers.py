"""What the rows of a view's copy still hold of the rows that it left out.

With `categories`, the unordered ones that no row uses go too. Ordered ones are a scale, and stay.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crossdock import ConversionError
from crossdock_tables._frames.arrow.flatten import is_view
from crossdock_tables._frames.columns.arrays import select
from crossdock_tables._frames.columns.arrow import is_list


def pandas_without_leftovers(value: Any, categories: bool) -> Any:
    """It changes `value`, a DataFrame or a Series."""
    for axis in ("index", "columns")[: value.ndim]:
        setattr(value, axis, _labels(getattr(value, axis), categories))
    if value.ndim == 1:
        if not _may_have_some(value.dtype):
            return value
        return pd.Series(_values(value.array, categories), value.index, name=value.name).__finalize__(value)
    for at, dtype in enumerate(value.dtypes.tolist()):
        if _may_have_some(dtype):
            value.isetitem(at, _values(value.iloc[:, at].array, categories))
    return value


def _may_have_some(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype | pd.CategoricalDtype)


def _labels(index: Any, categories: bool) -> Any:
    if isinstance(index, pd.MultiIndex):
        index = index.remove_unused_levels()
        return index.set_levels(
            [_labels(level, categories) for level in index.levels], verify_integrity=False
        )
    return (
        pd.Index(_values(index.array, categories), name=index.name) if _may_have_some(index.dtype) else index
    )


def _values(array: Any, categories: bool) -> Any:
    if isinstance(array, pd.Categorical):
        return array.remove_unused_categories() if categories and not array.ordered else array
    return pd.arrays.ArrowExtensionArray(arrow_without_leftovers(array.__arrow_array__(), categories))


def arrow_without_leftovers(value: Any, categories: bool) -> Any:
    """Some rows of Arrow's view types still refer to the buffers of all."""
    without = functools.partial(arrow_without_leftovers, categories=categories)
    if isinstance(value, pa.Table | pa.RecordBatch):
        columns = list(map(without, value.columns))
        return type(value).from_arrays(columns, schema=value.schema) if columns else value
    kind = value.type
    if not _may_hold_others(kind, categories):
        return value
    is_chunked = isinstance(value, pa.ChunkedArray)
    if pa.types.is_dictionary(kind):
        chunks = list(_only_used(value.chunks if is_chunked else [value], without))
        return pa.chunked_array(chunks, kind) if is_chunked else chunks[0]
    return (
        pa.chunked_array(list(map(without, value.chunks)), kind) if is_chunked else _rebuilt(value, without)
    )


def _may_hold_others(kind: Any, categories: bool) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return _may_hold_others(kind.storage_type, categories)
    if pa.types.is_dictionary(kind):
        return categories and not kind.ordered
    if is_view(kind) or pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        return True
    return any(_may_hold_others(kind.field(at).type, categories) for at in range(kind.num_fields))


def _only_used(chunks: list[Any], without: Callable[[Any], Any]) -> Iterator[Any]:
    """Chunks that share a dictionary go on sharing it, and so its order."""
    for dictionary, group in itertools.groupby(chunks, lambda chunk: chunk.dictionary):
        indices = [chunk.indices for chunk in group]
        used = pa.chunked_array(indices).unique().drop_null().sort()
        values = without(select(pa.chunked_array([dictionary]), used.to_numpy().astype(np.intp)).chunk(0))
        for each in indices:
            yield pa.DictionaryArray.from_arrays(pc.index_in(each, used).cast(each.type), values)


def _rebuilt(value: Any, without: Callable[[Any], Any]) -> Any:
    kind = value.type
    if is_view(kind):
        return value.view(pa.binary_view()).cast(pa.large_binary()).cast(pa.binary_view()).view(kind)
    nulls = value.is_null() if value.null_count else None
    if pa.types.is_struct(kind):
        return pa.StructArray.from_arrays(list(map(without, value.flatten())), fields=list(kind), mask=nulls)
    if pa.types.is_fixed_size_list(kind):
        items = value.values.slice(value.offset * kind.list_size, len(value) * kind.list_size)
        return type(value).from_arrays(without(items), type=kind, mask=nulls)
    if pa.types.is_map(kind):
        entries = pa.field("entries", pa.struct([kind.key_field, kind.item_field]), nullable=False)
        return without(value.view(pa.list_(entries))).view(kind)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, without(value.storage))
    if not is_list(kind):
        raise ConversionError(
            f"a copy of its {kind} would keep the values of rows that the view leaves out. Cast the views "
            "and dictionaries in that column to plain types first."
        )
    items, lengths = without(value.flatten()), value.value_lengths().fill_null(0)
    ends = pa.array(np.append(0, lengths.to_numpy().cumsum()), lengths.type)
    places = (ends[:-1], lengths) if isinstance(value, pa.ListViewArray | pa.LargeListViewArray) else (ends,)
    return type(value).from_arrays(*places, items, type=kind, mask=nulls)
