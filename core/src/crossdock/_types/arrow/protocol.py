"""Objects of other libraries that offer the Arrow C interface, such as Polars frames."""

from __future__ import annotations

from typing import Any

import pyarrow as pa


def import_arrow(value: Any, /) -> Any:
    """A Table or RecordBatch for rows of named columns, else a ChunkedArray or Array."""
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
