"""What a view stands for: its rows and columns as a value of its source's kind, and the Node of that."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from crossdock import BuilderContext, Node, ResolverContext
from crossdock.extend import checked, current_builders, resolvers_for, rows_buffer, tensor_node
from crossdock_tables._frames.columns.arrays import Selected, select
from crossdock_tables._frames.datasets import DATASET, build_dataset, map_fields
from crossdock_tables._frames.typenames import TENSOR, VIEWS
from crossdock_tables._views.rows import indexer, within
from crossdock_tables._views.tensors import arrays_of
from crossdock_tables._views.view import View


@checked
def copy_value(view: View) -> Any:
    """Of the rows that are here. A run of rows is not copied at all."""
    if view.is_pandas:
        from crossdock_tables._views.pandas_copy import pandas_copy

        return pandas_copy(view)
    if view.is_arrow:
        from crossdock_tables._views.arrow_copy import arrow_copy

        return arrow_copy(view)
    if view.source.typename == "crossdock::SparseMatrix":
        return _sparse(view)
    return map_fields(select, arrays_of(view))


def _sparse(view: View) -> Any:
    rows, inner = view.rows, view.inner
    while inner is not None:
        rows, inner = within(inner.rows, rows), inner.inner
    matrix = view.resolvers.default(view.source)
    if matrix.format in ("csr", "csc", "lil"):
        return matrix[indexer(rows), :]
    # Some rows of a few diagonals may have as many diagonals as values.
    return matrix.tocsr()[indexer(rows), :].asformat("csr" if matrix.format == "dia" else matrix.format)


class _Copy(Node):
    """The copy of a view, which is not stored."""

    __slots__ = ("view",)
    view: Node


def copy_node(view: View, builders: BuilderContext) -> Node:
    """Of the rows that are here. Those of a tensor are gathered only as they are written."""
    if view.copy_typename == TENSOR:
        node = _tensor(arrays_of(view), builders)
    elif view.source.typename == DATASET:
        node = build_dataset(copy_value(view), builders)
    else:
        node = builders(copy_value(view))
    copy = _Copy(node.typename, None, node.lazy_buffers, node.members)
    copy.meta, copy.view = node.meta, view.node
    return copy


def as_copy(node: Node, resolvers: ResolverContext, local: bool = False) -> Node:
    """The copy of a view, for a resolver that knows none. Any other Node stays as it is."""
    if node.typename not in VIEWS:
        return node
    (view := View(node, resolvers)).check_here(local)
    return copy_node(view, current_builders().bound(None, resolvers.allow_pickle))


def copied_view(node: Node) -> Node:
    """The view, if `node` is its copy: a part stays one when a resolver passes it on to `tabular`."""
    return node.view if isinstance(node, _Copy) else node


def value_of(node: Node, resolvers: ResolverContext) -> Any:
    """The plain value of a Node. That of a view's copy is the view's own, which may lie in the store."""
    return copy_value(View(node.view, resolvers)) if isinstance(node, _Copy) else resolvers.default(node)


def _tensor(array: Any, builders: BuilderContext) -> Node:
    none = select(array, slice(0, 0))
    if not isinstance(array, Selected) or type(none) is not np.ndarray or none.dtype.hasobject:
        return builders(select(array))
    row_bytes = none.itemsize * math.prod(none.shape[1:])
    data = rows_buffer(len(array), row_bytes, lambda first, stop: select(array, slice(first, stop)))
    return tensor_node(none.dtype, (len(array), *none.shape[1:]), data)


def build_copy(node: Node, builders: BuilderContext) -> Node:
    """What `put` or `save` stores of a view. Nothing that it left out comes along.

    In a store, categories keep their codes. A file goes to others, so it has only those that are in use.
    """
    view = View(node, resolvers_for(None).bound(builders.store, builders.allow_pickle))
    view.check_here(False)
    for_file = builders.store is None and not builders.borrowed
    if not (view.is_pandas or view.is_arrow):
        return copy_node(view, builders)
    from crossdock_tables._views import leftovers

    without = leftovers.pandas_without_leftovers if view.is_pandas else leftovers.arrow_without_leftovers
    copy = builders(without(copy_value(view), for_file))
    if view.window and view.window.series and view.window.series["horizon"]:
        copy.meta["horizon"] = view.window.series["horizon"]  # so that no model gets those rows as input
    return copy
