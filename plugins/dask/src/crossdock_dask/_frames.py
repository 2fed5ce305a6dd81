"""One stored table as the pandas partition that Dask expects."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import crossdock as cd

ARROW = ("crossdock::Table", "crossdock::RecordBatch")

# What a put adds to a GlobalDataFrame: a member, and a key of its meta.
DIVISIONS = "divisions"
VARYING = "varying_categories"

_UNCOPIED = {"copy": False} if int(pd.__version__.split(".")[0]) < 3 else {}


def read(
    node: cd.Node, resolve: Callable[[cd.Node], Any], rows: slice, first: int, columns: list[Any] | None
) -> Any:
    """Arrow has no index, so its rows are numbered from `first`."""
    if node.typename in ARROW:
        table = resolve(node) if columns is None else resolve(node).select(columns)
        if isinstance(table, pa.Table):
            table = table.unify_dictionaries()  # or a code would mean something else in each slice
        return from_arrow(table[rows], first)
    if columns is None or len(columns) == node.meta["shape"][1]:
        frame = resolve(node)
    else:
        frame = _projected(node, resolve, columns)
    return frame if rows == slice(None) else frame.iloc[rows]


def from_arrow(table: Any, first: int) -> Any:
    """numpy's dtypes would depend on the nulls of each partition, and round large integers."""
    frame = table.to_pandas(
        ignore_metadata=True,
        types_mapper=lambda kind: None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind),
    )
    frame.index = pd.RangeIndex(first, first + table.num_rows)
    return frame


def _projected(node: cd.Node, resolve: Callable[[cd.Node], Any], columns: list[Any]) -> Any:
    """Columns outside the blocks may be costly to decode, so those that nobody wants are blanked first."""
    positions = resolve(node.members["columns"].open()).get_indexer(columns).tolist()
    wanted = {f"column{at}" for at in positions}
    blank = cd.default_builder_context(np.zeros(node.meta["shape"][0], bool))
    members = {
        name: blank if name.removeprefix("column").isdigit() and name not in wanted else member
        for name, member in node.members.items()
    }
    frame = resolve(cd.Node(node.typename, node.meta, members=members))
    # Slices are views, where a list of columns would be a copy.
    runs = [list(run) for _, run in itertools.groupby(enumerate(positions), lambda pair: pair[1] - pair[0])]
    slices = [frame.iloc[:, run[0][1] : run[-1][1] + 1] for run in runs] or [frame.iloc[:, :0]]
    return slices[0] if len(slices) == 1 else pd.concat(slices, axis=1, **_UNCOPIED)


def emptied(frame: Any) -> Any:
    """With no rows, and unlike a slice, none of their memory."""
    try:
        return frame.take(np.empty(0, np.intp))
    except pa.ArrowNotImplementedError as error:
        raise cd.ConversionError(
            f"Dask cannot work with the Arrow type of one of its columns: {error}. Cast that column, or get "
            'the table with framework="default".'
        ) from None
