"""Tables for the frameworks that are built on Arrow."""

from __future__ import annotations

from typing import Any

from crossdock import Handle, Node, ResolverContext


def to_arrow(node: Node | Handle, resolvers: ResolverContext, /, *, local: bool = False) -> Any:
    """A table or a column, whole, in partitions or a view, as a `pyarrow.Table`, in place if it can be.

    With `local`, the partitions in this store are enough.
    """
    from crossdock_tables._views.export import arrow_table  # pyarrow is slow to import

    return arrow_table(node.open(), resolvers, local)


def arrow_column(values: Any, name: object, /) -> Any:
    """A list, an iterable, or an array of numpy or pandas as an Arrow Array or ChunkedArray.

    If Arrow would change a value, as it cuts a datetime beside a date, an error names the column.
    """
    from crossdock_tables._frames.arrow.exact import exact_column

    return exact_column(values, name)
