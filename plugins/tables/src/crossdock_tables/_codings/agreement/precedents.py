"""The Codings that were learned earlier, each kept as a note in the store."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crossdock import Node
from crossdock.extend import Notes, inline, once
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.coding import coding_from_json
from crossdock_tables._codings.identity import Identity, identity
from crossdock_tables._codings.options import Settings
from crossdock_tables._views.rows import Rows, positions, within
from crossdock_tables._views.view import TRAINING, View

_TOPIC = "crossdock.tabular notes 2"
_MOST_ROWS = 256  # one of which is in nearly any part of another split


@dataclass
class Precedent:
    table: Identity
    labels: list[str]
    """The `repr` of each."""
    steps: list[str]
    """The options that were given, of those that change what a value becomes."""
    asked: str | None
    """A digest of all options, if a get of the table itself learned it."""
    json: bytes
    rows: list[int]
    """Of a training part: some of its rows, as counted in its first source."""

    @once
    def coder(self) -> Coder:
        return Coder.of(coding_from_json(self.json))


class Precedents:
    """The notes on all tables that have the features of `coder`, in the store of `node`."""

    def __init__(self, node: Node, settings: Settings, coder: Coder, *, is_got: bool = False) -> None:
        labels = settings.label if isinstance(settings.label, list | tuple) else [settings.label]
        steps = sorted([*settings.steps, *["missing"] * (settings.missing is not None)])
        self.own = Precedent(
            identity(node),
            [repr(label) for label in labels if label is not None],
            steps,
            hashlib.sha256(ascii(settings.key()).encode()).hexdigest()[:16] if is_got else None,
            coder.json,
            [],
        )
        self._node = node
        vars(self.own)["coder"] = coder
        features = sorted(repr((each.name, coder.shapes.get(each.name, ()))) for each in coder.all_features)
        self._notes = Notes(node.handle, ascii([_TOPIC, *features]))

    def __iter__(self) -> Iterator[Precedent]:
        for text in self._notes:
            head, json = text.split(b"\n", 1)
            table, labels, steps, asked, rows = inline.load_json(head)
            yield Precedent(Identity(*table), labels, steps, asked, json, rows)

    def keep_own(self) -> None:
        own, rows = self.own, self._rows if self.own.table.part == TRAINING else range(0)
        some = np.random.default_rng(0).choice(len(rows), min(len(rows), _MOST_ROWS), replace=False)
        noted = positions(within(rows, some)).tolist()
        head = inline.dump_json([own.table, own.labels, own.steps, own.asked, noted])
        self._notes.add(head + b"\n" + own.json, own.table.owner)

    def shares_rows(self, other: Precedent) -> bool:
        """Whether this part has one of the rows that the note of a training part names."""
        if not other.rows or other.table.sources[-1:] != self.own.table.sources[-1:]:
            return False
        if isinstance(rows := self._rows, range):
            return any(row in rows for row in other.rows)
        return bool(np.isin(rows, other.rows).any())

    @once
    def _rows(self) -> Rows:
        """Windows count none, since those of a later part may take their inputs from training."""
        view = View(self._node)
        rows = view.rows
        while view.window is None and view.inner is not None:
            view = view.inner
            rows = within(view.rows, rows)
        return rows if view.window is None else range(0)
