"""One call that gives a framework every kind of object with rows, and every option."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from crossdock._errors import ArgumentTypeError, ArgumentValueError
from crossdock._kernel.buffers import Array
from crossdock._kernel.converter import Converter, declare
from crossdock._kernel.resolvers import Resolver, ResolverContext
from crossdock._node import Node
from crossdock._tabular import entry
from crossdock._tabular.epochs import Batches, SizedBatches
from crossdock._tabular.framework import MARK, Framework
from crossdock._tabular.groups import ProcessGroup
from crossdock._tabular.options import (
    LATER_OPTIONS,
    RANK_OPTIONS,
    BatchOptions,
    ColumnOptions,
    DatasetOptions,
    Options,
    Policy,
)
from crossdock._tabular.ranks import with_rank
from crossdock._types.datasets import DATASET, map_fields
from crossdock._types.numpy.tensors import TENSOR
from crossdock._types.typenames import COLUMNS, GLOBAL_FRAME, GLOBAL_TENSOR, STREAM, TABLES
from crossdock._types.views.copies import as_copy

_BATCHES = tuple(BatchOptions.__annotations__)
_OF_ONE_MATRIX = ("scale", "rare", "onehot", "categorical", "times")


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

    `to_tensor` turns a numpy array into the framework's tensor. With None, only tables and streams are
    registered, with the options of one whole matrix. `process_group()` gives `(rank, world_size)`, or None.

    The last four replace what is returned. Each is a resolver, which may declare options of its own and
    passes the others on to `samples` or `stream`. `tensor` is used where no batches are asked for.
    """
    if to_tensor is None and (dataset is None or stream is None):
        raise ArgumentTypeError("register() with None for to_tensor needs both dataset= and stream=.")
    if to_tensor is not None and not callable(to_tensor):
        raise ArgumentTypeError(
            f"register() takes a function from a numpy array to a tensor, not {to_tensor!r}."
        )
    framework = Framework(to_tensor, process_group, default_missing)
    # A resolver may give `samples` a default of its own.
    defaults = {} if default_missing == "error" else {"default_missing": default_missing}
    tensor = tensor or functools.partial(_tensor, framework)
    column = column or functools.partial(_rows, framework)
    dataset = dataset or functools.partial(_rows, framework)
    stream = stream or functools.partial(_stream, framework)

    def with_all_options(resolver: Resolver) -> Resolver:
        def resolve(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
            options = with_rank(options, process_group)
            return resolver(node, resolvers, **options, **defaults, all_options=True)

        return resolve

    def tensor_or_batches(node: Node, resolvers: ResolverContext, **options: Any) -> Any:
        if options.get("batch_size") is not None:
            return with_all_options(dataset)(node, resolvers, **options)
        for name in options.keys() - _own(tensor) if options else ():
            if options[name] is not None and options[name] is not False:
                raise ArgumentValueError(f"for a tensor, {name}= needs batch_size=.")
            del options[name]
        return tensor(as_copy(node, resolvers), resolvers, **options)

    def add(
        typenames: Iterable[str], resolver: Resolver, released: Iterable[str], later: Iterable[str]
    ) -> None:
        function = declare(
            with_all_options(resolver), {*_own(resolver), *released, *later}, yields=later, alone=()
        )
        vars(function)[MARK] = framework
        for typename in typenames:
            resolvers.register(typename, function)

    of_tables = (Options if to_tensor is None else DatasetOptions).__annotations__
    later = _OF_ONE_MATRIX if to_tensor is None else LATER_OPTIONS + RANK_OPTIONS
    add((*TABLES, GLOBAL_FRAME), dataset, (*of_tables, "local"), later)
    add([STREAM], stream, of_tables, later)
    if to_tensor is not None:
        add([DATASET], dataset, (*_BATCHES, "local"), RANK_OPTIONS)
        add([GLOBAL_TENSOR], dataset, (*_BATCHES, "local"), (*RANK_OPTIONS, "dtype"))
        add(COLUMNS, column, ColumnOptions.__annotations__, ())
        # Each tensor of a container would be shuffled by itself, so only a tensor alone comes in batches.
        alone = {*_own(dataset), *_BATCHES, *RANK_OPTIONS, "dtype"} - _own(tensor)
        resolvers.register(TENSOR, declare(tensor_or_batches, _own(tensor) | alone, yields=(), alone=alone))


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
