"""What is given to `write`, as the tables and arrays that the formats hold."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import crossdock as cd
from crossdock_files import _nested_lists
from crossdock_files._arrow import no_rows, size_of
from crossdock_files._row_ids import row_ids

_BATCH_BYTES = 4 << 20


def tables(value: Any, *, keep_pandas: bool) -> Iterator[Any]:
    """At least one Table, all of one schema, from a table or from an iterable of tables.

    `keep_pandas` is for formats that can note a DataFrame's index and types in their metadata.
    """
    chunks, schema = _chunks(value), None
    for chunk in [value] if chunks is None else chunks:
        table = _without_views(_table(chunk, keep_pandas and chunks is None))
        if chunks is None and not keep_pandas and (ids := row_ids(table.schema, table.__len__)):
            table = ids.added(table)
        if schema is not None and not table.schema.equals(schema):
            raise cd.ConversionError(
                f"its chunks differ: one has {_columns(schema)}, and a later one {_columns(table.schema)}."
            )
        schema = table.schema
        yield table
    if schema is None:
        raise cd.ConversionError("it has no chunks, and so no columns.")


def batches(value: Any) -> Iterator[Any]:
    """The same in small pieces, for the text formats."""
    for table in tables(value, keep_pandas=False):
        rows = max(1, _BATCH_BYTES * table.num_rows // max(1, size_of(table)))
        yield from table.to_batches(rows) or [table]


def is_stream(value: Any) -> bool:
    """Whether a value is nothing but an iterable of chunks."""
    protocols = ("shape", "__array__", "__arrow_c_array__")
    return isinstance(value, pa.RecordBatchReader) or (
        isinstance(value, Iterable)
        and not isinstance(value, str | bytes | Mapping | list | tuple | set | range)
        and not any(hasattr(value, protocol) for protocol in protocols)
        and not hasattr(type(value), "__arrow_c_stream__")  # a stream of tables has it, but not its class
    )


def chunks_of(stream: Any, what: str = "the value") -> Iterator[Any]:
    """Some models are iterable too: an XGBoost booster gives boosters, and each of those again."""
    for chunk in stream:
        if type(chunk) is type(stream) and not isinstance(stream, Iterator):
            raise cd.ConversionError(
                f"{what} is a {type(stream).__name__}, which is no array. cd.save writes such a value."
            )
        yield chunk


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def plain(value: Any) -> Any:
    """A framework's tensor, dataset or model as numpy's arrays."""
    is_plain = isinstance(value, np.ndarray | Mapping | list | tuple | int | float | complex | str)
    return value if is_plain or is_sparse(value) else cd.convert(value, framework="default")


def array(value: Any, what: str = "the value") -> NDArray[Any]:
    if is_stream(value):
        chunks = [array(chunk, what) for chunk in chunks_of(value, what)]
        if len({chunk.dtype.kind if chunk.dtype.kind in "US" else chunk.dtype for chunk in chunks}) != 1:
            raise cd.ConversionError(f"{what} has no chunks, or they differ in dtype.")
        return np.concatenate(chunks)
    value = plain(value)
    if is_sparse(value):
        raise cd.ConversionError(f"{what} is a sparse matrix. Use Matrix Market or npz, or call toarray().")
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise cd.ConversionError(f"{what} has masked entries, which would be lost. Call filled() first.")
    if isinstance(value, Mapping):
        raise cd.ConversionError(f"{what} is a dict, not one array. Use npz, safetensors or HDF5.")
    if _is_table(value):
        raise cd.ConversionError(f"{what} is a table, not an array. Use Parquet, Arrow or CSV.")
    if isinstance(value, tuple) and any(np.ndim(item) for item in value):
        raise cd.ConversionError(f"{what} is a tuple of arrays. Use npz, safetensors or HDF5.")
    nullable = _is_pandas(value, "Series") and not isinstance(value.dtype, np.dtype)
    if (nullable and value.hasnans) or (isinstance(value, pa.Array | pa.ChunkedArray) and value.null_count):
        raise cd.ConversionError(f"{what} has nulls, which an array cannot hold. Use Parquet or Arrow.")
    return _nested_lists.array(value, what) if isinstance(value, list | tuple) else np.asarray(value)


def named_arrays(value: Any, separator: str) -> dict[str, NDArray[Any]]:
    """The arrays of a dict. Those of a dict inside it are named by their path."""
    value = plain(value)
    if isinstance(value, tuple):  # named as numpy names them
        value = {f"arr_{at}": item for at, item in enumerate(value)}
    if not isinstance(value, Mapping):
        raise cd.ConversionError(f"it holds a dict of arrays, not a {type(value).__name__}.")
    found: dict[str, NDArray[Any]] = {}
    for key, item in value.items():
        if not isinstance(key, str) or not key:
            raise cd.ConversionError(f"its arrays are named by text, not by {key!r}.")
        try:
            item = plain(item)
        except cd.ConversionError as error:
            raise cd.ConversionError(f"{key!r} is a {type(item).__name__}: {error}") from error
        if isinstance(item, Mapping) or (isinstance(item, tuple) and any(map(np.ndim, item))):
            inner = {key + separator + name: part for name, part in named_arrays(item, separator).items()}
        else:
            inner = {key: array(item, repr(key))}
        if twice := found.keys() & inner.keys():
            raise cd.ConversionError(f"two arrays would be named {twice.pop()!r}.")
        found |= inner
    return found


def _chunks(value: Any) -> Iterable[Any] | None:
    if isinstance(value, pa.RecordBatchReader):
        return itertools.chain([no_rows(value.schema)], value)
    if isinstance(value, list) and value and all(map(is_stream, value)):  # a ParallelStream
        return itertools.chain(*value)
    return value if is_stream(value) or (isinstance(value, list) and all(map(_is_table, value))) else None


def _without_views(table: Any) -> Any:
    """Polars gives text as views, which few of Arrow's kernels and writers take."""
    for at, field in enumerate(table.schema):
        if field.type == pa.string_view():
            type = pa.large_string()
        elif pa.types.is_dictionary(field.type) and field.type.value_type == pa.string_view():
            type = pa.dictionary(field.type.index_type, pa.large_string(), field.type.ordered)
        else:
            continue
        table = table.set_column(at, field.with_type(type), table[at].cast(type))
    return table


def _columns(schema: Any) -> str:
    return ", ".join(f"{field.name!r} ({field.type})" for field in schema)[:400]


def _is_pandas(value: Any, cls: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], cls))


def _is_table(value: Any) -> bool:
    return isinstance(value, pa.Table | pa.RecordBatch) or _is_pandas(value, "DataFrame")


def _table(value: Any, keep_pandas: bool) -> Any:
    if isinstance(value, pa.Table):
        return value
    if _is_pandas(value, "Series"):
        value = value.to_frame("column_1" if value.name is None else value.name)
    if _is_pandas(value, "DataFrame"):
        return _from_pandas(value, keep_pandas)
    if not isinstance(value, pa.RecordBatch):
        value = plain(value)
    if _is_table(value):
        return pa.table(value)
    if isinstance(value, Mapping):
        return _from_columns(value)
    if isinstance(value, list) and value and all(isinstance(row, Mapping) for row in value):
        names = dict.fromkeys(name for row in value for name in row)
        return _from_columns({name: [row.get(name) for row in value] for name in names})
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return pa.table({"column_1": value})
    if isinstance(value, np.ndarray):
        return _from_numpy(value)
    raise cd.ConversionError(
        f"it holds a table, or an array of 1 or 2 dimensions, not a {type(value).__name__}."
    )


def _from_columns(columns: Mapping[Any, Any]) -> Any:
    for name in columns:
        if not isinstance(name, str):
            raise cd.ConversionError(f"it has the key {name!r:.60}, but keys must be text.")
    return pa.table({name: cd.tabular.arrow_column(values, name) for name, values in columns.items()})


def _from_numpy(value: NDArray[Any]) -> Any:
    if isinstance(value, np.matrix):
        value = np.asarray(value)
    if value.dtype.names and value.ndim == 1:
        return _from_columns({name: value[name] for name in value.dtype.names})
    if value.ndim not in (1, 2):
        raise cd.ConversionError(f"an array of shape {value.shape} is no table. Use npy or HDF5.")
    return _from_columns({f"column_{at}": column for at, column in enumerate(np.atleast_2d(value.T), 1)})


def _from_pandas(frame: Any, keep_pandas: bool) -> Any:
    if frame.columns.nlevels == 1 and frame.columns.inferred_type.startswith("mixed"):
        frame = frame.rename(columns=str)
    for at, kind in enumerate(frame.dtypes.tolist()):
        if isinstance(kind, np.dtype) and not kind.isnative:
            frame = frame.copy(deep=False)
            frame.isetitem(at, frame.iloc[:, at].astype(kind.newbyteorder("=")))
    index = frame.index
    if not keep_pandas and not (index.names == [None] and index.dtype.kind in "iu"):  # as row numbers are
        frame = frame.rename(columns=str).reset_index()
    columns = list(frame.items())
    if keep_pandas:  # a range goes into the metadata
        levels = map(index.get_level_values, range(index.nlevels))
        columns += [(level.name or "index", level) for level in levels if not _is_pandas(level, "RangeIndex")]
    exact = {
        at: cd.tabular.arrow_column(values, name)
        for at, (name, values) in enumerate(columns)
        if getattr(values.dtype, "categories", values).dtype == object
    }
    table = pa.Table.from_pandas(frame, preserve_index=None if keep_pandas else False)
    for at, column in exact.items():  # from_pandas alone can write its metadata, but cuts nanoseconds off
        table = table.set_column(at, table.field(at).with_type(column.type), column)
    return table if keep_pandas else table.replace_schema_metadata()
