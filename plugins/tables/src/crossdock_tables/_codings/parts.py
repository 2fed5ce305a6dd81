"""The parts of a split, which take their rows from one matrix of the split's source."""

from __future__ import annotations

import contextlib

from crossdock import ConversionError, Node, default_resolver_context
from crossdock_tables._codings import profiles
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.coding import Coding, coder_of
from crossdock_tables._codings.matrix.prepare import PREPARED, prepare
from crossdock_tables._codings.options import Settings
from crossdock_tables._codings.profiles import Feature
from crossdock_tables._codings.recipe import Recipe
from crossdock_tables._codings.selection import labels_of, listed
from crossdock_tables._views.sources import ViewTable


def prepare_part(table: ViewTable, recipe: Recipe, *, is_whole: bool = False) -> Node:
    """What `prepare` makes of the base, with `meta["of_base"]`, or else of the part alone.

    The part's own derived object then only notes which it is, and the Coding that was learned. A part
    `is_whole` if it is not got in batches.
    """
    shared: Node | None = None

    def build() -> Node:
        nonlocal shared
        coder = coder_of(coding := recipe.coding_of(table))
        is_own = is_whole and _is_copied_twice(table, recipe.settings, coder)
        with contextlib.suppress(ConversionError):  # which a row outside the part may have caused
            if not is_own and _has_dtypes_of_base(table, recipe.settings, coder):
                shared = _prepare_base(table, recipe.settings, coding)
                members = {} if coding is recipe.like else {"coding": coder.node}
                return Node(PREPARED, {"in_base": True}, members=members)
        return prepare(table, recipe.settings, coder)

    assert table.view.node.handle is not None
    own = table.view.node.handle.derived(recipe.key, build)
    if not own.meta.get("in_base"):
        return own
    return shared or _prepare_base(
        table, recipe.settings, recipe.like or default_resolver_context(own.members["coding"])
    )


def _is_copied_twice(table: ViewTable, settings: Settings, coder: Coder) -> bool:
    """Into the base's matrix, and then out of it. Only folds read each row so often that this pays."""
    is_built = settings.stack and coder.data is None
    return is_built and "fold" not in table.view.node.meta and not isinstance(table.view.rows, range)


def _prepare_base(table: ViewTable, settings: Settings, coding: Coding) -> Node:
    def build() -> Node:
        node = prepare(table.base, settings, coder_of(coding))
        node.meta["of_base"] = True
        return node

    # Each fold learns another Coding, so its matrix takes the place of the one before.
    family, key = Recipe(settings.for_coded()).key, Recipe(settings.for_coded(), coding).key
    assert table.view.base.handle is not None
    return table.view.base.handle.derived(f"parts {key}", build, family=family)


def _has_dtypes_of_base(table: ViewTable, settings: Settings, coder: Coder) -> bool:
    """Outside a matrix, a dtype follows the values: a null in another part could make floats of integers."""
    names = [*labels_of(table, settings)[0], *listed(settings.keep, table)]
    features = [Feature(name, name) for name in names]
    if not settings.stack and not coder.inputs:
        if "categorical" in coder.steps:  # whose NaNs no profile tells of
            return False
        coded = (each for each in coder.all_features if not (each.is_text or each.is_uncoded))
        features += [each for each in coded if each.name not in coder.pad]
    return all(profiles.profile(table, each) == profiles.profile(table.base, each) for each in features)
