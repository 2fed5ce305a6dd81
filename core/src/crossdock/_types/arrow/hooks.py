from __future__ import annotations

import pyarrow as pa

from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.resolvers import ResolverContext
from crossdock._kernel.specs import hookimpl
from crossdock._types.arrow import tables


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    builders.register(pa.Table, tables.build_table)
    builders.register(pa.RecordBatch, tables.build_batch)
    builders.register(pa.Array, tables.build_array, subclasses=True)  # the class follows from the type
    builders.register(pa.ChunkedArray, tables.build_chunked)
    builders.register(pa.Schema, tables.build_schema)


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    resolvers.register(tables.TABLE, tables.resolve_table)
    resolvers.register(tables.RECORD_BATCH, tables.resolve_batch)
    resolvers.register(tables.ARRAY, tables.resolve_array)
    resolvers.register(tables.CHUNKED_ARRAY, tables.resolve_chunked)
    resolvers.register(tables.SCHEMA, tables.resolve_schema)
