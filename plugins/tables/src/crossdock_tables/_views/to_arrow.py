"""Tables for the frameworks that are built on Arrow."""

from __future__ import annotations

from typing import Any

from crossdock import Handle, Node, ResolverContext


def to_arrow(node: Node | Handle, resolvers: ResolverContext, /, *, local: bool = False) -> Any:
    """The table, column, partitions or view `node` as a `pyarrow.Table`, in place if it can be.

    `resolvers` are those that a resolver is given. With `local`, the partitions in this store are enough.

    >>> table = cd.connect().stage(pd.DataFrame({"n": [1, 2]}))
    >>> cd.tabular.to_arrow(table, cd.default_resolver_context).to_pydict()
    {'n': [1, 2]}
    """
    from crossdock_tables._views.export import arrow_table  # pyarrow is slow to import

    return arrow_table(node.open(), resolvers, local)


def arrow_column(values: Any, name: object, /) -> Any:
    """`values` (any iterable, or an array of numpy or pandas) as an Arrow Array or ChunkedArray.

    If Arrow would change a value, as it cuts a datetime beside a date, an error names the column `name`.

    >>> cd.tabular.arrow_column([2**62 + 1, None], "id").to_pylist()
    [4611686018427387905, None]
    """
    from crossdock_tables._frames.arrow.exact import exact_column

    return exact_column(values, name)
