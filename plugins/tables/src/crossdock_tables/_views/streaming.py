"""Tables, partitions, views and streams as a reader of Arrow batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from crossdock import ConversionError, Node, Partitions
from crossdock import default_resolver_context as resolvers
from crossdock.extend import Chunks
from crossdock_tables._frames.typenames import PARALLEL_STREAM, STREAM
from crossdock_tables._views.export import arrow_table, refuse_other_enums


def reader(node: Node) -> Any:
    """No chunk counts as read before a batch is asked for: DuckDB makes a reader just to see the schema."""
    if node.typename not in (STREAM, PARALLEL_STREAM):
        return arrow_table(node, resolvers).to_reader()
    members = [node] if node.typename == STREAM else Partitions(node).here(False).values()
    streams = [Chunks(member.open()) for member in members]
    first = next(filter(None, (stream.peek(0) for stream in streams)), None)
    schema = pa.schema([]) if first is None else arrow_table(first, resolvers).schema
    schema = pa.schema(map(_for_any_categories, schema), schema.metadata)
    return pa.RecordBatchReader.from_batches(schema, _batches(streams, schema))


def _for_any_categories(field: Any) -> Any:
    """A later chunk may have more categories, and others. Polars lists those of an Enum in the metadata."""
    if not pa.types.is_dictionary(field.type):
        return field
    return pa.field(field.name, pa.dictionary(pa.int32(), field.type.value_type))


def _batches(streams: list[Chunks], schema: Any) -> Iterator[Any]:
    for stream in streams:
        for chunk in stream.read():
            yield from _conformed(arrow_table(chunk, resolvers), schema).to_batches()
            del chunk  # or it would keep its space while we wait for the next


def _conformed(table: Any, schema: Any) -> Any:
    """A pandas column of objects gets its type from its values, and a cast would make text of a number."""
    if table.schema.names != schema.names:
        raise ConversionError(f"a chunk has the columns {table.schema.names}, not {schema.names}.")
    refuse_other_enums(table.schema, schema)
    for field, first in zip(map(_for_any_categories, table.schema), schema, strict=True):
        if field.type != first.type and not _holds(first, field):
            raise ConversionError(
                f"column {first.name!r} is {first.type} in the first chunk, but {field.type} in a later one. "
                "Give it a dtype before it is written."
            )
    return table.cast(schema)


def _holds(wide: Any, narrow: Any) -> bool:
    try:
        joined = pa.unify_schemas([pa.schema([wide]), pa.schema([narrow])], promote_options="permissive")
    except pa.ArrowException:
        return False
    return bool(joined[0].type == wide.type)
