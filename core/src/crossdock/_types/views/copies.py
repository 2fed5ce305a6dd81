"""What a view stands for: its rows and columns as a value of its source's kind, and the Node of that."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossdock._kernel import active
from crossdock._kernel.builders import BuilderContext
from crossdock._kernel.context import Request
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Node
from crossdock._types.checks import checked
from crossdock._types.columns.arrays import Selected, select
from crossdock._types.datasets import DATASET, build_dataset, map_fields
from crossdock._types.numpy.buffers import rows_buffer, with_clear_padding
from crossdock._types.numpy.tensors import TENSOR, tensor_node
from crossdock._types.typenames import VIEW
from crossdock._types.views.rows import indexer, within
from crossdock._types.views.tensors import arrays_of
from crossdock._types.views.view import View


@checked
def copy_value(view: View) -> Any:
    """Of the rows that are here. A run of rows is not copied at all."""
    if view.is_pandas:
        from crossdock._types.views.pandas_copy import pandas_copy

        return pandas_copy(view)
    if view.is_arrow:
        from crossdock._types.views.arrow_copy import arrow_copy

        return arrow_copy(view)
    if view.source.typename == "crossdock::SparseMatrix":
        return _sparse(view)
    return map_fields(_whole, arrays_of(view))


def _whole(array: Any) -> Any:
    return select(array) if isinstance(array, Selected) else array


def _sparse(view: View) -> Any:
    rows, inner = view.rows, view.inner
    while inner is not None:
        rows, inner = within(inner.rows, rows), inner.inner
    matrix = view.resolvers.default(view.source)
    if matrix.format in ("csr", "csc", "lil"):
        return matrix[indexer(rows), :]
    # Some rows of a few diagonals may have as many diagonals as values.
    return matrix.tocsr()[indexer(rows), :].asformat("csr" if matrix.format == "dia" else matrix.format)


@dataclass
class _CopyOf:
    """The origin of a copy, which is not stored."""

    view: Node

    def handle(self, path: tuple[str, ...]) -> None:
        return None


def copy_node(view: View, builders: BuilderContext) -> Node:
    """Of the rows that are here. Those of a tensor are gathered only as they are written."""
    if view.copy_typename == TENSOR:
        node = _tensor(arrays_of(view), builders)
    elif view.source.typename == DATASET:
        node = build_dataset(copy_value(view), builders)
    else:
        node = builders(copy_value(view))
    node._origin = _CopyOf(view.node)
    return node


def as_copy(node: Node, resolvers: ResolverContext, local: bool = False) -> Node:
    """The copy of a view, for a resolver that knows none. Any other Node stays as it is."""
    if node.typename != VIEW:
        return node
    (view := View(node, resolvers)).check_here(local)
    return copy_node(view, active.current_builders()._bound(Request(None, resolvers.allow_pickle)))


def copied_view(node: Node) -> Node:
    """The view, if `node` is its copy: a part stays one when a resolver passes it on to `tabular`."""
    return node._origin.view if isinstance(node._origin, _CopyOf) else node


def value_of(node: Node, resolvers: ResolverContext) -> Any:
    """The plain value of a Node. That of a view's copy is the view's own, which may lie in the store."""
    if isinstance(node._origin, _CopyOf):
        return copy_value(View(node._origin.view, resolvers))
    return resolvers.default(node)


def _tensor(array: Any, builders: BuilderContext) -> Node:
    none = select(array, slice(0, 0))
    if not isinstance(array, Selected) or type(none) is not np.ndarray or none.dtype.hasobject:
        return builders(_whole(array))
    row_bytes = none.itemsize * math.prod(none.shape[1:])
    data = rows_buffer(len(array), row_bytes, lambda first, stop: select(array, slice(first, stop)))
    return tensor_node(none.dtype, (len(array), *none.shape[1:]), with_clear_padding(data, none.dtype))


def build_copy(node: Node, builders: BuilderContext) -> Node:
    """What `put` or `save` stores of a view. Nothing that it left out comes along.

    In a store, categories keep their codes. A file goes to others, so it has only those that are in use.
    """
    view = View(node, active.current_resolvers()._bound(builders._request))
    view.check_here(False)
    for_file = builders.store is None and not builders._request.converts
    if view.is_pandas:
        from crossdock._types.views.leftovers import pandas_without_leftovers

        return builders(pandas_without_leftovers(copy_value(view), for_file))
    if view.is_arrow:
        from crossdock._types.views.leftovers import arrow_without_leftovers

        return builders(arrow_without_leftovers(copy_value(view), for_file))
    return copy_node(view, builders)
