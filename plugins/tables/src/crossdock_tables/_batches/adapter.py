"""One call that gives a framework every kind of object with rows, and every option."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from crossdock import ArgumentTypeError, ArgumentValueError, Node, ResolverContext, default_resolver_context
from crossdock.extend import Converter, kind_of
from crossdock_tables._batches import entry
from crossdock_tables._batches.epochs import Batches, SizedBatches
from crossdock_tables._codings.framework import Framework, ProcessGroup
from crossdock_tables._codings.options import (
    BatchOptions,
    ColumnOptions,
    DatasetOptions,
    Options,
    Policy,
)
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.datasets import DATASET, map_fields
from crossdock_tables._frames.typenames import COLUMNS, GLOBAL_FRAME, GLOBAL_TENSOR, STREAM, TABLES, TENSOR
from crossdock_tables._views.copies import as_copy
from crossdock_tables._views.resolving import TakesViews

_BATCHES = tuple(BatchOptions.__annotations__)
_OF_ONE_MATRIX = Options.__annotations__.keys() - {
    "inputs",
    "pad",
    "pad_side",
    "pad_multiple",
    "length",
    "keep",
}

Resolver = Callable[..., Any]


def register(
    resolvers: ResolverContext,
    to_tensor: Callable[[Array], Any] | None,
    *,
    process_group: ProcessGroup | None = None,
    default_missing: Policy = "error",
    tensor: Resolver | None = None,
    column: Resolver | None = None,
    dataset: Resolver | None = None,
    stream: Resolver | None = None,
) -> None:
    """Resolve tensors, tables, datasets, views, partitions and streams, with every option.

    Call it with the `resolvers` of your hook. `to_tensor` turns a numpy array into the framework's tensor.
    With None, the framework takes one whole matrix: `dataset` then resolves tables and streams, for which
    `Matrix` and `samples` give all rows at once. Calling `process_group` gives `(rank, world_size)`, or
    None. `default_missing` is what a null becomes where `missing=` says nothing.

    The last four replace what is returned. Each is a resolver, which may declare options of its own and
    passes the others on to `samples` or `stream`. `tensor` is used where no batches are asked for, and
    `column` for a single column.

    >>> with cd.resolver_context() as resolvers:
    ...     cd.tabular.register(resolvers, np.ndarray.tolist)
    ...     cd.get(cd.put(pd.DataFrame({"mass": [3, 5], "kind": ["a", "b"]})), label="kind")
    ([[3.0], [5.0]], [0, 1])
    """
    if to_tensor is None and dataset is None:
        raise ArgumentTypeError("register() with None for to_tensor needs dataset=, a resolver for tables.")
    if to_tensor is not None and not callable(to_tensor):
        raise ArgumentTypeError(
            f"register() takes a function from a numpy array to a tensor, not {to_tensor!r}."
        )
    framework = Framework(to_tensor, process_group, default_missing, wants_matrix=to_tensor is None)
    tensor = tensor or functools.partial(_tensor, framework)
    column = column or functools.partial(_rows, framework)
    dataset = dataset or functools.partial(_rows, framework)
    stream = stream or (dataset if to_tensor is None else functools.partial(_stream, framework))

    def checking(resolver: Resolver) -> Resolver:
        def resolve(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
            if isinstance(options.get("columns"), Iterator):
                options["columns"] = list(options["columns"])
            if options.get("columns") is not None:  # or a wrong name would be blamed on features=
                kind_of(node).choose(node, default_resolver_context, options["columns"])
            is_random = options.get("shuffle") or options.get("sample") is not None
            if is_random and options.get("seed") is None:
                options["unseeded"] = True
            return resolver(node, resolvers, **options)

        return resolve

    def one_tensor(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
        return tensor(as_copy(node, resolvers), resolvers, **options)

    def tensor_or_batches(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
        if options.get("batch_size") is not None:
            return checking(dataset)(node, resolvers, **options)
        for name in options.keys() - _own(tensor) if options else ():
            if options[name] is not None and options[name] is not False:
                raise ArgumentValueError(f"for a tensor, {name}= needs batch_size=.")
            del options[name]
        return one_tensor(node, resolvers, **options)

    def add(typenames: Iterable[str], resolver: Resolver, *options: str) -> None:
        for typename in typenames:
            resolvers.register(typename, TakesViews(checking(resolver)), options={*_own(resolver), *options})

    resolvers.provide(framework)
    of_tables = _OF_ONE_MATRIX if to_tensor is None else DatasetOptions.__annotations__
    add((*TABLES, GLOBAL_FRAME), dataset, *of_tables, "local")
    add([STREAM], stream, *of_tables)
    if to_tensor is not None:
        add([DATASET], dataset, *_BATCHES, "local")
        add([GLOBAL_TENSOR], dataset, *_BATCHES, "local", "dtype")
        add(COLUMNS, column, *ColumnOptions.__annotations__)
        # Each tensor of a container would be shuffled by itself, so only a tensor alone comes in batches.
        resolvers.register(
            TENSOR,
            TakesViews(tensor_or_batches),
            options={*_own(tensor), *_own(dataset), *_BATCHES, "dtype"},
            as_member=Converter(TakesViews(one_tensor), TENSOR, _own(tensor)),
        )


@functools.lru_cache(64)
def _own(resolver: Resolver) -> frozenset[str]:
    return Converter(resolver, "register()").parameters[0]


def _tensor(framework: Framework, node: Node, resolvers: ResolverContext) -> Any:
    return framework.convert(np.asarray(resolvers.default(node)))


def _rows(framework: Framework, node: Node, resolvers: ResolverContext, **options: Any) -> Any:
    samples = entry.samples(node, resolvers, **options)
    if samples.batch_size is None:
        return map_fields(framework.convert, samples.arrays)
    return SizedBatches(samples, framework.convert)


def _stream(framework: Framework, node: Node, resolvers: ResolverContext, **options: Any) -> Batches:
    return Batches(entry.stream(node, resolvers, **options), framework.convert)
