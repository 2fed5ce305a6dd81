"""What lets the core learn a Coding from all hosts: a function is run on each partition, where that lies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dask
from dask.dataframe.utils import make_meta

import crossdock as cd


def resolve_each_partition(node: cd.Node, resolvers: cd.ResolverContext) -> tuple[Any, Callable[..., Any]]:
    frame = resolvers(node.members["table"])

    def each(function: Callable[[Any], Any], column: Any) -> Any:
        partitions = frame[[column]].to_delayed()
        return dask.compute(*(dask.delayed(function, pure=False)(partition) for partition in partitions))

    return make_meta(frame), each
