"""A table as Parquet, Arrow IPC or ORC."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from crossdock_files._arrow import no_rows, regrouped
from crossdock_files._values import tables

_ROW_GROUP_BYTES = 64 << 20


def write_parquet(value: Any, path: str, *, compression: str = "snappy") -> None:
    from pyarrow import parquet

    schema, blocks = _blocks(value, keep_pandas=True)
    with open(path, "wb") as file, parquet.ParquetWriter(file, schema, compression=compression) as writer:
        for table in blocks:
            writer.write_table(table)


def write_arrow(value: Any, path: str, *, compression: str | None = None) -> None:
    schema, blocks = _blocks(value, keep_pandas=True)
    options = pa.ipc.IpcWriteOptions(compression=compression, unify_dictionaries=True)
    with open(path, "wb") as file, pa.ipc.new_file(file, schema, options=options) as writer:
        # A file has one dictionary for a column, so then all chunks must be seen first.
        whole = "dictionary<" in str(schema.types)
        for table in [pa.concat_tables([no_rows(schema), *blocks])] if whole else blocks:
            writer.write_table(table)


def write_orc(value: Any, path: str, *, compression: str = "zstd") -> None:
    from pyarrow import orc

    schema, blocks = _blocks(value, keep_pandas=False)
    target = pa.schema([field.with_type(_orc_type(field)) for field in schema])
    with open(path, "wb") as file, orc.ORCWriter(file, compression=compression) as writer:
        for table in itertools.chain([no_rows(schema)], blocks):
            writer.write(table.cast(target))


def _orc_type(field: Any) -> Any:
    """ORC has no categories and no unsigned integers. The cast refuses a value that it would change."""
    type = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if pa.types.is_unsigned_integer(type):
        return pa.type_for_alias(f"int{min(64, 2 * type.bit_width)}")
    if pa.types.is_timestamp(type):
        return pa.timestamp("ns", type.tz)  # as it is read back
    return {pa.null(): pa.string(), pa.float16(): pa.float32()}.get(type, type)


def _blocks(value: Any, keep_pandas: bool) -> tuple[Any, Iterator[Any]]:
    rest = tables(value, keep_pandas=keep_pandas)
    first = next(rest)
    every = (batch for table in itertools.chain([first], rest) for batch in table.to_batches())
    return first.schema, map(pa.Table.from_batches, regrouped(every, _ROW_GROUP_BYTES))
