"""What the Node of a view says: which rows and columns of which object, and which of them are here."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from crossdock import (
    ArgumentTypeError,
    ConversionError,
    Handle,
    Node,
    Partitions,
    ResolverContext,
    default_resolver_context,
    shortlist,
)
from crossdock.extend import Opener, checked, count, inline, kind_of, once, require
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.datasets import DATASET
from crossdock_tables._frames.partitions.pieces import CONCAT
from crossdock_tables._frames.typenames import COLUMNS, FLATTENED, GLOBALS, TABLES, TENSOR, VIEW, VIEWS
from crossdock_tables._views.rows import Rows, decode_rows, narrow, positions, within

MOST_LEVELS = 32  # of views whose base is a view
_SOURCES = {
    *TABLES,
    *COLUMNS,
    *GLOBALS,
    CONCAT,
    *VIEWS,
    FLATTENED,
    DATASET,
    TENSOR,
    "crossdock::MaskedTensor",
    "crossdock::SparseMatrix",
}
TRAINING, HELD_OUT = "training", "held out"


def shape_of(node: Node) -> tuple[int, ...] | None:
    """None for a typename that has no rows."""
    return checked(kind_of(node).shape)(node) if node.typename in _SOURCES else None


def title(view: Node) -> str:
    kind = {TRAINING: "a training part", HELD_OUT: "a held-out part"}.get(view.meta.get("part", ""), "a view")
    return f"{kind} of {view.meta['name']!r}" if "name" in view.meta else f"{kind} with no name"


class Added(NamedTuple):
    """A column that is not in the base: a Series or a ChunkedArray, or a view of one."""

    name: Any
    values: Node | Handle
    column: int | None = None
    """With one, `values` is a view of a table or tensor of either library, and this is a position in it."""


class Window(NamedTuple):
    size: int
    step: int
    series: dict[str, Any] | None = None  # for a table

    def count(self, rows: int) -> int:
        return max((rows - self.size) // self.step + 1, 0)


class Here(NamedTuple):
    """The rows of a view that this store can read."""

    rows: Rows
    """They are counted among those of the base that are here. A window is known by its first row."""
    kept: Array | None
    """Which of the view's rows they are, or None if they are all."""


class View:
    typename = VIEW  # by which `checked` calls a malformed one
    node: Node
    resolvers: ResolverContext
    """With which its source and its added columns are read."""
    base: Node
    """What `rows` are counted in: the first source, or another view."""
    source: Node
    """The first source."""
    shape: tuple[int, ...]
    window: Window | None
    """With one, `rows` count the windows of the base."""
    columns: list[int | Added] | None
    """For each column, its position in the base. None stands for all, as they are."""
    is_part: bool
    """Whether it is a part of a split, or a view of one. Its categories are then those of `base`."""
    is_training: bool
    """Whether means and counts may be learned from it."""
    inner: View | None
    """The base, if that is a view."""
    has_unmatched: bool
    """Whether the row after the base's last may be among `rows`. It is all nulls, for a row of a join."""

    @checked
    def __init__(
        self,
        node: Node,
        resolvers: ResolverContext = default_resolver_context,
        level: int = 1,
        opener: Opener | None = None,
    ) -> None:
        require(node.typename in VIEWS and level <= MOST_LEVELS, "it is a view of too many views")
        self.node, self.resolvers, meta = node, resolvers, node.meta
        self._opener = opener or Opener()
        self.base = self._opener.open(node.members["base"])
        is_nested = self.base.typename in VIEWS
        self.inner = View(self.base, resolvers, level + 1, self._opener) if is_nested else None
        self.source = self.base if self.inner is None else self.inner.source
        self.shape = tuple(map(count, meta["shape"]))
        size, step = map(count, meta.get("window", (1, 1)))
        require(self.shape and size and step, "it has no rows")
        self.window = Window(size, step, meta.get("series")) if "window" in meta else None
        self.is_part, self.is_training = "part" in meta, meta.get("part", TRAINING) == TRAINING
        self.has_unmatched = meta.get("unmatched", False)
        self._values: dict[int, Node | View] = {}
        self.columns = self._read_columns(meta["columns"]) if "columns" in meta else None

    def _read_columns(self, entries: list[Any]) -> list[int | Added]:
        columns: list[int | Added] = []
        width = self.base_shape[1]
        for entry in entries:
            if isinstance(entry, dict):
                at = count(entry["column"]) if "column" in entry else None
                columns.append(Added(inline.decode(entry["name"]), self.node.members[entry["member"]], at))
            else:
                require(0 <= entry[0] < entry[1] <= width, "a column lies outside its source")
                columns += range(*entry)
        require(len(columns) == self.shape[1], "its columns do not fit its shape")
        return columns

    @once
    def base_shape(self) -> tuple[int, ...]:
        return shape_of(self.base) or ()

    @once
    @checked
    def rows(self) -> Rows:
        total = self.base_shape[0] + self.has_unmatched
        return decode_rows(self.node, total if self.window is None else self.window.count(total))

    @checked
    def values_of(self, added: Added) -> Node | View:
        """One and the same for all the columns of a linked table."""
        if id(added.values) not in self._values:
            node = self._opener.open(added.values)
            is_view = node.typename in VIEWS
            self._values[id(added.values)] = (
                View(node, self.resolvers, opener=self._opener) if is_view else node
            )
        values = self._values[id(added.values)]
        if added.column is not None:
            require(isinstance(values, View) and values.shape[0] == self.shape[0], "a link has other rows")
            assert isinstance(values, View)
            require(added.column < (*values.shape, 1)[1], "a column lies outside its source")
        return values

    def verify(self) -> None:
        _ = self.rows
        for added in (self.added or {}).values():
            self.values_of(added)

    @once
    def added(self) -> dict[int, Added] | None:
        """By position, or None if all its columns are in the base."""
        return {at: each for at, each in enumerate(self.columns or ()) if isinstance(each, Added)} or None

    @property
    def copy_typename(self) -> str:
        """That of the first source, with its partitions joined."""
        if self.source.typename not in (*GLOBALS, CONCAT):
            return TENSOR if self.source.typename == FLATTENED else self.source.typename
        kind: str = self.source.meta["of"]
        return "crossdock::Table" if kind == "crossdock::RecordBatch" else kind

    @property
    def is_pandas(self) -> bool:
        return self.copy_typename in ("crossdock::DataFrame", "crossdock::Series")

    @property
    def is_arrow(self) -> bool:
        return self.copy_typename in TABLES + COLUMNS and not self.is_pandas

    @property
    def levels(self) -> int:
        return 1 if self.inner is None else 1 + self.inner.levels

    @once
    def layout(self) -> Partitions | None:
        return Partitions(self.source) if self.source.typename in GLOBALS else None

    @property
    def is_spread(self) -> bool:
        """Whether other hosts have partitions of the first source."""
        return self.layout is not None and len(self.layout.local) < len(self.layout.ids)

    @once
    def here(self) -> Here:
        step = 1 if self.window is None else self.window.step
        starts = self.rows if step == 1 else within(range(0, 0, step), self.rows)
        if not self.is_spread:
            return Here(starts, None)
        first = self._renumbered(positions(starts))
        found = first >= 0
        if self.window is not None:
            found &= (
                self._renumbered(positions(starts) + self.window.size - 1) - first == self.window.size - 1
            )
        rows = narrow(first[found], int(first.max(initial=0)))
        return Here(rows, None if found.all() else np.flatnonzero(found))

    def kept_of(self, values: Node | View) -> Array | None:
        """Which rows of these added columns go with the rows that are here, or None if all do."""
        if not (isinstance(values, View) and values.is_spread):
            return self.here.kept
        if not np.array_equal(values.here.kept, self.here.kept):  # type: ignore[arg-type]
            raise ConversionError(
                "the partitions of its source and of its added columns lie on different hosts. Get it under "
                "crossdock.for_dask()."
            )
        return None

    def _renumbered(self, rows: Array) -> Array:
        """Rows of the base as counted among those that are here, and -1 for the others."""
        if self.inner is not None:
            if (kept := self.inner.here.kept) is None:
                return rows
            at = kept.searchsorted(rows)
            return np.where(np.append(kept, -1)[at] == rows, at, -1)
        assert self.layout is not None
        offsets, absent = np.array(self.layout.offsets[0]), np.zeros(self.layout.grid[0], bool)
        absent[np.unravel_index(np.array(self.layout.missing), self.layout.grid)[0]] = True
        at = offsets.searchsorted(rows, "right") - 1
        return np.where(absent[at], -1, rows - np.cumsum(np.diff(offsets) * absent)[at])

    def check_here(self, local: object) -> None:
        """Raise unless its rows are all in this store or, with `local`, a partition is."""
        if not isinstance(local, bool):
            raise ArgumentTypeError(f"local= takes True or False, not {local!r}.")
        layout = self.layout
        if layout is None or not self.is_spread or (layout.local and (local or self.here.kept is None)):
            return
        hosts = dict.fromkeys(layout.hosts[index] for index in layout.missing)
        part = "Pass local=True for the rest alone, or get" if layout.local else "Get"
        raise ConversionError(
            f"{self.shape[0] - len(self.here.rows):,} of its {self.shape[0]:,} rows are in partitions that "
            f"are not in this store, but on {shortlist(hosts, 10)}. {part} it under crossdock.for_dask()."
        )
