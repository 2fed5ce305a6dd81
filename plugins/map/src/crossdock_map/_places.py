"""Which rows of a source lie in which partition, and the views of it on hosts that do not have them."""

from __future__ import annotations

import contextlib
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import crossdock as cd

_WHOLES = ("crossdock::GlobalDataFrame", "crossdock::GlobalTensor")
_VIEW = "crossdock::View"


def whole_of(node: cd.Node) -> cd.Node:
    return whole_of(node.members["base"].open()) if "base" in node.members else node


def is_spread(node: cd.Node) -> bool:
    return (whole := whole_of(node)).typename in _WHOLES and bool(cd.Partitions(whole).missing)


def runs_of(node: cd.Node) -> list[tuple[int, range]] | None:
    """Each run of rows that one partition has. None if a row needs several, or the rows are shuffled."""
    layout, owners = cd.Partitions(whole_of(node)), _owners(node)
    if owners is None or math.prod(layout.grid[1:]) > 1:
        return None
    if not len(owners):
        return [(0, range(0))]
    edges = np.flatnonzero(owners[1:] != owners[:-1]) + 1
    if len(edges) > 2 * len(layout.ids):
        return None
    return [(int(owners[a]), range(a, b)) for a, b in itertools.pairwise([0, *edges.tolist(), len(owners)])]


def _owners(node: cd.Node) -> Any:
    """The partition of each row: the same view, but of the partitions' numbers."""
    if node.typename in _WHOLES:
        lengths = np.diff(cd.Partitions(node).offsets[0])
        return np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths))).repeat(lengths)
    if "window" in node.meta or (base := _owners(node.members["base"].open())) is None:
        return None
    meta = {"shape": node.meta["shape"][:1]} | {key: node.meta[key] for key in {"range"} & node.meta.keys()}
    members = node.members | {"base": cd.default_builder_context(base)}
    return cd.default_resolver_context(cd.Node(_VIEW, meta, members=members))


class Sent(NamedTuple):
    """A view of the client's on its way to another host, with all that it links but the partitions."""

    id: str | None
    typename: str
    meta: dict[str, Any]
    buffers: dict[str, bytes]
    members: dict[str, Sent]

    @staticmethod
    def of(node: cd.Node) -> Sent:
        stays = node.typename in _WHOLES and is_spread(node)
        members = {name: each for name, each in node.members.items() if not (stays and name.isdigit())}
        members.pop("map", None)
        return Sent(
            node.handle.id if node.handle is not None and node.handle.key == node.handle.id else None,
            node.typename,
            node.meta,
            {name: bytes(buffer) for name, buffer in node.buffers.items()},
            {name: Sent.of(each.open()) for name, each in members.items()},
        )

    def arrived(self, store: cd.Store) -> cd.Node | cd.Handle:
        """What the store has already is linked."""
        if self.id is not None:
            with contextlib.suppress(cd.ObjectNotFound):
                return store.handle(self.id)
        members = {name: each.arrived(store) for name, each in self.members.items()}
        return cd.Node(self.typename, self.meta, self.buffers, members)


def with_columns(store: cd.Store, source: cd.Handle, table: cd.Handle, empty: Any, schema: Any) -> cd.Node:
    """`view(source, add=table)`, which needs a partition to read the names from. So `empty` stands in."""
    like = store.view(empty, add=store.stage(schema.empty_table())).open()
    about = store.view(source).open().meta
    meta = {key: about[key] for key in about.keys() & {"of", "source", "name", "part", "fold", "made"}}
    meta |= {"shape": [len(table), like.meta["shape"][1]], "range": [0, 1], "columns": like.meta["columns"]}
    # Where the table has this mark, `source` is a copy of the repeats, in which no split would see them.
    base = _all_of(source, repeats=True) if table.open().meta.get("repeats") else source
    return cd.Node(like.typename, meta, members=dict.fromkeys(like.members, _all_of(table)) | {"base": base})


def _all_of(base: cd.Handle, **meta: Any) -> cd.Node:
    return cd.Node(_VIEW, {"shape": list(base.shape), "range": [0, 1], **meta}, members={"base": base})


def without_rows(store: cd.Store, source: cd.Handle) -> Any:
    """Only the names of its columns matter. Pickle would take all of a sliced Arrow column's bytes."""
    none = store.get(store.view(source, rows=slice(0, 0)), framework="default")
    if hasattr(none, "iloc"):
        return type(none)(columns=none.columns, dtype=bool)
    return pa.table([pa.nulls(0)] * none.num_columns, none.column_names)
