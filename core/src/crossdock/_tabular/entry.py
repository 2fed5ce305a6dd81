"""The two ways in: the Coding of a table, and its Samples."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from crossdock import _active
from crossdock._connect import default_store
from crossdock._contexts.resolvers import ResolverContext
from crossdock._errors import ArgumentTypeError, ConversionError, Unsupported
from crossdock._json import dump_json
from crossdock._node import Handle, Node, opened
from crossdock._tabular.coding import CODING, Coding, make_coding
from crossdock._tabular.datasets import DATASET
from crossdock._tabular.options import (
    BatchOptions,
    ColumnOptions,
    DatasetOptions,
    Options,
    Policy,
    Request,
    batching,
    refuse_unknown,
    request,
)
from crossdock._tabular.prepare import prepare
from crossdock._tabular.samples import Samples
from crossdock._tabular.table import COLUMNS, TABLES, Table
from crossdock._types.numpy.tensors import TENSOR
from crossdock._types.python import inline

if TYPE_CHECKING:
    from crossdock._client import Store

# Releases may share a store. Raise this whenever the same options would prepare something else.
_RECIPE = "crossdock.tabular 1"


def coding(table: Any, /, *, store: Store | None = None, **options: Unpack[Options]) -> Coding:
    """The Coding that these options give `table`: a table, its Node, or its id or name in `store`."""
    refuse_unknown(options, Options.__annotations__, "coding()")
    resolvers = _active.default_resolver_context
    like = _like(options.get("like"), resolvers, store)
    asked = _request({**options, "stack": True}, "error", like)
    return make_coding(_table(_node_of(table, store), resolvers), asked, like)


def samples(
    node: Node | Handle,
    resolvers: ResolverContext,
    /,
    *,
    default_missing: Policy = "error",
    **options: Unpack[DatasetOptions],
) -> Samples:
    """The rows of a table, a single column, a dataset or a tensor, as a model takes them.

    `default_missing` applies to the features that the option `missing=` says nothing of.
    """
    node = opened(node)
    if node.typename in (DATASET, TENSOR):
        refuse_unknown(options, BatchOptions.__annotations__, node.typename)
        if node.meta.get("shape") == []:
            raise ConversionError("a tensor with no dimensions has no rows.")
        return Samples(node, None, batching(options))
    single = node.typename in COLUMNS
    known = (
        [*ColumnOptions.__annotations__, *BatchOptions.__annotations__]
        if single
        else DatasetOptions.__annotations__
    )
    refuse_unknown(options, known, node.typename)
    table, batches = Table(node, resolvers), batching(options)
    like = _like(options.get("like"), resolvers, resolvers.store)
    asked = _request(options, default_missing, like)

    def build() -> Node:
        return prepare(table, asked, make_coding(table, asked, like))

    handle = node.handle
    if handle is None:
        prepared = build()
    else:
        if isinstance(like, Table) and like.node.handle is None:  # it has no id to put in the key
            like = make_coding(table, asked, like)
        prepared = handle.derived(_key(asked, like), build)
    return Samples(node if single or prepared.meta["stored"] else None, prepared, batches)


def _node_of(value: Any, store: Store | None) -> Node:
    if isinstance(value, str):
        return (store or default_store()).node(value)
    return _active.build(value, None, False, {})


def _table(node: Node, resolvers: ResolverContext) -> Table:
    if node.typename not in TABLES:
        raise ConversionError(f"a {node.typename} is not a table. Use a DataFrame, a Table or a RecordBatch.")
    return Table(node, resolvers)


def _like(like: Any, resolvers: ResolverContext, store: Store | None) -> Coding | Table | None:
    if like is None or isinstance(like, Coding):
        return like
    node = _node_of(like, store)
    if node.typename == CODING:
        found: Coding = resolvers.default(node)
        return found
    if node.typename not in TABLES:
        raise ConversionError(
            f"like= takes a Coding or a table, or the id or name of one, not a {node.typename}."
        )
    return Table(node, resolvers)


def _request(options: Mapping[str, Any], default_missing: Policy, like: Coding | Table | None) -> Request:
    return request(options, default_missing, like_has_data=isinstance(like, Coding) and like.data is not None)


def _key(asked: Request, like: Coding | Table | None) -> str:
    dtypes = {
        name: dtype.str for name in ("dtype", "label_dtype") if (dtype := getattr(asked, name)) is not None
    }
    basis = repr(like.node.handle) if isinstance(like, Table) else like and vars(like)
    try:
        return dump_json(inline.encode([_RECIPE, vars(asked) | dtypes, basis])).hex()
    except Unsupported as error:
        raise ArgumentTypeError(f"the options hold {error.args[0]}, which cannot name a column.") from None
