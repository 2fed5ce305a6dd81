"""Where tables meet the store: the Coding, the Samples and the SampleStream of a Node, an id or a name."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from crossdock._client.connect import default_store
from crossdock._errors import ArgumentTypeError, ConversionError, Unsupported
from crossdock._kernel import active
from crossdock._kernel.converter import refuse_unknown
from crossdock._kernel.json import dump_json
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Handle, Node
from crossdock._tabular.coder import coding_of_chunks
from crossdock._tabular.coding import CODING, Coding, labels_of, make_coding
from crossdock._tabular.options import (
    BatchOptions,
    ColumnOptions,
    DatasetOptions,
    Options,
    Policy,
    Request,
    batching,
    request,
)
from crossdock._tabular.partitioned import PartitionedTable, prepare_partitions
from crossdock._tabular.prepare import prepare
from crossdock._tabular.samples import Samples
from crossdock._tabular.streamed import SampleStream
from crossdock._types.columns.table import Table, not_a_table
from crossdock._types.datasets import DATASET
from crossdock._types.numpy.tensors import TENSOR
from crossdock._types.partitions.layout import Partitions, chosen
from crossdock._types.partitions.tensors import joined_rows
from crossdock._types.python import inline
from crossdock._types.typenames import COLUMNS, GLOBAL_FRAME, GLOBAL_TENSOR, STREAM, TABLES

if TYPE_CHECKING:
    from crossdock._client.store import Store

_TABLES = (*TABLES, GLOBAL_FRAME)

# Releases may share a store. Raise this whenever the same options would prepare something else.
_RECIPE = "crossdock.tabular 1"


def coding(table: Any, /, *, store: Store | None = None, **options: Unpack[Options]) -> Coding:
    """The Coding that these options give `table`: a table, its Node, or its id or name in `store`."""
    refuse_unknown(options, Options.__annotations__, "coding()")
    resolvers = active.default_resolver_context
    node, options = _node_of(table, store), {**options, "stack": True}  # type: ignore[typeddict-unknown-key]
    like = _like(options, resolvers, store)
    asked = _request(options, "error", like)
    if node.typename == STREAM:
        return _coding_of_stream(node, asked, _fixed(like, asked))
    if node.typename not in _TABLES:
        raise not_a_table(node)
    return _coding(_table(node, resolvers, local=True), asked, like)


def samples(
    node: Node | Handle,
    resolvers: ResolverContext,
    /,
    *,
    default_missing: Policy = "error",
    local: bool = False,
    **options: Unpack[DatasetOptions],
) -> Samples:
    """The rows of a table, a single column, a dataset or a tensor, or of their partitions, for a model.

    `default_missing` applies to the features that the option `missing=` says nothing of. With `local`,
    the partitions in this store are enough.
    """
    node = node.open()
    if node.typename == GLOBAL_TENSOR:
        refuse_unknown(options, [*BatchOptions.__annotations__, "local"], node.typename)
        return Samples(_rows(node, resolvers, local), None, batching(options))
    if node.typename in (DATASET, TENSOR):
        refuse_unknown(options, BatchOptions.__annotations__, node.typename)
        if node.meta.get("shape") == []:
            raise ConversionError("a tensor with no dimensions has no rows.")
        return Samples(node, None, batching(options))
    single = (node.meta.get("of") if node.typename == GLOBAL_FRAME else node.typename) in COLUMNS
    known = (
        [*ColumnOptions.__annotations__, *BatchOptions.__annotations__]
        if single
        else DatasetOptions.__annotations__
    )
    refuse_unknown(options, known, node.typename)
    table, batches = _table(node, resolvers, local), batching(options)
    like = _like(options, resolvers, resolvers.store)
    asked = _request(options, default_missing, like)

    def build() -> Node:
        if isinstance(table, PartitionedTable):
            return prepare_partitions(table, asked, _coding(table, asked, like))
        return prepare(table, asked, _coding(table, asked, like))

    handle = node.handle
    if handle is None:
        prepared = build()
    else:
        if isinstance(like, Table) and like.node.handle is None:  # it has no id to put in the key
            like = _coding(table, asked, like)
        prepared = handle.derived(_key(asked, like), build)
    return Samples(node if node.typename in COLUMNS or prepared.meta["stored"] else None, prepared, batches)


def stream(
    node: Node | Handle,
    resolvers: ResolverContext,
    /,
    *,
    default_missing: Policy = "error",
    **options: Unpack[DatasetOptions],
) -> SampleStream:
    """The same for a stream of tables or arrays. It does not wait for the writer."""
    from crossdock._types.streams.reader import Chunks

    node = node.open()
    refuse_unknown(options, DatasetOptions.__annotations__, node.typename)
    like = _like(options, resolvers, resolvers.store)
    asked = _request(options, default_missing, like)
    for_tables = sorted(options.keys() - BatchOptions.__annotations__.keys() - {"stack"})
    key = _key(asked, None) + ("parallel" * ("parallel" in node.members))
    return SampleStream(Chunks(node), asked, _fixed(like, asked), batching(options), for_tables, key)


def _rows(node: Node, resolvers: ResolverContext, local: bool) -> Node:
    layout, handle = Partitions(node), node.handle
    here = chosen(layout, local)
    if len(layout.ids) == 1:
        return here[0].open()
    build = functools.partial(joined_rows, node, resolvers, local)
    return build() if handle is None else handle.derived(f"{_RECIPE} rows", build)


def _coding(table: Table, asked: Request, like: Coding | Table | None) -> Coding:
    made = make_coding(table, asked, like)
    if isinstance(basis := like or table, PartitionedTable):
        basis.check_coded_alike(made, labels_of(basis, asked)[0])
    return made


def _fixed(like: Coding | Table | None, asked: Request) -> Coding | None:
    return _coding(like, asked, None) if isinstance(like, Table) else like


def _coding_of_stream(node: Node, asked: Request, like: Coding | None) -> Coding:
    """It waits for the end, since any chunk may bring new categories."""
    from crossdock._types.streams.reader import Chunks

    chunks = Chunks(node)
    if chunks.bounded:
        raise ConversionError(
            "finding the coding of a bounded stream would use it up. Read its dataset's `coding`."
        )
    found = coding_of_chunks(chunks.read(), asked, like)
    if found is None:
        raise ConversionError("a stream with no chunks has no coding.")
    return found


def _node_of(value: Any, store: Store | None) -> Node:
    if isinstance(value, str):
        return (store or default_store()).node(value)
    return active.build(value, None, False, {})


def _table(node: Node, resolvers: ResolverContext, local: bool) -> Table:
    return (
        PartitionedTable(node, resolvers, local) if node.typename == GLOBAL_FRAME else Table(node, resolvers)
    )


def _like(
    options: Mapping[str, Any], resolvers: ResolverContext, store: Store | None
) -> Coding | Table | None:
    like = options.get("like")
    if like is None or isinstance(like, Coding):
        return like
    node = _node_of(like, store)
    if node.typename == CODING:
        found: Coding = resolvers.default(node)
        return found
    if node.typename == STREAM:
        return _coding_of_stream(node, _request(options, "error", None), None)
    if node.typename not in _TABLES:
        raise ConversionError(
            f"like= takes a Coding or a table, or the id or name of one, not a {node.typename}."
        )
    return _table(node, resolvers, local=True)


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
