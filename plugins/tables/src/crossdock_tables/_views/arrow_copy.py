"""The copy of a view of Arrow data."""

from __future__ import annotations

import json
from typing import Any

import pyarrow as pa

from crossdock import Node
from crossdock_tables._frames.arrow.tables import ARRAY, CHUNKED_ARRAY, RECORD_BATCH, resolve_schema
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._views.crossing import to_arrow
from crossdock_tables._views.sources import ViewTable
from crossdock_tables._views.view import Added, View


def arrow_copy(view: View) -> Any:
    table = ViewTable(view, is_lazy=True)
    columns = [to_arrow(table.array(at), name) for at, name in enumerate(table.names)]
    if view.source.typename in (ARRAY, CHUNKED_ARRAY):
        return columns[0] if view.source.typename == CHUNKED_ARRAY else _one_chunk(columns[0])
    schema = _schema(view, table)
    if not columns:
        meta = {"rows": table.rows, "columns": []}
        return view.resolvers.default(Node(view.copy_typename, meta, {"schema": schema.serialize()}))
    if view.source.typename == RECORD_BATCH:
        return pa.RecordBatch.from_arrays(list(map(_one_chunk, columns)), schema=schema)
    return pa.Table.from_arrays(columns, schema=schema)


def _one_chunk(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _schema(view: View, table: Table) -> Any:
    if view.inner is not None:
        assert isinstance(table, ViewTable)
        schema = _schema(view.inner, table.base)
    else:
        first = view.base if view.layout is None else next(iter(view.layout.local.values())).open()
        schema = resolve_schema(first)
    if view.window is not None:
        schema = pa.schema([pa.field(each.name, pa.list_(each.type, view.window.size)) for each in schema])
    if view.has_unmatched:
        schema = pa.schema([each.with_nullable(True) for each in schema], schema.metadata)
    if view.columns is None:
        return schema
    fields = [
        _field(view, table, at, each) if isinstance(each, Added) else schema.field(each)
        for at, each in enumerate(view.columns)
    ]
    return pa.schema(fields, _without({each.name for each in (view.added or {}).values()}, schema.metadata))


def _field(view: View, table: Table, position: int, added: Added) -> Any:
    values = view.values_of(added)
    if not isinstance(values, View):
        return resolve_schema(values)[0].with_name(added.name)
    if values.is_arrow:
        return _schema(values, ViewTable(values, is_lazy=True)).field(added.column or 0).with_name(added.name)
    return pa.field(added.name, to_arrow(table.array(position), added.name, slice(0, 0)).type)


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
