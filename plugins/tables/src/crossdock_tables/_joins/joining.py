"""The verb `join`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np

from crossdock import ArgumentValueError, Handle, Store
from crossdock.extend import check_name, progress
from crossdock_tables._frames.history import noted
from crossdock_tables._joins import requests, serving
from crossdock_tables._joins.matching import matched
from crossdock_tables._joins.sides import Side
from crossdock_tables._joins.terms import Terms, on_both_sides
from crossdock_tables._joins.zones import note_other_zones
from crossdock_tables._views.adding import appended, linked_columns
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.view import View


@overload
def join(
    store: Store,
    left: Mapping[Any, Any] | list[Any],
    right: Any,
    *,
    on: Any = None,
    asof: Any = None,
    gap: Any = None,
    within: Any = None,
    columns: Sequence[Any] | None = None,
    prefix: str = "",
    how: Literal["left", "inner"] = "left",
) -> Any: ...


@overload
def join(
    store: Store,
    left: Any,
    right: Any,
    *,
    on: Any = None,
    asof: Any = None,
    gap: Any = None,
    within: Any = None,
    columns: Sequence[Any] | None = None,
    prefix: str = "",
    how: Literal["left", "inner"] = "left",
    name: str | None = None,
) -> Handle: ...


def join(
    store: Store,
    left: Any,
    right: Any,
    *,
    on: Any = None,
    asof: Any = None,
    gap: Any = None,
    within: Any = None,
    columns: Sequence[Any] | None = None,
    prefix: str = "",
    how: Literal["left", "inner"] = "left",
    name: str | None = None,
) -> Any:
    """A view that gives each row of `left` the `columns` of one row of `right`, and stores only its number.

    `on` has the keys: a column, a list, or a dict from left to right names. With `asof`, a column of times
    or such a dict, the row is the latest at or before the left row's time: more than `gap` and at most
    `within` earlier. A row without a match gets nulls, or is left out if `how` is "inner". `prefix` goes
    before the name of each added column. The view lives while its Handle does or, with a `name`, until
    deleted. Given a dict or a list of dicts as `left`, it returns one and stores nothing.

    >>> _ = cd.put(pd.DataFrame({"tailnum": ["N1", "N2"], "seats": [55, 182]}), name="planes")
    >>> flights = pd.DataFrame({"tailnum": ["N2", "N1", "N2"]})
    >>> cd.get(cd.join(flights, "planes", on="tailnum"))["seats"].tolist()
    [182, 55, 182]
    >>> cd.join({"tailnum": "N1"}, "planes", on="tailnum")
    {'tailnum': 'N1', 'seats': 55}
    """
    terms = Terms.of(on, asof, gap, within, columns, prefix, how)
    if requests.is_request(left):
        requests.refuse(name=name)
        return serving.joined(store, left, right, terms)
    check_name(name)
    with progress.shown("joining"):
        ours, theirs = Side(store, left, "left"), Side(store, right, "right")
        if terms.asof and gap is None and (left is right or ours.origins & theirs.origins):
            raise ArgumentValueError(
                "a table that is joined with itself needs gap=, or each row would get its own values. Pass "
                "gap=0 for the latest earlier row, or the time that it takes for a row to be known."
            )
        draft = _joined(ours, theirs, terms)
        note_other_zones(ours, theirs, terms)
        told = {"on": on, "asof": asof, "gap": gap, "within": within, "how": how if terms.is_inner else None}
        about = noted(draft.about, "join", right=right if isinstance(right, str | Handle) else None, **told)
        return ours.viewing.stored(dataclasses.replace(draft, about=about).node(), name)


def _joined(left: Side, right: Side, terms: Terms) -> ViewDraft:
    added = terms.added(right.table)
    rows, draft = matched(left.table, right.table, terms), left.draft
    is_found = rows < right.table.rows
    has_unmatched = not is_found.all()
    if has_unmatched and terms.is_inner:
        rows, draft, has_unmatched = rows[is_found], draft.taking(np.flatnonzero(is_found)), False
    member = dataclasses.replace(right.draft, rows=rows, about={}, has_unmatched=has_unmatched).node()
    columns = linked_columns(left.view, View(member, left.view.resolvers), added)
    return appended(draft, left.view, left.table, columns, on_both_sides)
