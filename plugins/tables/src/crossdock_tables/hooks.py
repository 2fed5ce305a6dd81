"""The plugin's resolvers. pandas and pyarrow are slow to import, so each is loaded at its first call."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from typing import Any

from crossdock import Node, ResolverContext, hookimpl
from crossdock.extend import Kind
from crossdock_tables import _kinds
from crossdock_tables._frames.typenames import VIEWS


def _later(path: str) -> Callable[..., Any]:
    found: list[Callable[..., Any]] = []

    def resolve(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
        if not found:
            found.append(pkgutil.resolve_name(f"crossdock_tables.{path}"))
        return found[0](node, resolvers, **options)

    return resolve


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    def add(name: str, path: str, kind: Kind) -> None:
        resolvers.register(f"crossdock::{name}", _later(path), kind=kind, options=())

    add("DataFrame", "_frames.pandas.frames:resolve_frame", _kinds.Frame())
    add("Series", "_frames.pandas.frames:resolve_series", _kinds.Series())
    add("Index", "_frames.pandas.indexes:resolve_index", _kinds.PartOfFrame())
    add("Column", "_frames.pandas.columns:resolve_column", _kinds.PartOfFrame())
    add("Table", "_frames.arrow.tables:resolve_table", _kinds.ArrowTable())
    add("RecordBatch", "_frames.arrow.tables:resolve_batch", _kinds.ArrowTable())
    add("Array", "_frames.arrow.tables:resolve_array", _kinds.ArrowColumn())
    add("ChunkedArray", "_frames.arrow.tables:resolve_chunked", _kinds.ArrowColumn())
    add("Schema", "_frames.arrow.tables:resolve_schema", Kind())
    add("Dataset", "_frames.datasets:resolve_dataset", _kinds.Dataset())
    add("Coding", "_codings.coding:resolve_coding", _kinds.Coding())
    add("CodingWithSteps", "_codings.coding:resolve_coding", _kinds.Coding())
    add("CodingOfWindows", "_codings.coding:resolve_coding", _kinds.Coding())
    add("Flattened", "_views.flattening:resolve_flattened", _kinds.Flattened())
    add("Concat", "_views.concat.pieces:resolve_concat", _kinds.Concat())
    for typename in VIEWS:
        resolvers.register(typename, _later("_views.resolving:resolve_view"), kind=_kinds.View())
