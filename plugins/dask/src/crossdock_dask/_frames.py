"""One stored table as the pandas partition that Dask expects."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import crossdock as cd

ARROW = ("crossdock::Table", "crossdock::RecordBatch")

# What a put adds to a GlobalDataFrame: a member, and a key of its meta.
DIVISIONS = "divisions"
VARYING = "varying_categories"


def from_arrow(table: Any, first: int) -> Any:
    """numpy's dtypes would depend on the nulls of each partition, and round large integers."""
    frame = (
        pa.table(table)
        .unify_dictionaries()
        .to_pandas(
            ignore_metadata=True,
            types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
        )
    )
    frame.index = pd.RangeIndex(first, first + table.num_rows)
    return frame


def emptied(frame: Any) -> Any:
    """With no rows, and unlike a slice, none of their memory."""
    try:
        return frame.take(np.empty(0, np.intp))
    except pa.ArrowNotImplementedError as error:
        raise cd.ConversionError(
            f"Dask cannot work with the Arrow type of one of its columns: {error}. Cast that column, or get "
            'the table with framework="default".'
        ) from None
