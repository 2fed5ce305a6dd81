"""The values that `stratify=`, `group=` and `time=` go by."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock import ArgumentValueError, ConversionError, Handle
from crossdock_tables._frames.basics import Array, object_array
from crossdock_tables._frames.columns.arrays import select
from crossdock_tables._frames.columns.table import BLOCK_BYTES, canonical
from crossdock_tables._frames.partitions.frames import with_all_categories
from crossdock_tables._views.arguments import (
    for_each_row,
    position_of,
    whole_table_for,
    without_views,
)
from crossdock_tables._views.export import in_one_order
from crossdock_tables._views.rows import narrow
from crossdock_tables._views.view import View

_BINS = 10
_LEAST_ROWS = 1 << 19


class Keys(NamedTuple):
    codes: Array  # of each row, numbered as they first come, and so alike however the values are stored
    counts: Array  # of each code
    values: Any  # of each code: an Index


def read_columns(view: View, option: str, given: Any) -> list[Keys]:
    """As `read_keys`, but `given` may also be a list of names."""
    return [read_keys(view, option, each) for each in (given if is_list_of_names(view, given) else [given])]


def is_list_of_names(view: View, given: Any) -> bool:
    """One with an item for each row has their values."""
    if not (isinstance(given, list) and (view.is_pandas or view.is_arrow) and len(view.shape) == 2):
        return False
    if len(given) == view.shape[0] or not 0 < len(given) <= view.shape[1]:
        return False
    return all(pd.api.types.is_scalar(each) or isinstance(each, tuple) for each in given)


def combined(columns: list[Array]) -> Array:
    """A code for each combination of codes, numbered as they first come."""
    codes, *others = columns
    for other in others:
        codes = pd.factorize(codes.astype(np.int64) * (int(other.max()) + 1) + other.astype(np.int64))[0]
    return narrow(codes, int(codes.max()) + 1)


def ranks_of(keys: Keys) -> Array | None:
    """For each row, how many rows have a lower value, if the values are measurements and not classes."""
    if len(keys.counts) ** 2 <= len(keys.codes):  # as few as the half stars of a rating
        return None
    values = np.asarray(keys.values)
    if pd.api.types.infer_dtype(values) not in ("floating", "decimal", "mixed-integer-float"):
        return None
    values = values.astype(np.float64)
    if (values == np.floor(values)).all():
        return None
    order, lower = values.argsort(kind="stable"), np.empty_like(keys.counts)
    lower[order] = keys.counts[order].cumsum() - keys.counts[order]
    ranks: Array = lower[keys.codes]
    return ranks


def classes_of(keys: Keys) -> Array:
    """The code of each row or, for measurements, of the tenth of the ranks that it is in."""
    ranks = ranks_of(keys)
    return keys.codes if ranks is None else np.asarray(pd.factorize(ranks * _BINS // len(ranks))[0])


def read_keys(view: View, option: str, given: Any) -> Keys:
    """`given` is the name of a column, or an array. Only the distinct values of each block are kept."""
    is_name = pd.api.types.is_scalar(given) or (isinstance(given, tuple) and len(given) != view.shape[0])
    if isinstance(given, Handle) or not is_name:
        what = f"{option}="
        blocks: Any = [for_each_row(given, view, what)]
    else:
        what = f"{option}={given!r}"
        table = whole_table_for(view, what, "Pass an array with a value for each row.")
        at = position_of(table, canonical(given), option)
        # Blocks are sized for all columns, and only this one is read.
        step, array = max(table.rows * BLOCK_BYTES // max(table.nbytes, 1), _LEAST_ROWS), table.array(at)
        blocks = (
            select(array, slice(row, min(row + step, table.rows))) for row in range(0, table.rows or 1, step)
        )
    return keys_of(blocks, what, option == "time")


def keys_of(blocks: Iterable[Any], what: str, keeps_order: bool) -> Keys:
    """With `keeps_order`, ordered categories stay categories."""
    codes, counts, found, start = [], [], [], 0
    for block in blocks:
        of_block, values = _factorized(block, what, start, keeps_order)
        codes.append(narrow(of_block, len(values)))
        counts.append(np.bincount(of_block, minlength=len(values)))
        found.append(values)
        start += len(of_block)
    if all(isinstance(values, pd.CategoricalIndex) for values in found):  # each block may declare others
        found = list(map(pd.CategoricalIndex, with_all_categories([each.array for each in found], what)))
    if len({str(values.dtype) for values in found if len(values)}) > 1:  # joining them could round some
        found = [values.astype(object) for values in found]
    every = found[0].append(found[1:])
    if every.dtype.kind == "f" and found[0].dtype == object:  # pandas has rounded integers beside a float
        every = pd.Index(np.concatenate(found), object)
    joined, values = every.factorize()
    joined, offsets = narrow(joined, len(values)), np.cumsum([0, *map(len, found)]).tolist()
    whole = np.concatenate([joined[offset:].take(each) for offset, each in zip(offsets, codes, strict=False)])
    total = np.bincount(joined, np.concatenate(counts), len(values)).astype(np.intp)
    return Keys(whole, total, values)


def _factorized(array: Any, what: str, start: int, keeps_order: bool) -> tuple[Array, Any]:
    if getattr(array, "ndim", 1) != 1:
        raise ArgumentValueError(f"{what} needs one value for each row, not an array of shape {array.shape}.")
    try:
        codes, values = _as_index(array, keeps_order).factorize()
    except ConversionError:
        raise
    except (TypeError, ValueError, NotImplementedError, pa.ArrowException) as error:
        raise ConversionError(
            f"{what} needs values that can be compared, such as numbers or text: {error}."
        ) from None
    is_null = np.ones(len(values) + 1, bool)
    # A nullable column of floats can hold a NaN that is not a null.
    is_null[:-1] = values.dtype.kind == "f" and np.isnan(values.to_numpy(float))
    if is_null[:-1].any() or codes.min(initial=0) < 0:
        raise ArgumentValueError(
            f"{what} has a null in row {start + int(is_null[codes].argmax()):,}. Fill the nulls, or leave "
            "those rows out."
        )
    if isinstance(values, pd.CategoricalIndex) and not (values.ordered and keeps_order):
        values = values.categories.take(values.codes)  # or each block would bring the categories of all
    return codes, values


def _as_index(array: Any, keeps_order: bool) -> Any:
    if isinstance(array, list):
        array = object_array(array)
    elif isinstance(array, pa.Array | pa.ChunkedArray):
        array = without_views(array)
        if pa.types.is_dictionary(array.type) and array.type.ordered and keeps_order:
            array = in_one_order(pa.table({"time": array}), 0)[0]
        elif pa.types.is_dictionary(array.type):  # it may have repeats and nulls
            array = array.cast(array.type.value_type)
        array = array.to_pandas(date_as_object=False)
    elif isinstance(array, np.ma.MaskedArray):
        array = object_array(array.tolist())
    elif isinstance(array, pd.arrays.SparseArray):
        array = np.asarray(array)
    if isinstance(array.dtype, np.dtype) and array.dtype.kind in "iufmM":  # as an Index can hold them
        array = np.asarray(array, np.float32 if array.dtype.char == "e" else array.dtype.newbyteorder("="))
    return pd.Index(array, object if array.dtype == object else None, copy=False, tupleize_cols=False)
