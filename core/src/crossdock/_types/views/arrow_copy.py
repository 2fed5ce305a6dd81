"""The copy of a view of Arrow data."""

from __future__ import annotations

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa

from crossdock._errors import ConversionError
from crossdock._node import Node
from crossdock._types.arrow.flatten import is_view
from crossdock._types.arrow.tables import ARRAY, CHUNKED_ARRAY, RECORD_BATCH, resolve_schema
from crossdock._types.columns.arrays import select
from crossdock._types.columns.arrow import is_list
from crossdock._types.sources import ViewTable
from crossdock._types.views.view import Added, View


def arrow_copy(view: View) -> Any:
    table = ViewTable(view)
    columns = [select(table.array(at)) for at in range(len(table.names))]
    if view.source.typename in (ARRAY, CHUNKED_ARRAY):
        return columns[0] if view.source.typename == CHUNKED_ARRAY else _one_chunk(columns[0])
    schema = _schema(view)
    if not columns:
        meta = {"rows": table.rows, "columns": []}
        return view.resolvers.default(Node(view.copy_typename, meta, {"schema": schema.serialize()}))
    if view.source.typename == RECORD_BATCH:
        return pa.RecordBatch.from_arrays(list(map(_one_chunk, columns)), schema=schema)
    return pa.Table.from_arrays(columns, schema=schema)


def without_other_rows(value: Any) -> Any:
    """Some rows of Arrow's view types still refer to the buffers of all."""
    if isinstance(value, pa.Table | pa.RecordBatch):
        columns = list(map(without_other_rows, value.columns))
        return type(value).from_arrays(columns, schema=value.schema) if columns else value
    kind = value.type
    if not re.search(
        "(string|binary|list)_view", str(getattr(kind, "storage_type", kind))
    ) or pa.types.is_dictionary(kind):
        return value
    if isinstance(value, pa.ChunkedArray):
        return pa.chunked_array(list(map(without_other_rows, value.chunks)), kind)
    if is_view(kind):
        return value.view(pa.binary_view()).cast(pa.large_binary()).cast(pa.binary_view()).view(kind)
    nulls = value.is_null() if value.null_count else None
    if pa.types.is_struct(kind):
        return pa.StructArray.from_arrays(
            list(map(without_other_rows, value.flatten())), fields=list(kind), mask=nulls
        )
    if pa.types.is_fixed_size_list(kind):
        items = value.values.slice(value.offset * kind.list_size, len(value) * kind.list_size)
        return type(value).from_arrays(without_other_rows(items), type=kind, mask=nulls)
    if pa.types.is_map(kind):
        return pa.array(value.to_pylist(), kind)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, without_other_rows(value.storage))
    if not is_list(kind):
        raise ConversionError(
            f"a copy of its {kind} would keep the text of rows that the view leaves out. Cast the views in "
            "that column to large_string or large_binary first."
        )
    items, lengths = without_other_rows(value.flatten()), value.value_lengths().fill_null(0)
    ends = pa.array(np.append(0, lengths.to_numpy().cumsum()), lengths.type)
    places = (ends[:-1], lengths) if isinstance(value, pa.ListViewArray | pa.LargeListViewArray) else (ends,)
    return type(value).from_arrays(*places, items, type=kind, mask=nulls)


def _one_chunk(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _schema(view: View) -> Any:
    if view.inner is not None:
        schema = _schema(view.inner)
    else:
        first = view.base if view.layout is None else next(iter(view.layout.local.values())).open()
        schema = resolve_schema(first)
    if view.columns is None:
        return schema
    fields = [_field(each) if isinstance(each, Added) else schema.field(each) for each in view.columns]
    return pa.schema(fields, _without({each.name for each in (view.added or {}).values()}, schema.metadata))


def _field(added: Added) -> Any:
    node = added.values.open()
    return resolve_schema(node if "schema" in node.buffers else View(node).source)[0].with_name(added.name)


def _without(names: set[str], metadata: dict[bytes, bytes] | None) -> dict[bytes, bytes] | None:
    """What pandas and Hugging Face noted of a column is not true of the one that has replaced it."""
    for library in (b"pandas", b"huggingface") if metadata else ():
        assert metadata is not None
        try:
            noted = json.loads(metadata[library])
            if library == b"pandas":
                stale = names.difference(name for name in noted["index_columns"] if isinstance(name, str))
                noted["columns"] = [each for each in noted["columns"] if each["field_name"] not in stale]
            else:
                features = noted["info"]["features"].items()
                noted["info"]["features"] = {name: each for name, each in features if name not in names}
        except (LookupError, TypeError, ValueError, AttributeError):  # it did not come from that library
            continue
        if noted != json.loads(metadata[library]):
            metadata = metadata | {library: json.dumps(noted).encode()}
    return metadata
