"""The copy of a view of Arrow data."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from crossdock import Node
from crossdock_tables._frames.arrow.tables import ARRAY, CHUNKED_ARRAY, RECORD_BATCH, resolve_schema
from crossdock_tables._frames.partitions.pieces import CONCAT
from crossdock_tables._frames.typenames import VIEWS
from crossdock_tables._views.crossing import to_arrow
from crossdock_tables._views.sources import ViewTable, columns_of
from crossdock_tables._views.view import Added, View


def arrow_copy(view: View) -> Any:
    table = ViewTable(view, is_lazy=True)
    columns = [to_arrow(table.array(at), name) for at, name in enumerate(table.names)]
    if view.source.typename in (ARRAY, CHUNKED_ARRAY):
        return columns[0] if view.source.typename == CHUNKED_ARRAY else _one_chunk(columns[0])
    schema = _schema(view)
    if not columns:
        meta = {"rows": table.rows, "columns": []}
        return view.resolvers.default(Node(view.copy_typename, meta, {"schema": schema.serialize()}))
    if view.source.typename == RECORD_BATCH:
        return pa.RecordBatch.from_arrays(list(map(_one_chunk, columns)), schema=schema)
    return pa.Table.from_arrays(columns, schema=schema)


def _one_chunk(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _schema(view: View) -> Any:
    if view.inner is not None:
        schema = _schema(view.inner)
    else:
        first = view.base if view.layout is None else next(iter(view.layout.local.values())).open()
        first = first.members["0"].open() if first.typename == CONCAT else first
        schema = _schema(View(first)) if first.typename in VIEWS else resolve_schema(first)
    if view.window is not None:
        schema = pa.schema([pa.field(each.name, pa.list_(each.type, view.window.size)) for each in schema])
    if view.has_unmatched:
        schema = pa.schema([each.with_nullable(True) for each in schema], schema.metadata)
    if view.columns is None:
        return schema
    linked = functools.cache(_schema)  # a join's columns all come from one
    fields = [_field(view, c, linked) if isinstance(c, Added) else schema.field(c) for c in view.columns]
    return pa.schema(fields, _without({each.name for each in (view.added or {}).values()}, schema.metadata))


def _field(view: View, added: Added, schema_of: Callable[[View], Any]) -> Any:
    values, at = view.values_of(added), added.column or 0
    if not isinstance(values, View):
        return resolve_schema(values)[0].with_name(added.name)
    if values.is_arrow:
        return schema_of(values).field(at).with_name(added.name)
    none = to_arrow(columns_of(values, is_lazy=True).array(at), added.name, slice(0, 0))
    return pa.field(added.name, none.type)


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
