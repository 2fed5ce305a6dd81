"""The framework "pandas": any table as a DataFrame and, with the options of a model's input, as `(X, y)`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from crossdock import ArgumentTypeError, Node, ResolverContext, hookimpl
from crossdock.extend import Converter
from crossdock_tables._batches.adapter import register
from crossdock_tables._codings.coding import Coding
from crossdock_tables._frames.basics import Array, object_array
from crossdock_tables._frames.pandas.from_arrow import frame_of_arrow
from crossdock_tables._frames.typenames import COLUMNS, GLOBAL_FRAME, STREAM, TENSOR, VIEWS
from crossdock_tables._libraries.arrow import whole_kind
from crossdock_tables._libraries.columns import with_only
from crossdock_tables._libraries.matrix import Matrix
from crossdock_tables._libraries.matrix_columns import MatrixColumns
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.pandas_copy import pandas_copy
from crossdock_tables._views.resolving import TakesViews
from crossdock_tables._views.to_arrow import to_arrow
from crossdock_tables._views.view import View


@hookimpl
def crossdock_register_resolvers(resolvers: ResolverContext) -> None:
    register(resolvers, None, dataset=_resolve, default_missing="nan")
    for typename in COLUMNS:
        resolvers.register(typename, TakesViews(_plain), options=["local"])
    # In a container, like= is meant for the tables.
    plain = Converter(lambda node, resolvers: resolvers.default(node), TENSOR)
    resolvers.register(TENSOR, _resolve_tensor, as_member=plain)


def _resolve(node: Node, resolvers: ResolverContext, *, keep: Any = None, **options: Any) -> Any:
    options = {name: each for name, each in (options | {"keep": keep}).items() if each is not None}
    if options.keys() - {"columns", "local"}:
        fields = _fields(matrix := Matrix(node, resolvers, **options), options)
        # pandas pairs rows by their index, not by position. Windows have none of their own.
        if whole_kind(node) == "crossdock::DataFrame" and not matrix.coding.windows:
            index = pandas_copy(View(ViewDraft.same_as(node, {}).node(), resolvers), wanted=[]).index
            for field in fields:
                field.index = index
        return fields
    if node.typename == STREAM:  # whose chunks each come here
        return resolvers.fallback(node, **options)
    return _plain(with_only(node, resolvers, options.pop("columns", None)), resolvers, **options)


def _plain(node: Node, resolvers: ResolverContext, *, local: bool = False) -> Any:
    kind = whole_kind(node)
    if kind in ("crossdock::DataFrame", "crossdock::Series"):
        return resolvers.default(node, **{"local": local} if node.typename in (*VIEWS, GLOBAL_FRAME) else {})
    frame = frame_of_arrow(to_arrow(node, resolvers, local=local), in_place=not resolvers.borrowed)
    return frame.iloc[:, 0].rename(frame.columns[0] or None) if kind in COLUMNS else frame


def _fields(matrix: Matrix, options: Mapping[str, Any]) -> tuple[Any, ...]:
    """In the structure that every framework gives."""
    fields = [matrix.columns.frame(matrix.x)]
    for name, values in ((options.get("label"), matrix.y), (options.get("weight"), matrix.weight)):
        if values is not None:
            fields.append(_target(values, name))
    if matrix.kept is not None:
        kept = {
            name: each if each.ndim == 1 else object_array(list(each)) for name, each in matrix.kept.items()
        }
        fields.append(pd.DataFrame(kept))
    return tuple(fields)


def _target(values: Array, name: Any) -> Any:
    values = values.reshape(len(values), math.prod(values.shape[1:]))
    if values.shape[1] == 1 and not isinstance(name, list):
        return pd.Series(values[:, 0], name=name, copy=False)
    are_names = isinstance(name, list | tuple) and len(name) == values.shape[1]
    names = name if are_names else [f"{name}_{at}" for at in range(values.shape[1])]
    return pd.DataFrame(values, columns=list(names), copy=False)


def _resolve_tensor(node: Node, resolvers: ResolverContext, *, like: Coding | None = None) -> Any:
    """`Coding.transform` passes `like`, and so gives the X of training."""
    array = resolvers.default(node)
    if like is None:
        return array
    if not isinstance(like, Coding):
        raise ArgumentTypeError("for an array, like= takes the Coding that gave its columns.")
    return MatrixColumns(like).frame(array)
