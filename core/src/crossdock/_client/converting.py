"""Resolving a value for a user, with or without a store."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from crossdock._kernel import active
from crossdock._kernel.context import Call
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Handle, Node
from crossdock._types.python import checkpoints


def resolve(node: Node, context: ResolverContext, call: Call, options: Mapping[str, Any]) -> Any:
    return active.resolve(node, context, call, options, checkpoints.resolve if "into" in options else None)


def convert(value: Any, *, framework: str | None = None, allow_pickle: bool = False, **options: Any) -> Any:
    """Return `value` as the active framework's type, without a store. The result may share its memory.

    The options go to the resolver.
    """
    context = active.resolvers_for(framework)
    if type(value) is np.ndarray and not options:  # a loader converts every array of every batch
        from crossdock._types.numpy.arrays import comes_back_as_view

        if comes_back_as_view(value, active.current_builders(), context):
            return value.view()
    if isinstance(value, Node | Handle):
        node = value.open()
    else:
        node = active.build(value, Call(None, allow_pickle, converts=True))
    return resolve(node, context, Call(None, allow_pickle), options)
