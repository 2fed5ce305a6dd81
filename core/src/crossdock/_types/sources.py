"""Every kind of object that has named columns, as a Table."""

from __future__ import annotations

from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.columns.stored import StoredTable
from crossdock._types.columns.table import Table
from crossdock._types.partitions.table import PartitionedTable
from crossdock._types.typenames import GLOBAL_FRAME


def table_of(node: Node, resolvers: ResolverContext, local: bool) -> Table:
    """With `local`, the partitions in this store are enough."""
    if node.typename == GLOBAL_FRAME:
        return PartitionedTable(node, resolvers, local)
    return StoredTable(node, resolvers)
