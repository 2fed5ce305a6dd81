"""Arrow arrays, tables and schemas."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from crossdock import ConversionError, Node
from crossdock.extend import checked, count, in_full, paused_for, require
from crossdock_tables._frames.arrow.assemble import assemble
from crossdock_tables._frames.arrow.flatten import Flattener
from crossdock_tables._frames.arrow.schemas import (
    array_schema_bytes,
    read_schema,
    refuse_unknown_extension,
    schema_bytes,
)

TABLE = "crossdock::Table"
RECORD_BATCH = "crossdock::RecordBatch"
ARRAY = "crossdock::Array"
CHUNKED_ARRAY = "crossdock::ChunkedArray"
SCHEMA = "crossdock::Schema"


def _build(typename: str, message: Any, names: list[str], rows: int, columns: list[list[Any]]) -> Node:
    flattener = Flattener()
    for name, chunks in zip(names, columns, strict=True):
        for chunk in chunks:
            _refuse_invalid(name, chunk)
    layouts = [[flattener.describe(chunk) for chunk in chunks] for chunks in columns]
    node = Node(typename, buffers={"schema": message, **flattener.buffers})
    node.meta = {"rows": rows, "columns": layouts}  # which is strict JSON, and too long to check again
    return node


def _refuse_invalid(name: str, chunk: Any) -> None:
    """What a get would call corrupt must not be accepted by a put."""
    try:
        chunk.validate(full=in_full(chunk.get_total_buffer_size()))
    except (pa.ArrowException, IndexError) as error:
        where = f"column {name!r}" if name else "the array"
        raise ConversionError(f"{where} is not valid Arrow data: {error}") from error


def build_table(table: Any, builders: object) -> Node:
    with paused_for(table.num_columns):
        chunks = [column.chunks for column in table.columns]
        return _build(TABLE, schema_bytes(table.schema), table.schema.names, table.num_rows, chunks)


def build_batch(batch: Any, builders: object) -> Node:
    with paused_for(batch.num_columns):
        chunks = [[column] for column in batch.columns]
        return _build(RECORD_BATCH, schema_bytes(batch.schema), batch.schema.names, batch.num_rows, chunks)


def build_array(array: Any, builders: object) -> Node:
    return _build(ARRAY, array_schema_bytes(array.type), [""], len(array), [[array]])


def build_chunked(array: Any, builders: object = None) -> Node:
    return _build(CHUNKED_ARRAY, array_schema_bytes(array.type), [""], len(array), [array.chunks])


def build_schema(schema: Any, builders: object) -> Node:
    return Node(SCHEMA, buffers={"schema": schema_bytes(schema)})


@checked
def resolve_schema(node: Node, resolvers: object = None) -> Any:
    return read_schema(node.buffers["schema"])


@checked
def read_column(node: Node, field: Any, position: int) -> Any:
    """One column as a ChunkedArray."""
    buffers = node.buffers
    chunks = [assemble(field.type, layout, buffers) for layout in node.meta["columns"][position]]
    require(sum(map(len, chunks)) == node.meta["rows"], "its columns differ in length")
    return pa.chunked_array(chunks, field.type)


def _columns(node: Node, schema: Any) -> list[Any]:
    require(len(schema) == len(node.meta["columns"]), "its columns do not fit its schema")
    with paused_for(len(schema)):
        return [read_column(node, field, position) for position, field in enumerate(schema)]


def _without_columns(node: Node, schema: Any) -> Any:
    rows = pa.Array.from_buffers(pa.struct([]), count(node.meta["rows"]), [None], children=[])
    return pa.RecordBatch.from_struct_array(rows).replace_schema_metadata(schema.metadata)


@checked
def resolve_table(node: Node, resolvers: object) -> Any:
    schema = resolve_schema(node)
    if columns := _columns(node, schema):
        return pa.Table.from_arrays(columns, schema=schema)
    return pa.Table.from_batches([_without_columns(node, schema)])


@checked
def resolve_batch(node: Node, resolvers: object) -> Any:
    schema = resolve_schema(node)
    if columns := _columns(node, schema):
        return pa.RecordBatch.from_arrays([_only_chunk(column) for column in columns], schema=schema)
    return _without_columns(node, schema)


def _only_chunk(column: Any) -> Any:
    (chunk,) = column.chunks
    return chunk


@checked
def resolve_chunked(node: Node, resolvers: object = None) -> Any:
    schema = resolve_schema(node)
    (column,) = _columns(node, schema)
    refuse_unknown_extension(schema[0])
    return column


@checked
def resolve_array(node: Node, resolvers: object) -> Any:
    return _only_chunk(resolve_chunked(node))
