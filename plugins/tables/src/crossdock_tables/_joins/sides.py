"""One side of a join, as a table that is stored."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from crossdock import Handle, ObjectID
from crossdock_tables._views.arguments import whole_table_for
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
        remedy = "Merge them under crossdock.for_dask(), and put the result."
        self.table = whole_table_for(self.view, f"the {which} side of a join", remedy)

    @property
    def origins(self) -> set[Any]:
        """What all views and versions of one table have in common."""
        source, layout, about = self.view.source, self.view.layout, self.viewing.about
        names = [("name", about["name"])] if "name" in about else []
        return {source.handle and source.handle.key, *(layout.ids if layout else ()), *names} - {None}
