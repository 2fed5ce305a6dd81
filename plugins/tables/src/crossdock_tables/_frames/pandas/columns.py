"""The values of one column or index: a numpy array, or one of pandas' extension arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock import BuilderContext, Node, ResolverContext
from crossdock.extend import build_tensor, checked, count, inline, require, tensor_part
from crossdock_tables._frames.arrow.tables import CHUNKED_ARRAY, build_chunked, resolve_chunked
from crossdock_tables._frames.basics import Array

COLUMN = "crossdock::Column"

_NumpyColumn = getattr(pd.arrays, "NumpyExtensionArray", None) or pd.arrays.PandasArray
_MASKED = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}


def build_values(holder: Any, builders: BuilderContext) -> Node:
    """The values of a Series or Index. Extension arrays go through `builders`, so plugins can add theirs."""
    if isinstance(holder.dtype, np.dtype):
        return _build_numpy(holder.to_numpy(), builders)
    return builders(holder.array)


def read_values(node: Node, name: str, resolvers: ResolverContext) -> Any:
    values = resolvers.default(node.members[name])
    require(isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray), "its values are not an array")
    require(values.ndim == 1, "its values are not one column")
    return values


def exact_dtype(values: Any) -> Any:
    """The dtype to give pandas with `values`: it infers text and dates in objects, and mistakes others."""
    return object if values.dtype == object else None


def _build_numpy(array: Array, builders: BuilderContext) -> Node:
    return builders(array) if array.dtype.hasobject else build_tensor(array, alone=True)


def _column(kind: str, meta: dict[str, Any], **members: Node) -> Node:
    return Node(COLUMN, {"kind": kind, **meta}, members=members)


def _build_wrapped(array: Any, builders: BuilderContext) -> Node:
    return _column("numpy", {}, values=_build_numpy(np.asarray(array), builders))


def _build_masked(array: Any, builders: BuilderContext) -> Node:
    dtype = array.dtype.numpy_dtype
    values = array.to_numpy(dtype, na_value=dtype.type(0))
    return _column(
        "masked", {}, values=build_tensor(values, alone=True), mask=build_tensor(array.isna(), alone=True)
    )


def _read_masked(node: Node, resolvers: ResolverContext) -> Any:
    values = tensor_part(node, "values")
    return _MASKED.get(values.dtype.kind, pd.arrays.IntegerArray)(values, tensor_part(node, "mask"))


def _build_categorical(array: Any, builders: BuilderContext) -> Node:
    codes = build_tensor(array.codes, alone=True)
    return _column(
        "categorical", {"ordered": bool(array.ordered)}, codes=codes, categories=builders(array.categories)
    )


def _read_categorical(node: Node, resolvers: ResolverContext) -> Any:
    dtype = pd.CategoricalDtype(resolvers.default(node.members["categories"]), node.meta["ordered"])
    return pd.Categorical.from_codes(tensor_part(node, "codes"), dtype=dtype)


def _build_times(array: Any, builders: BuilderContext) -> Node:
    values = build_tensor(array.view("i8").view(f"{array.dtype.kind}8[{array.unit}]"), alone=True)
    return _column("time", {"zone": inline.encode_zone(getattr(array, "tz", None))}, values=values)


def _read_times(node: Node, resolvers: ResolverContext) -> Any:
    values, zone = tensor_part(node, "values"), inline.decode_zone(node.meta["zone"])
    require(values.dtype.kind in "mM", "its values are not times")
    naive = pd.Index(values, copy=False).array
    if zone is None:
        return naive
    zoned = naive.view(pd.DatetimeTZDtype(naive.unit, zone))
    # pandas 2.0 takes any unit for nanoseconds there. The other way is right, but copies.
    return zoned if zoned.unit == naive.unit else naive.tz_localize("UTC").tz_convert(zone)


def _build_periods(array: Any, builders: BuilderContext) -> Node:
    return _column(
        "period", {"freq": inline.encode(array.dtype.freq)}, values=build_tensor(array.view("i8"), alone=True)
    )


def _read_periods(node: Node, resolvers: ResolverContext) -> Any:
    dtype = pd.PeriodDtype(inline.decode(node.meta["freq"]))
    return pd.arrays.PeriodArray(tensor_part(node, "values"), dtype=dtype)


def _build_intervals(array: Any, builders: BuilderContext) -> Node:
    left, right = build_values(array.left, builders), build_values(array.right, builders)
    return _column("interval", {"closed": array.closed}, left=left, right=right)


def _read_intervals(node: Node, resolvers: ResolverContext) -> Any:
    left, right = read_values(node, "left", resolvers), read_values(node, "right", resolvers)
    return pd.arrays.IntervalArray.from_arrays(left, right, node.meta["closed"])


def _build_sparse(array: Any, builders: BuilderContext) -> Node:
    meta = {"length": len(array), "index": array.kind, "fill": inline.encode(array.fill_value)}
    positions = build_tensor(np.asarray(array.sp_index.indices))
    return _column("sparse", meta, values=_build_numpy(array.sp_values, builders), positions=positions)


def _read_sparse(node: Node, resolvers: ResolverContext) -> Any:
    values, positions = read_values(node, "values", resolvers), tensor_part(node, "positions")
    length, fill, kind = count(node.meta["length"]), inline.decode(node.meta["fill"]), node.meta["index"]
    require((np.diff(positions, prepend=-1, append=length) > 0).all(), "its positions are out of order")
    sparse = pd.arrays.SparseArray
    if hasattr(sparse, "from_indices"):
        # Given objects, it would turn dates into Timestamps.
        blank = np.empty_like(values) if values.dtype == object else values
        array = sparse.from_indices(blank, positions, length, fill, kind, values.dtype)
        if blank is not values:
            array.sp_values[:] = values
        return array
    # Before pandas 3.1 it takes an index of a private class, so pandas is made to derive one.
    present = np.zeros(length, bool)
    present[positions] = True
    index = sparse(present, fill_value=False, kind=kind).sp_index
    return sparse(values, sparse_index=index, dtype=pd.SparseDtype(values.dtype, fill))


def _build_strings(array: Any, builders: BuilderContext) -> Node:
    in_python = array.dtype.storage == "python"
    meta = {
        "storage": "python" if in_python else "pyarrow",
        "na": "NA" if array.dtype.na_value is pd.NA else "nan",
    }
    if in_python:
        return _column("string", meta, values=builders(array.to_numpy(object, na_value=None)))
    return _column("string", meta, values=build_chunked(_as_chunked(array)))


def _as_chunked(array: Any) -> Any:
    values = array.__arrow_array__()
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])


@functools.cache
def string_dtype(storage: str, na: str) -> Any:
    """None for the `str` dtype where pandas is older than 2.3, and keeps such text in objects."""
    if na == "NA":
        return pd.StringDtype(storage)
    try:
        return pd.StringDtype(storage, na_value=np.nan)
    except TypeError:
        return None


def _read_strings(node: Node, resolvers: ResolverContext) -> Any:
    dtype = string_dtype(node.meta["storage"], node.meta["na"])
    if node.meta["storage"] == "python":
        values = read_values(node, "values", resolvers)
    else:
        values = _chunks_of(node)
        if values.type != arrow_string_type():
            require(values.type in (pa.string(), pa.large_string()), "its values are not text")
            values = values if dtype is None else values.cast(arrow_string_type())
        if dtype is not None:
            return dtype.__from_arrow__(values)
        values = np.array(values.to_numpy(zero_copy_only=False), object)
    if dtype is not None:
        return pd.array(values, dtype=dtype)
    values[pd.isna(values)] = np.nan
    return values


@functools.cache
def arrow_string_type() -> Any:
    """`string` before pandas 2.2, `large_string` since."""
    return _as_chunked(pd.array([], dtype="string[pyarrow]")).type


def _build_arrow(array: Any, builders: BuilderContext) -> Node:
    return _column("arrow", {}, values=build_chunked(_as_chunked(array)))


BUILDERS: dict[type, Callable[[Any, BuilderContext], Node]] = {
    _NumpyColumn: _build_wrapped,
    pd.arrays.BooleanArray: _build_masked,
    pd.arrays.IntegerArray: _build_masked,
    pd.arrays.FloatingArray: _build_masked,
    pd.Categorical: _build_categorical,
    pd.arrays.DatetimeArray: _build_times,
    pd.arrays.TimedeltaArray: _build_times,
    pd.arrays.PeriodArray: _build_periods,
    pd.arrays.IntervalArray: _build_intervals,
    pd.arrays.SparseArray: _build_sparse,
    pd.arrays.ArrowExtensionArray: _build_arrow,
    pd.arrays.StringArray: _build_strings,
    pd.arrays.ArrowStringArray: _build_strings,
    # pandas 2.3 has further, unnamed classes for the `str` dtype.
    **{
        dtype.construct_array_type(): _build_strings
        for dtype in (string_dtype("python", "nan"), string_dtype("pyarrow", "nan"))
        if dtype is not None
    },
}

_READERS: dict[str, Callable[[Node, ResolverContext], Any]] = {
    "numpy": lambda node, resolvers: _NumpyColumn(read_values(node, "values", resolvers)),
    "masked": _read_masked,
    "categorical": _read_categorical,
    "time": _read_times,
    "period": _read_periods,
    "interval": _read_intervals,
    "sparse": _read_sparse,
    "string": _read_strings,
    "arrow": lambda node, _: pd.arrays.ArrowExtensionArray(_chunks_of(node)),
}


@checked
def resolve_column(node: Node, resolvers: ResolverContext) -> Any:
    return _READERS[node.meta["kind"]](node, resolvers)


def _chunks_of(node: Node) -> Any:
    values = node.members["values"].open()
    require(values.typename == CHUNKED_ARRAY, "its values are no Arrow array")
    return resolve_chunked(values)
