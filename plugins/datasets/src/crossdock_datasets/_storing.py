"""A Dataset as the Arrow table of the rows that its user sees."""

from __future__ import annotations

import json
import re
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from datasets.utils.py_utils import asdict

import crossdock as cd
from crossdock_datasets._tables import StoredTable

NOTES = "datasets"  # the member that holds what a table has no place for

_BLOCK_BYTES = 256 << 20  # Arrow joins the chunks that it takes rows from, and text ends at 2 GiB


def build_dataset(dataset: Any, builders: cd.BuilderContext) -> Any:
    if dataset.format["type"] == "custom":
        # The pickle of any other table holds only the paths of its files, or a Handle.
        if builders.allow_pickle and not dataset.cache_files and not isinstance(dataset.data, StoredTable):
            return NotImplemented
        raise cd.ConversionError(
            "this Dataset has a transform, which is code and cannot be stored. Apply it with map(), or put "
            "dataset.with_format(None)."
        )
    table = dataset.data.table
    # The public way, with_format("arrow")[:], makes a chunk of every row.
    if dataset._indices is not None:
        table = _take(table, dataset._indices.column(0).to_numpy().astype(np.int64))
    node = builders(table.replace_schema_metadata(dataset.features.arrow_schema.metadata))
    notes = {
        "info": json.dumps(asdict(dataset.info) | {"features": None}),
        "split": None if dataset.split is None else str(dataset.split),
        "named": isinstance(dataset.split, datasets.NamedSplit),
        "format": _format(dataset),
    }
    return cd.Node(node.typename, node.meta, node.buffers, {NOTES: builders(notes)})


def _format(dataset: Any) -> dict[str, Any]:
    shown = dict(dataset.format)
    if shown["columns"] == dataset.column_names:  # so that columns which are added later are shown too
        shown["columns"] = None
    if isinstance(dtype := shown["format_kwargs"].get("dtype"), type | np.dtype):
        shown["format_kwargs"] = shown["format_kwargs"] | {"dtype": np.dtype(dtype).name}
    return shown


def build_splits(splits: Any, builders: cd.BuilderContext) -> Any:
    return builders({str(name): dataset for name, dataset in splits.items()})


def _take(table: Any, rows: Any) -> Any:
    """It reads only these rows, however large the table on disk is."""
    if not len(rows):
        return table.slice(0, 0)
    batches = [batch for batch in table.to_batches() if len(batch)]
    starts = np.cumsum([0, *map(len, batches)])
    blocks, plain = [], _without_views(table.schema)
    for block in np.array_split(
        rows, min(len(rows), 1 + table.nbytes * len(rows) // len(table) // _BLOCK_BYTES)
    ):
        ascending, places = np.unique(block, return_inverse=True)
        groups = np.split(ascending, np.searchsorted(ascending, starts[1:-1]))
        taken = [
            batches[at].cast(plain).take(group - starts[at]) for at, group in enumerate(groups) if len(group)
        ]
        blocks.append(pa.Table.from_batches(taken).take(places).cast(table.schema))
    return pa.concat_tables(blocks)


def _without_views(schema: Any) -> Any:
    """Arrow cannot take rows of the text that Polars makes."""
    features = json.dumps(datasets.Features.from_arrow_schema(schema).to_dict())
    features = re.sub(r'"dtype": "(string|binary)_view"', r'"dtype": "large_\1"', features)
    return datasets.Features.from_dict(json.loads(features)).arrow_schema
