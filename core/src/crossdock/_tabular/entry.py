"""The ways in: the Coding, the Samples and the SampleStream of a Node, an id or a name.

Data flows one way: a source (`_types/sources.py`), its coding (`learning`), the matrix (`prepare`), the order
of rows (`order`, `epochs`), a batch (`samples`), and the framework (`adapter`).
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from crossdock._client.connect import default_store
from crossdock._errors import ArgumentTypeError, ArgumentValueError, ConversionError, Unsupported
from crossdock._kernel import active, progress
from crossdock._kernel.converter import refuse_unknown
from crossdock._kernel.json import dump_json
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Handle, Node
from crossdock._tabular.coding import CODING, CODING_WITH_STEPS, Coding
from crossdock._tabular.growing import chunk_table, coding_of_chunks
from crossdock._tabular.learning.learner import as_asked, make_coding
from crossdock._tabular.learning.remote import spread_table
from crossdock._tabular.matrix.parts import prepare_part
from crossdock._tabular.matrix.prepare import prepare
from crossdock._tabular.matrix.reading import needs_table
from crossdock._tabular.options import (
    LATER_OPTIONS,
    RANK_OPTIONS,
    BatchOptions,
    ColumnOptions,
    DatasetOptions,
    Options,
    Policy,
    Request,
    numeric_dtype,
    request,
)
from crossdock._tabular.order import Batching, batching, warn_of_repeats
from crossdock._tabular.samples import Samples
from crossdock._tabular.selection import is_free
from crossdock._tabular.streamed import SampleStream
from crossdock._types.columns.stored import not_a_table
from crossdock._types.columns.table import Table
from crossdock._types.datasets import DATASET
from crossdock._types.numpy.tensors import TENSOR
from crossdock._types.partitions.layout import Partitions, chosen
from crossdock._types.partitions.table import JoinedTable
from crossdock._types.partitions.tensors import joined_rows
from crossdock._types.python import inline
from crossdock._types.sources import kind_of, table_of
from crossdock._types.typenames import COLUMNS, GLOBAL_FRAME, GLOBAL_TENSOR, STREAM, TABLES, VIEW
from crossdock._types.views.copies import copied_view
from crossdock._types.views.table import ViewTable
from crossdock._types.views.view import View

if TYPE_CHECKING:  # the store's modules need POSIX
    from crossdock._client.store import Store
    from crossdock._types.streams.reader import Chunks

_TABLES = (*TABLES, GLOBAL_FRAME)
_BATCHES = tuple(BatchOptions.__annotations__)

# Releases may share a store. Raise this whenever the same options would prepare something else.
_RECIPE = "crossdock.tabular 2"


def coding(table: Any, /, *, store: Store | None = None, **options: Any) -> Coding:
    """The Coding that these options give `table`: a table, its Handle, or its id or name in `store`."""
    refuse_unknown(options, [*Options.__annotations__, *LATER_OPTIONS, "stack"], "coding()")
    node, like = _node_of(table, store), _like(options, store)
    if options.get("stack") is None and options.get("pad") is None and not getattr(like, "pad", None):
        options["stack"] = True
    asked = dataclasses.replace(request(options, like), uncoded="data")
    like = _settled(like, asked)
    if node.typename == STREAM:
        return _coding_of_stream(node, asked, _fixed(like, asked))
    if kind_of(node) not in _TABLES:
        raise not_a_table(node)
    return make_coding(spread_table(node, store) or _table(node), asked, _basis(like))


def samples(
    node: Node | Handle,
    resolvers: ResolverContext,
    /,
    *,
    default_missing: Policy = "error",
    local: bool = False,
    all_options: bool = False,
    default_label: str | None = None,
    default_stack: bool = True,
    **options: Unpack[DatasetOptions],
) -> Samples:
    """The rows of a table, a single column, a dataset or a tensor, or of their partitions, for a model.

    With `local`, the partitions in this store are enough. `all_options` admits the options beyond
    DatasetOptions, which can change the structure of a sample. The defaults are a framework's own: for the
    features that `missing=` says nothing of, for a column that is the label unless the options give it
    another role, and for `stack=` where there is a label.
    """
    node, ranks = copied_view(given := node.open()), RANK_OPTIONS * all_options
    kind, local = kind_of(node), local or node is not given  # a copy has the rows that are here
    if kind in (DATASET, TENSOR, GLOBAL_TENSOR):
        dtype = ["dtype"] * (all_options and kind != DATASET)
        refuse_unknown(options, [*_BATCHES, *ranks, *dtype, "local"], kind)
        return _warned(_of_arrays(node, resolvers, local, options))
    if kind not in (*_TABLES, *COLUMNS):
        raise ConversionError(f"samples need a tensor, table or dataset, not a {kind}, which is not a table.")
    if (node.meta.get("of") if kind == GLOBAL_FRAME else kind) in COLUMNS:
        refuse_unknown(options, [*ColumnOptions.__annotations__, *_BATCHES, *ranks], kind)
        default_label = None
    else:
        refuse_unknown(options, _known(all_options), kind)
    table, batches = table_of(node, resolvers, local), batching(options)
    defaults = default_missing, default_label, default_stack
    asked, like = _asked(options, resolvers, batches, all_options, defaults, lambda: table.names)

    def learn() -> Coding:
        return make_coding(table, asked, _basis(like))

    def build() -> Node:
        return prepare(table, asked, learn())

    if isinstance(like, Node) and like.handle is None:  # it has no id to put in the key
        like = make_coding(table, asked, _basis(like))
    with progress.shown("building the matrix"):
        if isinstance(table, ViewTable) and table.shares_matrix:
            prepared = prepare_part(table, asked, like, learn, _key)
        else:
            prepared = build() if node.handle is None else node.handle.derived(_key(asked, like), build)
    known = like if isinstance(like, Coding) else None
    return _warned(Samples(node if needs_table(prepared) else None, prepared, batches, coding=known))


def stream(
    node: Node | Handle,
    resolvers: ResolverContext,
    /,
    *,
    default_missing: Policy = "error",
    all_options: bool = False,
    default_label: str | None = None,
    default_stack: bool = True,
    **options: Unpack[DatasetOptions],
) -> SampleStream:
    """The same for a stream of tables or arrays. It waits for the writer only to look for `default_label`."""
    node = node.open()
    refuse_unknown(options, _known(all_options), node.typename)
    chunks, batches = _chunks(node), batching(options)

    def names() -> list[Any]:
        first = chunks.peek(0)
        return [] if first is None or first.typename == TENSOR else chunk_table(first).names

    defaults = default_missing, default_label, default_stack
    asked, like = _asked(options, resolvers, batches, all_options, defaults, names)
    fixed = _fixed(like, asked)
    if fixed is None and (option := _needs_all_rows(asked)):
        if chunks.bounded or chunks.is_parallel or chunks.journal.state() != "ended":
            raise ConversionError(
                f"{option} needs all training rows first, so a stream needs like= for it, unless it is kept "
                "whole and has ended. Make the coding of a sample of its rows."
            )
        fixed = _coding_of_stream(node, asked, None)
    for_tables = sorted(options.keys() - {*_BATCHES, *RANK_OPTIONS, "stack"})
    key = _key(asked, None) + "parallel" * chunks.is_parallel
    return SampleStream(chunks, asked, fixed, batches, for_tables, key)


def _known(all_options: bool) -> list[str]:
    return [*DatasetOptions.__annotations__, *(LATER_OPTIONS + RANK_OPTIONS) * all_options]


def _asked(
    options: Mapping[str, Any],
    resolvers: ResolverContext,
    batches: Batching,
    all_options: bool,
    defaults: tuple[Policy, str | None, bool],
    names: Any,
) -> tuple[Request, Coding | Node | None]:
    missing, label, stack = defaults
    like = _like(options, resolvers.store)
    # Looking into an iterator would use it up.
    options = {name: list(each) if hasattr(each, "__next__") else each for name, each in options.items()}
    if label is not None and is_free(label, options, getattr(like, "features", ())) and label in names():
        options["label"] = label
    # With no framework to make tensors for, as in a Loader, data= can name any column.
    uncoded = "none" if not all_options else "data" if resolvers.framework == "default" else "fields"
    asked = request(options, like, stacks_by_default=stack)
    asked = dataclasses.replace(asked, default_missing=missing, uncoded=uncoded)  # type: ignore[arg-type]
    like = _settled(like, asked)
    steps = like.steps if isinstance(like, Coding) else asked.steps
    if isinstance(like, Coding) and not all_options and (like.inputs or like.pad or like.uncoded):
        made = "inputs=" if like.inputs else "pad=" if like.pad else "uncoded columns"
        raise ConversionError(
            f"like= was made with {made}, so its x has a structure that the plugin {resolvers.framework!r} "
            "does not expect. A plugin gets it through crossdock.tabular.register()."
        )
    if "pad" in steps and "length" not in steps and batches.size is None:
        raise ArgumentValueError(
            "pad= fills to the longest list in a batch, so it needs batch_size= or length=."
        )
    return asked, like


def _warned(made: Samples) -> Samples:
    warn_of_repeats(made._batching, len(made))
    return made


def _of_arrays(node: Node, resolvers: ResolverContext, local: bool, options: Mapping[str, Any]) -> Samples:
    if node.meta.get("shape") == []:
        raise ConversionError("a tensor with no dimensions has no rows.")
    if node.typename == VIEW:
        View(node).check_here(local)
    elif node.typename == GLOBAL_TENSOR:
        here, handle = chosen(layout := Partitions(node), local), node.handle
        build = functools.partial(joined_rows, node, resolvers, local)
        if len(layout.ids) == 1:
            node = here[0].open()
        else:
            node = build() if handle is None else handle.derived(f"{_RECIPE} rows", build)
    dtype = numeric_dtype("dtype", options.get("dtype"))
    return Samples(node, None, batching(options), dtype and dtype.name)


def _like(options: Mapping[str, Any], store: Store | None) -> Coding | Node | None:
    """A Coding, or the Node of a table or stream."""
    like = options.get("like")
    if like is None or isinstance(like, Coding):
        return like
    node = _node_of(like, store)
    if node.typename in (CODING, CODING_WITH_STEPS):
        found: Coding = active.default_resolver_context(node)
        return found
    if kind_of(node) not in (*_TABLES, STREAM):
        raise ConversionError(
            f"like= takes a Coding or a table, or the id or name of one, not a {kind_of(node)}."
        )
    return node


def _settled(like: Coding | Node | None, asked: Request) -> Coding | Node | None:
    if isinstance(like, Coding):
        return as_asked(like, asked)
    return _coding_of_stream(like, asked, None) if like is not None and like.typename == STREAM else like


def _basis(like: Coding | Node | None) -> Coding | Table | None:
    return _table(like) if isinstance(like, Node) else like


def _fixed(like: Coding | Node | None, asked: Request) -> Coding | None:
    return make_coding(_table(like), asked, None) if isinstance(like, Node) else like


def _table(node: Node) -> Table:
    return table_of(node, active.default_resolver_context, local=True)


def _chunks(node: Node) -> Chunks:
    from crossdock._types.streams.reader import Chunks

    return Chunks(node)


def _needs_all_rows(asked: Request) -> str | None:
    """A new category would change the number of one-hot features, and the code of other."""
    return asked.learns or (
        "onehot=" if "onehot" in asked.steps else "unknown='other'" * (asked.unknown == "other")
    )


def _coding_of_stream(node: Node, asked: Request, like: Coding | None) -> Coding:
    """It waits for the end, since any chunk may bring new categories."""
    chunks = _chunks(node)
    if chunks.bounded:
        raise ConversionError(
            "finding the coding of a bounded stream would use it up. Read its dataset's `coding`."
        )
    if like is None and _needs_all_rows(asked):
        members = {at: chunk.handle or chunk for at, chunk in enumerate(chunks.read())}
        joined = JoinedTable(members, active.default_resolver_context, "chunk")
        found = make_coding(joined, asked, None) if members else None
    else:
        found = coding_of_chunks(chunks.read(), asked, like)
    if found is None:
        raise ConversionError("a stream with no chunks has no coding.")
    return found


def _node_of(value: Any, store: Store | None) -> Node:
    if isinstance(value, str):
        return (store or default_store()).node(value)
    return (
        copied_view(value.open())
        if isinstance(value, Node | Handle)
        else active.build(value, None, False, {})
    )


def _key(asked: Request, like: Coding | Node | None) -> str:
    basis = like._worked_out.digest if isinstance(like, Coding) else like and like.handle and like.handle.key
    try:
        return dump_json(inline.encode([_RECIPE, asked.key(), basis])).hex()
    except Unsupported as error:
        raise ArgumentTypeError(f"the options hold {error.args[0]}, which cannot name a column.") from None
