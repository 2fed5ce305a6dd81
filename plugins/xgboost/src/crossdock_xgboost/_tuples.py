"""Stored tuples, whose members each come as a DMatrix."""

from __future__ import annotations

from typing import Any

import crossdock as cd
from crossdock_xgboost._storing import MARK


def resolve_tuple(node: cd.Node, resolvers: cd.ResolverContext, **options: Any) -> Any:
    """A tuple as ever, unless it was a sparse DMatrix."""
    if node.meta.get(MARK):
        return resolvers(node.members["0"], **options)
    return resolvers.fallback(node, **options)
