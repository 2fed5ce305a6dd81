"""The ways in: the Coding, the Samples and the SampleStream of a Node, an id or a name.

Data flows one way: a source (`_types/sources.py`), its coding (`learning`), the matrix (`matrix`), the order
of rows (`order`, `epochs`), a batch (`samples`), and the framework (`adapter`).
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from crossdock._client.connect import default_store
from crossdock._errors import ArgumentValueError, ConversionError
from crossdock._kernel import active
from crossdock._kernel.collector import paused_for
from crossdock._kernel.converter import refuse_unknown
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Handle, Node
from crossdock._store import progress
from crossdock._tabular.agreement import checks
from crossdock._tabular.coding import CODING, CODING_WITH_STEPS, Coding
from crossdock._tabular.growing import coding_of_stream
from crossdock._tabular.learning.remote import remote_table
from crossdock._tabular.learning.siblings import Siblings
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
    numeric_dtype,
    read_request,
)
from crossdock._tabular.order import Batching, batching
from crossdock._tabular.recipe import Recipe
from crossdock._tabular.samples import Samples
from crossdock._tabular.selection import is_free
from crossdock._tabular.streamed import SampleStream, column_names
from crossdock._types.columns.stored import not_a_table
from crossdock._types.columns.table import Table
from crossdock._types.datasets import DATASET
from crossdock._types.numpy.tensors import TENSOR
from crossdock._types.partitions.layout import Partitions, chosen
from crossdock._types.partitions.tensors import shared_rows
from crossdock._types.sources import ViewTable, kind_of, table_of
from crossdock._types.typenames import COLUMNS, GLOBAL_FRAME, GLOBAL_TENSOR, STREAM, TABLES, VIEW
from crossdock._types.views.copies import copied_view
from crossdock._types.views.view import View

if TYPE_CHECKING:  # the store's modules need POSIX
    from crossdock._client.store import Store

_ARRAYS = (DATASET, TENSOR, GLOBAL_TENSOR)
_TABLES = (*TABLES, GLOBAL_FRAME)
_BATCHES = tuple(BatchOptions.__annotations__)


def coding(table: Any, /, *, store: Store | None = None, **options: Any) -> Coding:
    """The Coding that these options give `table`: a table, its Handle, or its id or name in `store`."""
    refuse_unknown(options, [*Options.__annotations__, *LATER_OPTIONS, "stack"], "coding()")
    node, like = _node_of(table, store), _like(options, store)
    recipe = Recipe.of(read_request(options, like, default_stack=True, uncoded="data"), like)
    if node.typename == STREAM:
        made = coding_of_stream(node, recipe.request, recipe.coding_of_like())
    elif kind_of(node) in _TABLES:
        resolvers = active.default_resolver_context
        made = recipe.coding_of(remote_table(node, store) or table_of(node, resolvers, local=True))
    else:
        raise not_a_table(node)
    if isinstance(like, Coding):
        return made
    if not recipe.request.stack_is_given:  # which is then left to the framework
        made = dataclasses.replace(made, stack=None)
    if like is None:
        checks.note_asked_for(node, recipe.request, made)
    else:
        checks.check_like(like, recipe.request, made)
    return made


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
    node = copied_view(given := node.open())
    kind, local = kind_of(node), local or node is not given  # a copy has the rows that are here
    if kind not in (*_ARRAYS, *_TABLES, *COLUMNS):
        raise ConversionError(f"samples need a tensor, table or dataset, not a {kind}, which is not a table.")
    is_column = (node.meta.get("of") if kind == GLOBAL_FRAME else kind) in COLUMNS
    refuse_unknown(options, _option_names(kind, is_column, all_options), kind)
    if kind in _ARRAYS:
        made = _of_arrays(node, resolvers, local, options)
    else:
        table, batches = table_of(node, resolvers, local), batching(options)
        defaults = _Defaults(default_missing, None if is_column else default_label, default_stack)
        recipe = _recipe(options, resolvers, all_options, defaults, lambda: table.names)
        if options.get("like") is None and not is_column:
            recipe.siblings = Siblings.of(given, resolvers)
        made = _of_table(node, table, recipe, batches)
    made._is_lent = resolvers.borrowed and given.handle is None
    return made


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
    from crossdock._types.streams.reader import Chunks  # the store's modules need POSIX

    node = node.open()
    refuse_unknown(options, _option_names(STREAM, False, all_options), node.typename)
    chunks, batches = Chunks(node), batching(options)
    defaults = _Defaults(default_missing, default_label, default_stack)
    recipe = _recipe(options, resolvers, all_options, defaults, lambda: column_names(chunks) or [])
    request, fixed = recipe.request, recipe.coding_of_like()
    if fixed is None and (option := request.needs_all_rows):
        if chunks.bounded or chunks.is_parallel or chunks.journal.state() != "ended":
            raise ConversionError(
                f"{option} needs all training rows first, so a stream needs like= for it, unless it is kept "
                "whole and has ended. Make the coding of a sample of its rows."
            )
        checks.check_own(node, request, fixed := coding_of_stream(node, request, None))
    elif fixed is not None and recipe.like_table is not None:
        checks.check_like(recipe.like_table, request, fixed)
    for_tables = sorted(options.keys() - {*_BATCHES, *RANK_OPTIONS, "stack"})
    key = Recipe(request).key() + "parallel" * chunks.is_parallel
    return SampleStream(chunks, request, fixed, batches, for_tables, key)


def _option_names(kind: str, is_column: bool, all_options: bool) -> list[str]:
    if kind in _ARRAYS:
        names, later = [*_BATCHES, "local"], [] if kind == DATASET else ["dtype"]
    elif is_column:
        names, later = [*_BATCHES, *ColumnOptions.__annotations__], []
    else:
        names, later = [*DatasetOptions.__annotations__], [*LATER_OPTIONS]
    return [*names, *later, *RANK_OPTIONS] if all_options else names


class _Defaults(NamedTuple):
    missing: Policy
    label: str | None
    stack: bool


def _recipe(
    options: Mapping[str, Any],
    resolvers: ResolverContext,
    all_options: bool,
    defaults: _Defaults,
    columns: Callable[[], list[Any]],
) -> Recipe:
    """`columns()` may wait for a stream, so it is called only to look for the default label."""
    like, label = _like(options, resolvers.store), defaults.label
    # Looking into an iterator would use it up.
    options = {name: list(each) if hasattr(each, "__next__") else each for name, each in options.items()}
    if label is not None and is_free(label, options, getattr(like, "features", ())) and label in columns():
        options["label"] = label
    request = read_request(
        options,
        like,
        default_stack=defaults.stack
        and (options.get("label") is not None or _scores(options, like, columns)),
        default_missing=defaults.missing,
        # With no framework to make tensors for, as in a Loader, data= can name any column.
        uncoded="none" if not all_options else "data" if resolvers.framework == "default" else "fields",
    )
    recipe = Recipe.of(request, like)
    if (given := recipe.like) and not all_options and (given.inputs or given.pad or given.uncoded):
        made = "inputs=" if given.inputs else "pad=" if given.pad else "uncoded columns"
        raise ConversionError(
            f"like= was made with {made}, so its x has a structure that the plugin {resolvers.framework!r} "
            "does not expect. A plugin gets it through crossdock.tabular.register()."
        )
    steps = (given or request).steps
    if "pad" in steps and "length" not in steps and options.get("batch_size") is None:
        raise ArgumentValueError(
            "pad= fills to the longest list in a batch, so it needs batch_size= or length=."
        )
    return recipe


def _scores(options: Mapping[str, Any], like: Coding | Node | None, columns: Callable[[], list[Any]]) -> bool:
    """Whether a table without a label is to have the input that a table with one had."""
    if isinstance(like, Coding):
        return like.data is not None or (not like.uncoded and like.categories.keys() >= set(like.text))
    excluded = options.get("exclude")
    if like is None or excluded is None:
        return False
    names = [excluded] if isinstance(excluded, str) or not isinstance(excluded, Iterable) else excluded
    return any(name not in columns() for name in names)  # it is the label of the training table


def _of_table(node: Node, table: Table, recipe: Recipe, batches: Batching) -> Samples:
    def build() -> Node:
        with paused_for(len(table.blocks()) if table.is_small else 0):  # such as thousands of partitions
            return prepare(table, recipe.request, recipe.coding_of(table))

    asked = recipe
    if not recipe.has_key:
        recipe = Recipe(recipe.request, recipe.coding_of(table))
    with progress.shown("building the matrix"):
        if isinstance(table, ViewTable) and table.shares_matrix:
            prepared = prepare_part(table, recipe)
        else:
            prepared = build() if node.handle is None else node.handle.derived(recipe.key(), build)
    made = Samples(node if needs_table(prepared) else None, prepared, batches, coding=recipe.like)
    if asked.like is None and not table.is_column:
        checks.check(node, asked, lambda: asked.made or made.coding)
    return made


def _of_arrays(node: Node, resolvers: ResolverContext, local: bool, options: Mapping[str, Any]) -> Samples:
    if node.meta.get("shape") == []:
        raise ConversionError("a tensor with no dimensions has no rows.")
    if node.typename == VIEW:
        View(node).check_here(local)
    elif node.typename == GLOBAL_TENSOR:
        here = chosen(layout := Partitions(node), local)
        node = here[0].open() if len(layout.ids) == 1 else shared_rows(node, resolvers, local)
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


def _node_of(value: Any, store: Store | None) -> Node:
    if isinstance(value, str):
        return (store or default_store()).node(value)
    if isinstance(value, Node | Handle):
        return copied_view(value.open())
    return active.build(value)
