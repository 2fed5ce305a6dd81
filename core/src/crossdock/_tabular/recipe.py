"""What a get asks of a table: its checked options, and what `like=` names."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from crossdock._errors import ArgumentTypeError, ArgumentValueError, Unsupported
from crossdock._kernel.active import default_resolver_context
from crossdock._node import Node
from crossdock._store.json import dump_json
from crossdock._tabular.coding import Coding
from crossdock._tabular.growing import coding_of_stream
from crossdock._tabular.learning.learner import make_coding
from crossdock._tabular.options import LEARNED, Request
from crossdock._types.columns.table import Table
from crossdock._types.python import inline
from crossdock._types.sources import table_of
from crossdock._types.typenames import STREAM

# Releases may share a store. Raise this whenever the same options would prepare something else.
_VERSION = "crossdock.tabular 3"


class Recipe(NamedTuple):
    """One recipe always prepares the same of a table, so the result is stored under its key."""

    request: Request
    like: Coding | None = None
    like_table: Node | None = None  # in place of `like`. Nothing is learned from it if the result is stored

    @staticmethod
    def of(request: Request, like: Coding | Node | None) -> Recipe:
        if isinstance(like, Coding):
            return Recipe(request, _as_asked(like, request))
        if like is not None and like.typename == STREAM:
            return Recipe(request, coding_of_stream(like, request, None))
        return Recipe(request, like_table=like)

    def coding_of(self, table: Table) -> Coding:
        return make_coding(table, self.request, self.like if self.like_table is None else self._other_table())

    def coding_of_like(self) -> Coding | None:
        """For a stream, which has no table to check it against."""
        return self.like if self.like_table is None else make_coding(self._other_table(), self.request, None)

    def _other_table(self) -> Table:
        assert self.like_table is not None
        return table_of(self.like_table, default_resolver_context, local=True)

    def key(self) -> str:
        handle = self.like_table and self.like_table.handle
        like = handle and handle.key if self.like is None else self.like._worked_out.digest
        try:
            return dump_json(inline.encode([_VERSION, self.request.key(), like])).hex()
        except Unsupported as error:
            raise ArgumentTypeError(
                f"the options hold {error.args[0]}, which cannot name a column."
            ) from None


def _as_asked(like: Coding, request: Request) -> Coding:
    """`like` with the `missing=` and `unknown=` that are given beside it. Other steps cannot change."""
    for name, given in request.steps.items():
        if given != like.steps.get(name):
            made = f"with {name}={like.steps[name]!r:.200}" if name in like.steps else f"without {name}="
            raise ArgumentValueError(
                f"like= was made {made}, so {name}={given!r:.200} cannot be given beside it. Leave it out, "
                "or make the coding with it."
            )
    missing = like.missing if request.missing is None else request.missing
    if isinstance(missing, dict) and like.missing is not None:
        earlier = (
            like.missing if isinstance(like.missing, dict) else dict.fromkeys(like.features, like.missing)
        )
        # What is said of a time holds for its parts, whatever was said of those before.
        parts = {each.name for each in like._features if each.part and each.column in missing}
        missing = {name: policy for name, policy in earlier.items() if name not in parts} | missing
    unknown, memo = request.unknown or like.unknown, like._refreshed()._worked_out.memo
    if (missing, unknown) == (like.missing, like.unknown):
        return like
    if (key := repr((missing, unknown))) not in memo:
        memo[key] = _overridden(like, dataclasses.replace(like, missing=missing, unknown=unknown))
    changed: Coding = memo[key]
    return changed


def _overridden(like: Coding, changed: Coding) -> Coding:
    not_filled = {*like.categories, *like.text, *like.pad, *like.uncoded}
    for feature in like._features:
        policy = changed._policy(feature, "error")
        if policy in LEARNED and feature.name not in not_filled and policy != like._policy(feature, "error"):
            raise ArgumentValueError(
                f"like= has not learned the {policy} of {feature.name!r}. Make the coding with "
                f"missing={policy!r}."
            )
    if like.onehot and changed.cardinalities != like.cardinalities:
        raise ArgumentValueError(
            "this missing= or unknown= would add or remove the one-hot features for other, which like= has "
            "fixed. Make the coding with the same options."
        )
    return changed
