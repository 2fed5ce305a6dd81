"""Any table or column as an Arrow table, for the libraries that are built on Arrow."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from crossdock import ConversionError, Node, Partitions, ResolverContext
from crossdock_tables._frames.arrow.tables import resolve_schema
from crossdock_tables._frames.columns.stored import not_a_table
from crossdock_tables._frames.partitions.categories import check_order, joined_categories
from crossdock_tables._frames.typenames import COLUMNS, GLOBAL_FRAME, TABLES, VIEWS


def arrow_table(node: Node, resolvers: ResolverContext, local: bool = False) -> Any:
    if node.typename == GLOBAL_FRAME:
        parts = [_plain(part, resolvers) for part in Partitions(node).nodes(local)]
        for part in parts:
            refuse_other_enums(part.schema, parts[0].schema)
        try:  # the columns of objects and the codes of categories can differ in type
            table = pa.concat_tables(parts, promote_options="permissive")
        except pa.ArrowException as error:
            raise ConversionError(f"its partitions do not make one Arrow table: {error}") from error
    else:
        table = _plain(node, resolvers, **({"local": local} if node.typename in VIEWS else {}))
    for at, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and field.type.ordered:
            table = in_one_order(table, at)
    return table


def _plain(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
    value = resolvers.default(node, **options) if node.typename in (*TABLES, *COLUMNS, *VIEWS) else None
    if isinstance(value, pa.Table | pa.RecordBatch):
        return value if isinstance(value, pa.Table) else pa.Table.from_batches([value])
    if isinstance(value, pa.Array | pa.ChunkedArray):
        schema = pa.schema({"": value.type}) if node.typename in VIEWS else resolve_schema(node)
        return pa.table([value], schema=schema)
    if not hasattr(value, "iloc"):
        raise not_a_table(node)
    from crossdock_tables._frames.pandas.export import from_pandas

    return from_pandas(value)


def refuse_other_enums(schema: Any, first: Any) -> None:
    """Polars reads the categories from the first schema, and makes null of any other. Columns are recoded."""
    for field, other in zip(schema, first, strict=True):
        is_nested_enum = field.type.num_fields and "ordered=1" in str(field.type)
        if is_nested_enum and not field.equals(other, check_metadata=True):
            raise ConversionError(
                f"column {field.name!r} holds other ordered categories in two of its parts."
            )


def in_one_order(table: Any, at: int) -> Any:
    """Chunks may each declare other categories, and a reader would take the order from the first."""
    field, chunks = table.field(at), table.column(at).chunks
    if all(chunk.dictionary.equals(chunks[0].dictionary) for chunk in chunks):
        return table
    declared = [chunk.dictionary.to_pylist() for chunk in chunks]
    code_of = {value: code for code, value in enumerate(joined_categories(declared))}
    dictionary, recoded = pa.array(list(code_of), field.type.value_type), []
    lookups = [[code_of[value] for value in values] for values in declared]
    check_order(list(code_of), lookups, f"column {field.name!r}")
    for chunk, codes in zip(chunks, lookups, strict=True):
        indices = pa.array(codes, pa.int32()).take(chunk.indices)
        recoded.append(pa.DictionaryArray.from_arrays(indices, dictionary, ordered=True))
    return table.set_column(at, field.name, pa.chunked_array(recoded))
