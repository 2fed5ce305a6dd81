"""A view on its way into the store."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from crossdock import ConversionError, Handle, Node, shortlist
from crossdock.extend import Opener, inline
from crossdock_tables._frames.datasets import DATASET
from crossdock_tables._frames.typenames import JOIN, VIEW, VIEWS, WINDOWS
from crossdock_tables._views.rows import Rows, encode_rows, narrow, same, within
from crossdock_tables._views.view import HELD_OUT, MOST_LEVELS, TRAINING, Added, View, Window, shape_of

_INHERITED = ("of", "source", "name", "part", "fold", "made")


def link(member: Node | Handle) -> Node | Handle:
    return member if isinstance(member, Handle) else member.handle or member


def about_source(source: Node, name: str | None) -> dict[str, Any]:
    """The meta that a view of `source` starts with. It raises unless that can be viewed."""
    if source.typename in VIEWS:
        about = {key: source.meta[key] for key in _INHERITED if key in source.meta}
        if "concat" not in source.meta and "appended" not in source.meta:
            return about
        assert source.handle is not None  # it has many sources, so it stands for them itself
        own = {"source": source.handle.id} | ({} if name is None else {"name": name})
        return {key: about[key] for key in ("of", "part") if key in about} | own
    shape = shape_of(source)
    if not shape or (source.typename == "crossdock::SparseMatrix" and len(shape) != 2):
        remedy = "Read it to its end, and put or assemble its chunks." if "Stream" in source.typename else ""
        if source.typename in ("crossdock::Tuple", "crossdock::List", "crossdock::Dict"):
            remedy = "Make its arrays the columns of one table: view(pd.DataFrame({'y': y}), add={'x': X})."
        raise ConversionError(
            f"a {source.typename}{'' if shape is None else f' of shape {shape}'} has no rows to choose from. "
            f"A source is a table, a tensor, a sparse matrix or a dataset. {remedy}".rstrip()
        )
    if source.typename == DATASET and (others := source.members.keys() - {"fields"}):
        raise ConversionError(
            f"this dataset also holds what only {shortlist(others)} can choose rows of. Make the view of the "
            "table that it was made of, or of its arrays."
        )
    assert source.handle is not None
    return {"of": source.typename, "source": source.handle.id} | ({} if name is None else {"name": name})


@dataclass(frozen=True)
class ViewDraft:
    base: Node | Handle
    base_shape: tuple[int, ...]
    rows: Rows
    about: dict[str, Any]  # the meta that tells of its source, and of the split that it comes from
    window: Window | None = None
    columns: list[int | Added] | None = None
    stored_rows: dict[str, Node | Handle] | None = None  # the member of another view that has the same rows
    earlier: Node | Handle | None = None  # of a later part in time: a View of the base's rows before it
    has_unmatched: bool = False
    is_over_join: bool = False  # then it is one too, or a released reader would call it damaged

    @staticmethod
    def over(source: Node, about: dict[str, Any]) -> ViewDraft:
        """All of `source`, which is its base even if it is a view."""
        shape = shape_of(source)
        assert shape
        if source.typename in VIEWS and View(source).levels >= MOST_LEVELS:
            raise ConversionError(
                f"windows and splits can be nested {MOST_LEVELS} deep. Put this view, and use its copy."
            )
        return ViewDraft(link(source), shape, range(shape[0]), about, is_over_join=source.typename == JOIN)

    @staticmethod
    def same_as(source: Node, about: dict[str, Any], opener: Opener | None = None) -> ViewDraft:
        """All of `source`. If that is a view, this has the same base."""
        if source.typename not in VIEWS:
            return ViewDraft.over(source, about)
        view = View(source, opener=opener)
        columns = view.columns and [
            each._replace(values=link(each.values)) if isinstance(each, Added) else each
            for each in view.columns
        ]
        stored = {name: link(each) for name, each in view.node.members.items() if name in ("rows", "mask")}
        earlier = link(source.members["earlier"]) if "earlier" in source.members else None
        how = view.window, columns, stored, earlier, view.has_unmatched, view.base.typename == JOIN
        return ViewDraft(link(view.base), view.base_shape, view.rows, about, *how)

    def taking(self, rows: Rows) -> ViewDraft:
        if same(rows, range(len(self.rows))):
            return self
        known: list[tuple[ViewDraft, Rows]] = []  # columns that were added together go on sharing their rows

        def taken(draft: ViewDraft) -> ViewDraft:
            total = draft.base_shape[0]
            found = next(
                (new for old, new in known if old.base_shape[0] == total and same(old.rows, draft.rows)), None
            )
            if found is None:
                found = rows if same(draft.rows, range(len(draft.rows))) else within(draft.rows, rows)
                found = narrow(found, total) if isinstance(found, np.ndarray) else found
                known.append((draft, found))
            return dataclasses.replace(draft, rows=found, stored_rows=None)

        @functools.cache  # the columns of one linked table go on sharing their member
        def of_added(values: Node | Handle) -> Node:
            return taken(ViewDraft.same_as(opener.open(values), {}, opener)).node()

        opener = Opener()
        columns = self.columns and [
            each._replace(values=of_added(each.values)) if isinstance(each, Added) else each
            for each in self.columns
        ]
        return dataclasses.replace(taken(self), columns=columns)

    def as_part(self, rows: Rows, *, is_training: bool) -> ViewDraft:
        is_training &= self.about.get("part") != HELD_OUT
        about = self.about | {"part": TRAINING if is_training else HELD_OUT}
        return dataclasses.replace(self.taking(rows), about=about)

    def node(self) -> Node:
        total, *tail = self.base_shape
        typename, meta, members = VIEW, dict(self.about), {"base": self.base}
        if self.earlier is not None:
            members["earlier"] = self.earlier
        if self.has_unmatched:
            meta["unmatched"], total = True, total + 1
        linked = (each.column is not None for each in self.columns or () if isinstance(each, Added))
        if self.has_unmatched or self.is_over_join or any(linked):
            typename = JOIN
        if self.window is not None:
            meta["window"], total = list(self.window[:2]), self.window.count(total)
            if self.window.series:
                typename, meta["series"] = WINDOWS, self.window.series
            else:
                tail = [self.window.size, *tail]
        where, held = ({}, self.stored_rows) if self.stored_rows else encode_rows(self.rows, total)
        if self.columns is not None:
            meta["columns"], tail = _entries(self.columns, members), [len(self.columns)]
        return Node(typename, {"shape": [len(self.rows), *tail], **meta, **where}, members=members | held)


def _entries(columns: list[int | Added], members: dict[str, Node | Handle]) -> list[Any]:
    """Runs of the base's columns, and added ones, whose values go into `members`."""
    entries: list[Any] = []
    linked: dict[Node | Handle, str] = {}
    for at, each in enumerate(columns):
        if isinstance(each, Added):
            member = f"column{at}" if each.column is None else linked.setdefault(each.values, f"column{at}")
            members[member] = each.values
            entries.append({"name": inline.encode(each.name), "member": member})
            entries[-1] |= {} if each.column is None else {"column": each.column}
        elif at and columns[at - 1] == each - 1:
            entries[-1][1] += 1
        else:
            entries.append([each, each + 1])
    return entries
