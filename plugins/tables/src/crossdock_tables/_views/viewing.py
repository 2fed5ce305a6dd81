"""Storing views: under a name, or for as long as their Handles live."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from crossdock import (
    ArgumentTypeError,
    ArgumentValueError,
    Handle,
    Node,
    ObjectNotFound,
    builder_context,
    default_resolver_context,
)
from crossdock.extend import check_name, current_builders, offered, progress
from crossdock_tables._frames.history import noted
from crossdock_tables._views.adding import with_added
from crossdock_tables._views.choosing import with_rows
from crossdock_tables._views.drafts import ViewDraft, about_source, link
from crossdock_tables._views.flattening import flattened
from crossdock_tables._views.named import with_columns
from crossdock_tables._views.splitting import Splitter
from crossdock_tables._views.windows import with_windows

if TYPE_CHECKING:
    from crossdock import Store


class _AsItIs(NamedTuple):
    """The Node of a view would be stored as its copy."""

    node: Node


class Viewing:
    """One call of `view`, `split` or `folds`. It holds the source until it has linked it."""

    def __init__(self, store: Store, source: Any) -> None:
        self._store, self.resolvers = store, default_resolver_context.bound(store, store.allow_pickle)
        source = link(source) if isinstance(source, Node) else source
        handle = store.handle(source) if isinstance(source, str | Handle) else store.stage(source)
        if handle.store_path != store.path:
            raise ArgumentValueError(
                f"{handle!r} is not in the store {store.path!r}, and a view lies beside its source. Call the "
                "method of the Store that has it."
            )
        self.source = offered(node := handle.open())
        if self.source.handle is None:
            self.source = store.stage(self.source).open()
        self.about = about_source(self.source, handle.name if handle.key == handle.id else None)
        if self.source is not node:
            self.about["source"] = handle.id

    def view(
        self, rows: Any, add: Any, columns: Any, flatten: Any, windows: Mapping[str, Any], name: str | None
    ) -> Handle:
        builders = current_builders().bound(self._store, self._store.allow_pickle)
        added = list(add) if isinstance(add, Mapping | pd.DataFrame) else None
        about = noted(self.about, "view", rows=rows, add=added, columns=columns, flatten=flatten, **windows)
        with progress.shown("making a view"):
            draft = with_rows(ViewDraft.same_as(self.source, about), rows, self.resolvers)
            draft = with_added(draft, add, self.resolvers, builders)
            chosen = with_columns(draft, columns, self.resolvers)
            if flatten is not None:
                draft = chosen = flattened(chosen, flatten, self.resolvers)
            return self.stored(with_windows(draft, chosen.columns, windows, self.resolvers).node(), name)

    def split(
        self, shares: Any, at: Any, by: Mapping[str, Any], gap: Any, seed: Any, named: list[Any] | None
    ) -> list[Handle]:
        about = noted(
            self.about,
            "split",
            shares=shares,
            **by,
            at=at,
            gap=gap,
            seed=None if by["time"] is not None else seed,
        )
        with progress.shown("splitting"):
            nodes = Splitter(self.source, about, by, gap, seed, self.resolvers).split(shares, at)
        if named is not None and len(named) != len(nodes):
            raise ArgumentValueError(f"names= has {len(named)} names for {len(nodes)} parts.")
        # All rows are stored before any name moves, so a full store leaves no new part beside an old one.
        parts = [self.stored(node, None) for node in nodes]
        for index, name in enumerate(named or ()):
            if name is not None:
                part = parts[index].open()
                members = {key: link(member) for key, member in part.members.items()}
                parts[index] = self.stored(Node(part.typename, part.meta, members=members), name)
        return parts

    def folds(self, k: Any, by: Mapping[str, Any], gap: Any, seed: Any) -> list[tuple[Handle, Handle]]:
        about = noted(self.about, "folds", k=k, **by, gap=gap, seed=None if by["time"] is not None else seed)
        with progress.shown("splitting"):
            pairs = Splitter(self.source, about | {"fold": True}, by, gap, seed, self.resolvers).folds(k)
            return [(self.stored(train, None), self.stored(valid, None)) for train, valid in pairs]

    def stored(self, node: Node, name: str | None) -> Handle:
        if name is None:
            with builder_context({_AsItIs: lambda wrapped, _: wrapped.node}):
                return self._store.stage(_AsItIs(node))
        published = self._store.publish(node, name=name)
        try:
            return self._store.handle(published)
        except ObjectNotFound:  # another process has taken the name already
            return self.stored(node, None)


def listed_names(given: Any) -> list[Any] | None:
    if given is None:
        return None
    if isinstance(given, str | Mapping | Set) or not isinstance(given, Iterable):
        raise ArgumentTypeError(f"names= takes a list with a name for each part, not {given!r:.80}.")
    listed = []
    for name in given:  # one by one, since a range may stand for more than a list can hold
        check_name(name)
        listed.append(name)
    texts = [name for name in listed if isinstance(name, str)]
    if len(set(texts)) < len(texts):
        raise ArgumentValueError(f"names={listed!r:.200} has a name twice. Each part needs its own.")
    return listed
