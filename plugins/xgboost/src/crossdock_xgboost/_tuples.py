"""Stored tuples, whose members each come as a DMatrix."""

from __future__ import annotations

import warnings
from typing import Any

import xgboost

import crossdock as cd
from crossdock_xgboost._storing import MARK


def resolve_tuple(node: cd.Node, resolvers: cd.ResolverContext, **options: Any) -> Any:
    """A tuple as ever, unless it was a sparse DMatrix."""
    if node.meta.get(MARK):
        return resolvers(node.members["0"], **options)
    members = resolvers.fallback(node, **options)
    if _is_x_and_y(members):
        warnings.warn(
            "a stored tuple (X, y) comes as a DMatrix for each member, and none has a label. For one "
            "DMatrix, get the tuple with framework='default' and call cd.convert(X, framework='xgboost', "
            "label=y). If X is a table, put y in it as a column, and name that in label=.",
            stacklevel=1,  # one place, so Python shows it once
        )
    return members


def _is_x_and_y(members: tuple[Any, ...]) -> bool:
    if len(members) not in (2, 3) or not all(isinstance(each, xgboost.DMatrix) for each in members):
        return False
    x, *targets = members
    return not x.get_label().size and all((y.num_row(), y.num_col()) == (x.num_row(), 1) for y in targets)
