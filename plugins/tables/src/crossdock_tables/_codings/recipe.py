"""What a get asks of a table: its checked options, and what `like=` names."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossdock import ArgumentTypeError, ArgumentValueError, ConversionError, Node, default_resolver_context
from crossdock.extend import Unsupported, inline, once
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.coding import Coding, coder_of
from crossdock_tables._codings.growing import coding_of_stream
from crossdock_tables._codings.identity import identity, sample
from crossdock_tables._codings.learning.learner import make_coding
from crossdock_tables._codings.learning.siblings import Siblings
from crossdock_tables._codings.matrix import codes
from crossdock_tables._codings.options import LEARNED, Settings
from crossdock_tables._codings.series import rows_table
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._frames.partitions.pieces import CONCAT
from crossdock_tables._frames.typenames import STREAM
from crossdock_tables._views.concat.origins import origins
from crossdock_tables._views.sources import ViewTable
from crossdock_tables._views.view import shape_of

# Releases may share a store. Raise this whenever the same options would prepare something else.
_VERSION = "crossdock.tabular 4"


@dataclass
class Recipe:
    """One recipe always prepares the same of a table, so the result is stored under its key."""

    settings: Settings
    like: Coding | None = None
    like_table: Node | None = None  # in place of `like`. Nothing is learned from it if the result is stored
    siblings: Siblings | None = None
    made: Coding | None = None  # by `coding_of`, for the one table that a recipe serves

    @staticmethod
    def of(settings: Settings, like: Coding | Node | None) -> Recipe:
        if isinstance(like, Coding):
            return Recipe(settings, _as_asked(like, settings))
        if like is not None and like.typename == STREAM:
            return Recipe(settings, coding_of_stream(like, settings, None))
        return Recipe(settings, like_table=like)

    def coding_of(self, table: Table) -> Coding:
        if self.made is None:
            like = self.like if self.like_table is None else self._other_table()
            if self.like_table is not None and isinstance(table, ViewTable) and table.view.is_part:
                _refuse_held_out(table, self.like_table, like, self.settings.learns)
            self.made = make_coding(table, self.settings, like, self.siblings, is_chunk=False)
        return self.made

    @property
    def has_key(self) -> bool:
        """Whether all that it learns from is stored, so that an id can stand for it."""
        return self._source is None or self._source.handle is not None

    @property
    def _source(self) -> Node | None:
        """What it learns from, beside the table itself."""
        return self.like_table if self.siblings is None else self.siblings.container

    def coding_of_like(self) -> Coding | None:
        """For a stream, which has no table to check it against."""
        if self.like_table is None:
            return self.like
        return make_coding(self._other_table(), self.settings, None, is_chunk=False)

    def _other_table(self) -> Table:
        assert self.like_table is not None
        return rows_table(self.like_table, default_resolver_context, local=True)

    @once
    def key(self) -> str:
        handle = self._source and self._source.handle
        like = handle and handle.key if self.like is None else coder_of(self.like).digest
        try:
            return inline.dump_json(inline.encode([_VERSION, self.settings.key(), like])).hex()
        except Unsupported as error:
            raise ArgumentTypeError(
                f"the options hold {error.args[0]}, which cannot name a column."
            ) from None


def _refuse_held_out(part: ViewTable, like: Node, like_table: object, option: str | None) -> None:
    if option is None:
        return
    view, other = part.view, like_table.view.node if isinstance(like_table, ViewTable) else like
    leaks = sample(like) in identity(view.node).sources or (
        not view.is_training and _share_rows(view.node, other)
    )
    if leaks:
        raise ConversionError(
            f"like= names a table that has the rows which this split holds out, and {option} would learn "
            "from them. Pass like= the training part, or its Coding."
        )


def _share_rows(first: Node, second: Node) -> bool:
    """Whether a stored row is in both, through any views, partitions and concats."""
    lengths = [(shape_of(node) or (0,))[0] for node in (first, second)]
    both = Node(CONCAT, {"shape": [sum(lengths)], "lengths": lengths}, members={"0": first, "1": second})
    rows, places = origins(both, np.arange(sum(lengths)), open_windows=True)
    return bool(np.isin(rows[places < lengths[0]], rows[places >= lengths[0]]).any())


def _as_asked(like: Coding, settings: Settings) -> Coding:
    """`like` with the options that are given beside it. Its steps cannot change."""
    for name, given in settings.steps.items():
        if given != like.steps.get(name):
            made = f"with {name}={like.steps[name]!r:.200}" if name in like.steps else f"without {name}="
            raise ArgumentValueError(
                f"like= was made {made}, so {name}={given!r:.200} cannot be given beside it. Leave it out, "
                "or make the coding with it."
            )
    coder = coder_of(like, refresh=True)
    missing = like.missing if settings.missing is None else settings.missing
    if isinstance(missing, dict) and like.missing is not None:
        earlier = _by_feature(coder)
        # What is said of a time holds for its parts, whatever was said of those before.
        parts = {each.name for each in coder.all_features if each.part and each.column in missing}
        missing = {name: policy for name, policy in earlier.items() if name not in parts} | missing
    asked: dict[str, Any] = {
        "missing": settings.remembered(missing, like.features),
        "unknown": settings.unknown or like.unknown,
        "dtype": settings.dtype and settings.dtype.name,
        "stack": like.stack if settings.stack == (like.stack is not False) else settings.stack,
    }
    if all(value == getattr(like, name) for name, value in asked.items()):
        return like
    if (key := repr(asked)) not in coder.memo:
        _check_override(coder, dataclasses.replace(coder, **asked))
        coder.memo[key] = dataclasses.replace(like, **asked)
    changed: Coding = coder.memo[key]
    return changed


def _by_feature(like: Coder) -> dict[Any, Any]:
    """Its `missing` as a dict, but not for a feature in which that is a code, which a dict would allow."""
    if isinstance(like.missing, dict):
        return like.missing
    coded = (each for each in like.all_features if each.name in like.categories)
    taken = {each.name for each in coded if codes.of_feature(like, each).is_taken(like.missing)}
    return {each.name: like.missing for each in like.all_features if each.name not in taken}


def _check_override(like: Coder, changed: Coder) -> None:
    not_filled = {*like.categories, *like.text, *like.pad, *like.uncoded}
    for feature in like.all_features:
        policy = changed.policy(feature)
        if policy in LEARNED and feature.name not in not_filled and policy != like.policy(feature):
            raise ArgumentValueError(
                f"like= has not learned the {policy} of {feature.name!r}. Make the coding with "
                f"missing={policy!r}."
            )
    if changed.on_unknown != "other" and any(isinstance(each, int) for each in like.rare.values()):
        raise ArgumentValueError(
            f"like= does not keep its rare values, so it cannot tell them from unknown ones. Make the coding "
            f"with unknown={changed.unknown!r}."
        )
    if like.onehot and changed.cardinalities != like.cardinalities:
        raise ArgumentValueError(
            "this missing= or unknown= would add or remove the one-hot features for other, which like= has "
            "fixed. Make the coding with the same options."
        )
