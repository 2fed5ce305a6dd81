"""The parts of a split, which take their rows from one matrix of the split's source."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from crossdock._errors import ConversionError
from crossdock._kernel.active import default_resolver_context
from crossdock._node import Node
from crossdock._tabular import profiles
from crossdock._tabular.coding import Coding
from crossdock._tabular.matrix.prepare import prepare
from crossdock._tabular.options import Request
from crossdock._tabular.profiles import Feature
from crossdock._tabular.selection import labels_of, listed
from crossdock._types.views.table import ViewTable

if TYPE_CHECKING:  # the store's modules need POSIX
    from crossdock._store.handles import StoredHandle

Key = Callable[[Request, Coding | Node | None], str]


def prepare_part(
    table: ViewTable, asked: Request, like: Coding | Node | None, learn: Callable[[], Coding], key: Key
) -> Node:
    """What `prepare` makes of the base, with `meta["of_base"]`, or else of the part alone.

    The part's own derived object then only notes which it is, and the Coding that was learned.
    """
    own, base, request = (
        table.view.node.handle,
        cast("StoredHandle", table.view.base.handle),
        asked.for_coded(),
    )
    assert own is not None
    found: list[Node] = []

    def of_base(coding: Coding) -> Node:
        def build() -> Node:
            node = prepare(table.base, asked, coding)
            node.meta["of_base"] = True
            return node

        # Each fold learns another Coding, so its matrix takes the place of the one before.
        return base._derived_in(key(request, None), f"parts {key(request, coding)}", build)

    def build() -> Node:
        coding = learn()
        with contextlib.suppress(ConversionError):  # which a row outside the part may have caused
            if _has_dtypes_of_base(table, asked, coding):
                found.append(of_base(coding))
                members = {} if coding is like else {"coding": coding._worked_out.node}
                return Node("crossdock::Prepared", {"in_base": True}, members=members)
        return prepare(table, asked, coding)

    note = own.derived(key(asked, like), build)
    if not note.meta.get("in_base"):
        return note
    return (
        found[0]
        if found
        else of_base(like if isinstance(like, Coding) else default_resolver_context(note.members["coding"]))
    )


def _has_dtypes_of_base(table: ViewTable, asked: Request, coding: Coding) -> bool:
    """Outside a matrix, a dtype follows the values: a null in another part could make floats of integers."""
    names = [*labels_of(table, asked)[0], *listed(asked.keep, table)]
    features = [Feature(name, name) for name in names]
    if not asked.stack and not coding.inputs:
        if "categorical" in coding.steps:  # whose NaNs no profile tells of
            return False
        features += [
            each for each in coding._features if each.name not in (*coding.text, *coding.uncoded, *coding.pad)
        ]
    return all(profiles.profile(table, each) == profiles.profile(table.base, each) for each in features)
