"""One stored table as the pandas partition that Dask expects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import crossdock as cd
from crossdock_dask._view_nodes import region_of

ARROW = ("crossdock::Table", "crossdock::RecordBatch")

# What a put adds to a GlobalDataFrame: a member, and a key of its meta.
DIVISIONS = "divisions"
VARYING = "varying_categories"


def read(
    node: cd.Node, resolve: Callable[[cd.Node], Any], rows: slice, first: int, columns: list[Any] | None
) -> Any:
    """Arrow has no index, so its rows are numbered from `first`."""
    if node.typename in ARROW:
        table = resolve(node) if columns is None else resolve(node).select(columns)
        if isinstance(table, pa.Table):
            table = table.unify_dictionaries()  # or a code would mean something else in each slice
        return from_arrow(table[rows], first)
    if columns is not None and len(columns) != node.meta["shape"][1]:
        positions = resolve(node.members["columns"].open()).get_indexer(columns).tolist()
        return region_of(node, rows, resolve, positions)  # which decodes no other column
    return resolve(node) if rows == slice(None) else resolve(node).iloc[rows]


def from_arrow(table: Any, first: int) -> Any:
    """numpy's dtypes would depend on the nulls of each partition, and round large integers."""
    frame = table.to_pandas(
        ignore_metadata=True,
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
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
