"""Objects of other libraries that offer the Arrow C interface, such as Polars frames."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from crossdock import BuilderContext, ConversionError, Node
from crossdock.extend import Unsupported


def build_exported(value: Any, builders: BuilderContext) -> Node:
    try:
        native = _imported(value)
    except ConversionError:
        raise
    except Exception as error:
        raise Unsupported(f"a {type(value).__name__} whose Arrow export fails ({error})") from error
    return builders(native)


def _imported(value: Any, /) -> Any:
    """A Table or RecordBatch for rows of named columns, else a ChunkedArray or Array."""
    if type(value).__module__.partition(".")[0] == "polars":
        _refuse_objects(value)
    streams = hasattr(type(value), "__arrow_c_stream__")
    if streams and not hasattr(value, "dtype"):  # a series of structs has a dtype, and is no table
        try:
            return pa.RecordBatchReader.from_stream(value).read_all()
        except pa.ArrowInvalid as error:
            if "non-struct" not in str(error):
                raise
    if streams:
        return pa.chunked_array(value)
    array = pa.array(value)
    return pa.record_batch(value) if pa.types.is_struct(array.type) and not array.null_count else array


def _refuse_objects(polars_value: Any) -> None:
    """Polars exports a column of Python objects as their addresses."""
    is_series = hasattr(polars_value, "dtype")
    dtypes = {polars_value.name: polars_value.dtype} if is_series else polars_value.collect_schema()
    for name, dtype in dtypes.items():
        if dtype.is_object():
            raise ConversionError(
                f"column {name!r} has the Polars dtype Object, which Arrow cannot carry. Convert it to text "
                "or numbers, or put a pandas DataFrame."
            )
