"""One side of a join, as a table that is stored."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from crossdock import Handle, ObjectID
from crossdock_tables._codings.learning.remote import remote_table
from crossdock_tables._frames.columns.arrays import Pieces, select
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._views.arguments import whole_table_for
from crossdock_tables._views.concat.origins import stored_keys
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.view import View
from crossdock_tables._views.viewing import Viewing

if TYPE_CHECKING:
    from crossdock import Store


class Side:
    def __init__(self, store: Store, given: Any, which: str) -> None:
        handle = store.handle(given) if isinstance(given, str) else given
        self.viewing = Viewing(store, handle)
        self.node = self.viewing.source
        assert self.node.handle is not None
        self.id: ObjectID = (handle if isinstance(handle, Handle) else self.node.handle).id
        # The left side gets columns of its own. The right is only linked.
        self.draft = (ViewDraft.same_as if which == "left" else ViewDraft.over)(self.node, self.viewing.about)
        self.view = View(self.draft.node(), self.viewing.resolvers)
        self.table: Table
        if which == "left" and (remote := remote_table(self.node, store)) is not None:
            self.table = _Fetched(remote, self.view.shape[0])
        else:
            remedy = "Join it under crossdock.for_dask()." if which == "left" else "Put it here in one piece."
            self.table = whole_table_for(self.view, f"the {which} side of a join", remedy)

    @property
    def origins(self) -> set[Any]:
        """What all views and versions of one table have in common."""
        about = self.viewing.about
        return {*stored_keys(self.view.source), *([("name", about["name"])] if "name" in about else [])}


class _Fetched(Table):
    """A table on several hosts, of which only the columns that are read travel."""

    def __init__(self, remote: Table, rows: int) -> None:
        self._remote, self.names, self.rows, self.nbytes = remote, remote.names, rows, 0

    def _array(self, position: int) -> Any:
        name = self.names[position]
        return Pieces(list(self._remote.each(functools.partial(_column, name), only=name)))


def _column(name: Any, block: Table) -> Any:
    return select(block.array(block.position(name)))
