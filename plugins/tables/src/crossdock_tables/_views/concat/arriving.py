"""What `append` is given: a source as `concat` takes it, or Python's own rows or columns."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from crossdock import ArgumentValueError, ConversionError, ResolverContext, convert
from crossdock_tables._frames.arrow.exact import exact_column
from crossdock_tables._frames.partitions.widening import cast, common_type
from crossdock_tables._views.concat.pieces import Source

NEW = "the new rows"


def is_records(rows: Any) -> bool:
    return isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows)


def is_numbers(rows: Any) -> bool:
    """Lists of numbers, which are the rows of a tensor."""
    while isinstance(rows, list | tuple) and rows:
        rows = rows[0]
    return isinstance(rows, numbers.Number | np.bool_)


def of_records(rows: Sequence[Mapping[Any, Any]], resolvers: ResolverContext) -> Source:
    for at, row in enumerate(rows):
        if odd := row.keys() ^ rows[0].keys():
            raise ConversionError(
                f"only one of the rows 0 and {at} has {min(odd, key=repr)!r}. Give each row every column, "
                "with None for a null."
            )
    return of_columns({name: [row[name] for row in rows] for name in rows[0]}, resolvers)


def of_columns(given: Mapping[Any, Any], resolvers: ResolverContext) -> Source:
    columns = {name: _column(values, name) for name, values in given.items()}
    lengths = {len(column): name for name, column in reversed(columns.items())}
    if len(lengths) != 1:
        told = " and ".join(f"{name!r} has {length:,} rows" for length, name in list(lengths.items())[:2])
        raise ArgumentValueError(f"the new rows need one or more columns of one length. {told}".strip())
    indexed = [name for name, values in given.items() if hasattr(values, "iloc")]
    for name in indexed[1:]:
        if not given[name].index.equals(given[indexed[0]].index):
            raise ArgumentValueError(
                f"the Series {indexed[0]!r} and {name!r} have different indexes. Give a DataFrame of them to "
                "pair their rows by index, or their .to_numpy() to pair them by position."
            )
    untyped = {name for name, values in given.items() if not hasattr(values, "__array__")}
    return Source(NEW, "crossdock::Table", (len(columns),), [], resolvers, None, columns, untyped)


def _column(values: Any, name: Any) -> Any:
    if isinstance(values, numbers.Number | str | bytes | None):
        raise ConversionError(
            f"column {name!r} is one value, not a list of values. To append one row, put its dict in a list."
        )
    values = _as_numpy(values)
    if isinstance(values, list) and any(isinstance(each, str) for each in values):
        values = [
            None if isinstance(each, float) and each != each else each for each in values
        ]  # pandas' null
    if isinstance(values, list) and any(hasattr(each, "__dlpack__") for each in values):
        values = list(map(_as_numpy, values))
        shape, *others = {np.shape(each) if isinstance(each, np.ndarray) else () for each in values}
        if len(shape) > 1 and not others:  # Arrow makes lists only of arrays with one dimension
            values = np.stack(values)
    if isinstance(values, np.ndarray) and values.ndim > 1:  # a vector for each row
        column = exact_column(values.reshape(-1), name)
        for size in values.shape[:0:-1]:
            column = pa.FixedSizeListArray.from_arrays(column, size)
    else:
        column = exact_column(values, name)
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _as_numpy(value: Any) -> Any:
    """A tensor of any framework as an array, or with no dimensions as a number."""
    if not hasattr(value, "__dlpack__") or isinstance(value, pa.Array):
        return value
    array = value if isinstance(value, np.ndarray) else convert(value, framework="default")
    return array if array.ndim else array[()]


def as_tensor(rows: Any, dtype: Any) -> Any:
    """Lists of numbers as an array, of `dtype` if they are of its kind."""
    try:
        np.array(rows, complex)  # which refuses text, and in every numpy rows of several lengths
        array = np.array(rows)
        kind = None if dtype is None else pa.from_numpy_dtype(dtype)
        if kind is None or common_type(kind, pa.from_numpy_dtype(array.dtype), untyped=True) is None:
            return array
        return cast(pa.chunked_array([array.ravel()]), kind).to_numpy().reshape(array.shape)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise ConversionError(
            f"the new rows make no array{'' if dtype is None else f' of {dtype}'}: {str(error).rstrip('.')}."
        ) from error
