from __future__ import annotations

import pyarrow as pa

from crossdock import BuilderContext, hookimpl
from crossdock_tables._frames.arrow import protocol, tables


@hookimpl
def crossdock_register_builders(builders: BuilderContext) -> None:
    builders.register(pa.Table, tables.build_table)
    builders.register(pa.RecordBatch, tables.build_batch)
    builders.register(pa.Array, tables.build_array, subclasses=True)  # the class follows from the type
    builders.register(pa.ChunkedArray, tables.build_chunked)
    builders.register(pa.Schema, tables.build_schema)
    for method in ("__arrow_c_stream__", "__arrow_c_array__"):
        builders.register_protocol(method, protocol.build_exported)
