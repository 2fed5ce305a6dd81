"""What lets a Coding be learned from all hosts: a function is run on each partition, where that lies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dask.base import compute
from dask.dataframe.dispatch import make_meta
from dask.delayed import delayed

import crossdock as cd


def survey(table: cd.Node, resolvers: cd.ResolverContext) -> tuple[Any, Callable[..., Any]]:
    frame = resolvers(table)

    def each(function: Callable[[Any], Any], column: Any) -> Any:
        partitions = frame[[column]].to_delayed()
        return compute(*(delayed(function, pure=False)(partition) for partition in partitions))

    return make_meta(frame), each
