"""The ways in: the Coding, the Samples and the SampleStream of a Node, an id or a name.

Data flows one way: a source (`_views/sources.py`), its coding and matrix (`_codings`), the order of rows
(`order`, `epochs`), a batch (`rows`), and the framework (`adapter`).
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from crossdock import (
    ArgumentValueError,
    ConversionError,
    Handle,
    Node,
    Partitions,
    ResolverContext,
    connect,
    default_resolver_context,
)
from crossdock.extend import current_builders, offered, refuse_unknown
from crossdock_tables._batches import in_pieces
from crossdock_tables._batches.matrices import matrix_of
from crossdock_tables._batches.order import Batching, batching
from crossdock_tables._batches.samples import Samples
from crossdock_tables._batches.streamed import SampleStream, column_names
from crossdock_tables._codings.agreement import checks
from crossdock_tables._codings.coder import CODINGS
from crossdock_tables._codings.coding import Coding
from crossdock_tables._codings.framework import framework_of
from crossdock_tables._codings.growing import coding_of_stream
from crossdock_tables._codings.learning.remote import remote_table
from crossdock_tables._codings.learning.siblings import Siblings
from crossdock_tables._codings.matrix.reading import needs_table
from crossdock_tables._codings.options import (
    BatchOptions,
    ColumnOptions,
    DatasetOptions,
    Options,
    Policy,
    numeric_dtype,
    read_settings,
)
from crossdock_tables._codings.recipe import Recipe
from crossdock_tables._codings.selection import is_free
from crossdock_tables._codings.series import Series, has_horizon, refuse_copy_of_windows, rows_table
from crossdock_tables._frames.columns.stored import not_a_table
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._frames.datasets import DATASET, build_dataset, leaves, map_fields
from crossdock_tables._frames.typenames import (
    COLUMNS,
    GLOBAL_FRAME,
    GLOBAL_TENSOR,
    STREAM,
    TABLES,
    TENSOR,
    VIEWS,
)
from crossdock_tables._views.copies import copied_view
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.sources import ViewTable, kind_of
from crossdock_tables._views.tensors import shared_rows
from crossdock_tables._views.view import View

if TYPE_CHECKING:  # the store's modules need POSIX
    from crossdock import Store

_ARRAYS = (DATASET, TENSOR, GLOBAL_TENSOR)
_TABLES = (*TABLES, GLOBAL_FRAME)
_WIDE = 8  # columns side by side, which are several times quicker to gather from a matrix
_BATCHES = tuple(BatchOptions.__annotations__)


class _CodingOptions(Options, total=False):
    stack: bool | None


def coding(
    table: Any, /, *, store: Store | None = None, note: bool = True, **options: Unpack[_CodingOptions]
) -> Coding:
    """The Coding that the `options` of a get give `table`: a table, its Handle, or its id or name in `store`.

    With `note` False, no later get is held against this Coding, as suits one that only its own `transform`
    applies.

    >>> trips = pd.DataFrame({"km": [1.0, 3.0], "line": ["a", "b"], "late": [0, 1]})
    >>> cd.tabular.coding(trips, label="late", scale=True).scales
    {'km': (2.0, 1.0)}
    """
    refuse_unknown(options, [*_CodingOptions.__annotations__], "coding()")
    node, like = _node_of(table, store), _like(options, store)
    settings = read_settings(options, like, default_stack=True, uncoded="data", has_horizon=has_horizon(node))
    recipe = Recipe.of(settings, like)
    if node.typename == STREAM:
        made = coding_of_stream(node, recipe.settings, recipe.coding_of_like())
    elif kind_of(node) in _TABLES:
        made = recipe.coding_of(remote_table(node, store) or rows_table(node, default_resolver_context, True))
    else:
        raise not_a_table(node)
    if isinstance(like, Coding):
        return made
    if not recipe.settings.stack_is_given:  # which is then left to the framework
        made = dataclasses.replace(made, stack=None)
    if like is not None:
        checks.check_like(like, recipe.settings, made)
    elif note:
        checks.note_asked_for(node, recipe.settings, made)
    return made


def samples(
    node: Node | Handle,
    resolvers: ResolverContext,
    /,
    *,
    default_missing: Policy | None = None,
    local: bool = False,
    default_label: str | None = None,
    default_stack: bool = True,
    unseeded: bool = False,
    **options: Unpack[DatasetOptions],
) -> Samples:
    """The rows of a table, a single column, a dataset or a tensor, or of their partitions, for a model.

    With `local`, the partitions in this store are enough. The defaults are a framework's own:
    `default_missing` for the features that `missing=` says nothing of, `default_label` for a column that is
    the label unless it has another role, and `default_stack` where there is a label. `register` passes
    `unseeded` for a shuffle whose user gave no seed: ranks then agree on one, also if the resolver draws its
    own. `node`, `resolvers` and the user's `options` are what a resolver is called with.

    >>> node = cd.connect().stage(pd.DataFrame({"km": [1, 3], "late": [0, 1]}))
    >>> x, y = cd.tabular.samples(node, cd.default_resolver_context, label="late").take([1])
    >>> x.tolist(), y.tolist()
    ([[3.0]], [1])
    """
    node = copied_view(given := offered(node.open()))
    kind = kind_of(node)
    if kind == STREAM and framework_of(resolvers).wants_matrix:
        return _to_its_end(
            stream(node, resolvers, default_missing=default_missing, default_label=default_label, **options)
        )
    if kind not in (*_ARRAYS, *_TABLES, *COLUMNS):
        raise ConversionError(f"samples need a tensor, table or dataset, not a {kind}, which is not a table.")
    is_column = (node.meta.get("of") if kind == GLOBAL_FRAME else kind) in COLUMNS
    refuse_unknown(options, _option_names(kind, is_column), kind)
    batches = batching(options, framework_of(resolvers).process_group, bool(local), unseeded)
    batches = batches.of_source(given, resolvers, local)
    local = local or node is not given  # a copy has the rows that are here
    if kind in _ARRAYS:
        return _of_arrays(node, resolvers, local, batches, options.get("dtype"))
    table = rows_table(node, resolvers, local)
    label = None if is_column else default_label
    recipe = _recipe(node, options, resolvers, lambda: table.names, default_missing, label, default_stack)
    if options.get("like") is None and not is_column:
        recipe.siblings = Siblings.of(given, resolvers)
    return _of_table(node, table, recipe, batches, framework_of(resolvers).wants_matrix)


def stream(
    node: Node | Handle,
    resolvers: ResolverContext,
    /,
    *,
    default_missing: Policy | None = None,
    default_label: str | None = None,
    default_stack: bool = True,
    unseeded: bool = False,
    **options: Unpack[DatasetOptions],
) -> SampleStream:
    """As `samples`, for the `node` of a stream of tables or arrays.

    `resolvers`, `default_missing`, `default_label`, `default_stack`, `unseeded` and the `options` mean the
    same. It waits for the writer only to look for the default label.

    >>> with cd.connect().stream("trips") as writer:
    ...     writer.write(pd.DataFrame({"km": [1, 3], "late": [0, 1]}))
    >>> chunks = cd.tabular.stream(cd.connect().node("trips"), cd.default_resolver_context, label="late")
    >>> [y.tolist() for x, y in chunks.batches()]
    [[0, 1]]
    """
    from crossdock.extend import Chunks  # the store's modules need POSIX

    node = node.open()
    refuse_unknown(options, _option_names(STREAM, False), node.typename)
    batches = batching(options, framework_of(resolvers).process_group, False, unseeded)
    chunks = Chunks(node, resolvers)
    defaults = default_missing, default_label, default_stack
    recipe = _recipe(node, options, resolvers, lambda: column_names(chunks) or [], *defaults)
    settings, fixed = recipe.settings, recipe.coding_of_like()
    if fixed is None and (option := settings.needs_all_rows):
        if chunks.bounded or chunks.is_parallel or chunks.state() != "ended":
            raise ConversionError(
                f"{option} needs all training rows first, so a stream needs like= for it, unless it is kept "
                "whole and has ended. Make the coding of a sample of its rows."
            )
        checks.check_own(node, settings, fixed := coding_of_stream(node, settings, None))
    elif fixed is not None and recipe.like_table is not None:
        checks.check_like(recipe.like_table, settings, fixed)
    for_tables = sorted(options.keys() - {*_BATCHES, "stack"})
    key = Recipe(settings).key + "parallel" * chunks.is_parallel
    return SampleStream(chunks, settings, fixed, batches, for_tables, key)


def _to_its_end(chunks: SampleStream) -> Samples:
    if not (pieces := list(chunks.batches())):
        raise ConversionError("the stream has no rows, and a matrix needs some.")
    joined = map(np.concatenate, zip(*map(leaves, pieces), strict=True))
    fields = build_dataset(map_fields(lambda _: next(joined), pieces[0]), current_builders())
    return Samples(fields, None, batching({}, None, False), coding=chunks.coding)


def _option_names(kind: str, is_column: bool) -> list[str]:
    if kind in _ARRAYS:
        return [*_BATCHES, "local", *["dtype"] * (kind != DATASET)]
    return [*_BATCHES, *ColumnOptions.__annotations__] if is_column else [*DatasetOptions.__annotations__]


def _recipe(
    node: Node,
    options: Mapping[str, Any],
    resolvers: ResolverContext,
    columns: Callable[[], list[Any]],
    missing: Policy | None,
    label: str | None,
    stack: bool,
) -> Recipe:
    """The last three are defaults. `columns()` may wait for a stream, so it is called only if need be."""
    like, framework = _like(options, resolvers.store), framework_of(resolvers)
    # Looking into an iterator would use it up.
    options = {name: list(each) if hasattr(each, "__next__") else each for name, each in options.items()}
    if framework.wants_matrix:
        options.setdefault("stack", True)
    if (only := options.get("columns")) is not None and label not in (
        [only] if isinstance(only, str) else only
    ):
        label = None
    if label is not None and is_free(label, options, getattr(like, "features", ())) and label in columns():
        options["label"] = label
    if options.get("label") is not None:
        refuse_copy_of_windows(node)
    settings = read_settings(
        options,
        like,
        default_stack=stack and (options.get("label") is not None or _scores(options, like, columns)),
        default_missing=framework.default_missing if missing is None else missing,
        # With no framework to make tensors for, as in a Loader, data= can name any column.
        uncoded="data" if resolvers.framework == "default" else "fields",
        has_horizon=has_horizon(node),
    )
    recipe = Recipe.of(settings, like)
    steps = (recipe.like or settings).steps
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


def _of_table(node: Node, table: Table, recipe: Recipe, batches: Batching, wants_matrix: bool) -> Samples:
    asked, prepared = recipe, None
    if not recipe.has_key:
        recipe = Recipe(recipe.settings, recipe.coding_of(table))
    if batches.is_uniform and not isinstance(table, Series):
        prepared = in_pieces.prepared_in_pieces(table, recipe)
    if prepared is None:
        is_flat = wants_matrix and isinstance(table, Series)
        prepared = matrix_of(node, table, recipe, is_flat=is_flat, is_whole=batches.size is None)
    elif batches.sampling and max(len(columns) for columns, *_ in prepared.meta[in_pieces.KEY]) >= _WIDE:
        later = recipe
        if any(each is not None for each in (recipe.like, recipe.like_table, recipe.siblings)):
            # A pickle would copy those tables, and the user's Coding could change meanwhile.
            later = Recipe(recipe.settings, default_resolver_context(prepared.members["coding"]))
        batches = dataclasses.replace(batches, sampling=dataclasses.replace(batches.sampling, matrix=later))
    like = None if isinstance(table, Series) else recipe.like  # which may have been made of single rows
    read = table if in_pieces.KEY in prepared.meta else None
    made = Samples(node if needs_table(prepared) else None, prepared, batches, coding=like, table=read)
    if asked.like is None and not table.is_column:
        checks.check(node, asked, lambda: asked.made or made.coding)
    elif asked.like is not None and isinstance(table, ViewTable) and table.view.is_part:
        checks.check_given(node, asked.settings, asked.like)
    return made


def _of_arrays(node: Node, resolvers: ResolverContext, local: bool, batches: Batching, dtype: Any) -> Samples:
    if node.meta.get("shape") == []:
        raise ConversionError("a tensor with no dimensions has no rows.")
    if node.typename == GLOBAL_TENSOR and batches.sampling is not None:  # a view is read from its pieces
        node = ViewDraft.over(node, {"of": TENSOR}).node()
    if node.typename in VIEWS:
        View(node).check_here(local)
    elif node.typename == GLOBAL_TENSOR:
        here = (layout := Partitions(node)).here(local)
        node = here[0].open() if len(layout.ids) == 1 else shared_rows(node, resolvers, local)
    dtype = numeric_dtype("dtype", dtype)
    return Samples(node, None, batches, dtype and dtype.name)


def _like(options: Mapping[str, Any], store: Store | None) -> Coding | Node | None:
    """A Coding, or the Node of a table or stream."""
    like = options.get("like")
    if like is None or isinstance(like, Coding):
        return like
    node = _node_of(like, store)
    if node.typename in CODINGS:
        found: Coding = default_resolver_context(node)
        return found
    if kind_of(node) not in (*_TABLES, STREAM):
        raise ConversionError(
            f"like= takes a Coding or a table, or the id or name of one, not a {kind_of(node)}."
        )
    return node


def _node_of(value: Any, store: Store | None) -> Node:
    if isinstance(value, str):
        return offered((store or connect()).node(value))
    if isinstance(value, Node | Handle):
        return offered(copied_view(value.open()))
    return offered(current_builders()(value))
