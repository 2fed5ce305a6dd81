"""Every kind of object that has named columns, as a Table."""

from __future__ import annotations

from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.columns.stored import StoredTable
from crossdock._types.columns.table import Table
from crossdock._types.partitions.table import PartitionedTable
from crossdock._types.typenames import GLOBAL_FRAME, VIEW
from crossdock._types.views.table import ViewTable
from crossdock._types.views.view import View


def table_of(node: Node, resolvers: ResolverContext, local: bool) -> Table:
    """With `local`, the partitions in this store are enough."""
    if node.typename == VIEW:
        (view := View(node)).check_here(local)
        return ViewTable(view, resolvers)
    if node.typename == GLOBAL_FRAME:
        return PartitionedTable(node, resolvers, local)
    return StoredTable(node, resolvers)


def kind_of(node: Node) -> str:
    """Its typename or, for a view, that of its copy."""
    return View(node).copy_typename if node.typename == VIEW else node.typename
