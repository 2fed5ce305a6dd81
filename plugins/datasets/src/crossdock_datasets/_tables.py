"""The table under a Dataset that views the store. It pickles as a Handle, and the steps taken since."""

from __future__ import annotations

import functools
from typing import Any

import pyarrow as pa
from datasets.table import InMemoryTable

import crossdock as cd

Step = tuple[str, tuple[Any, ...], dict[str, Any]]


def read_table(node: cd.Node | cd.Handle, resolvers: cd.ResolverContext, local: bool) -> Any:
    table = cd.tabular.to_arrow(node, resolvers, local=local)
    for at, field in enumerate(table.schema):
        # A Dataset decodes categories, which Arrow cannot do with the text that Polars makes.
        if pa.types.is_dictionary(field.type) and field.type.value_type == pa.string_view():
            kind = pa.dictionary(field.type.index_type, pa.large_string(), field.type.ordered)
            table = table.set_column(at, field.name, table.column(at).cast(kind))
    return table


class StoredTable(InMemoryTable):  # type: ignore[misc]
    def __init__(self, table: Any, handle: cd.Handle, local: bool, steps: tuple[Step, ...] = ()) -> None:
        super().__init__(table)
        self._source = handle, local
        self._steps = steps

    def _step(self, method: str, /, *args: Any, **options: Any) -> StoredTable:
        table = getattr(InMemoryTable, method)(self, *args, **options).table
        return StoredTable(table, *self._source, (*self._steps, (method, args, options)))

    # Any other step brings data of its own, and gives a table that pickles by value.
    cast = functools.partialmethod(_step, "cast")
    drop = functools.partialmethod(_step, "drop")
    flatten = functools.partialmethod(_step, "flatten")
    remove_column = functools.partialmethod(_step, "remove_column")
    rename_columns = functools.partialmethod(_step, "rename_columns")
    replace_schema_metadata = functools.partialmethod(_step, "replace_schema_metadata")
    select = functools.partialmethod(_step, "select")
    slice = functools.partialmethod(_step, "slice")

    def __deepcopy__(self, memo: Any) -> StoredTable:
        return self  # it never changes

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (*self._source, self._steps)


def _reopen(handle: cd.Handle, local: bool, steps: tuple[Step, ...]) -> StoredTable:
    table = StoredTable(read_table(handle, cd.default_resolver_context, local), handle, local)
    for method, args, options in steps:
        table = table._step(method, *args, **options)
    return table
