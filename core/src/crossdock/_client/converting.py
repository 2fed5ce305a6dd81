"""Resolving a value for a user, with or without a store."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from crossdock._errors import ArgumentTypeError, ConversionError, add_remark
from crossdock._kernel import active
from crossdock._kernel.context import Call
from crossdock._kernel.discovery import TABLES
from crossdock._kernel.resolvers import ResolverContext
from crossdock._node import Handle, Node
from crossdock._types.python import checkpoints


def resolve(node: Node, context: ResolverContext, call: Call, options: Mapping[str, Any]) -> Any:
    try:
        return active.resolve(
            node, context, call, options, checkpoints.resolve if "into" in options else None
        )
    except (ArgumentTypeError, ConversionError) as error:
        is_of_option = isinstance(error, ArgumentTypeError)
        if context.framework == "default":
            remark = _option_of_a_framework(error, node, context, options) if is_of_option else ""
        else:
            remark = _active_framework(error, context, options) if is_of_option or not options else ""
        if remark:
            add_remark(error, remark)
        raise


def _option_of_a_framework(
    error: Exception, node: Node, context: ResolverContext, options: Mapping[str, Any]
) -> str:
    if active.registry.knows(TABLES):
        ours, theirs = (each._registered(node.typename) for each in (context, active.resolvers_for("numpy")))
        passes_on = ours and ours.parameters[1]  # as that of a view does, to the resolver of its source
        for name in options:
            is_theirs = name in active.registry.options() if passes_on else theirs and theirs.takes(name)
            if is_theirs and f"unknown option {name!r}" in str(error):
                return f'{name}= needs a framework: pass framework="numpy", or that of your model.'
    return ""


def _active_framework(error: Exception, context: ResolverContext, options: Mapping[str, Any]) -> str:
    """Where the call does not show it."""
    if context is not active.current_resolvers():
        return ""
    is_plain = not options and "framework=" not in str(error)
    way_out = ' With framework="default" it comes as it was put.' * is_plain
    return f"The active framework is {context.framework!r}.{way_out}"


def convert(value: Any, *, framework: str | None = None, allow_pickle: bool = False, **options: Any) -> Any:
    """Return `value` as the active framework's type, without a store. The result may share its memory.

    `framework`, `allow_pickle` and the other options are those of `get`.

    >>> X, y = cd.convert(pd.DataFrame({"mass": [3.5], "kind": ["a"]}), framework="numpy", label="kind")
    >>> X.tolist(), y.tolist()
    ([[3.5]], [0])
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
