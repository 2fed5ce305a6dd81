"""The Codings that were learned earlier, each kept as a note in the store."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from crossdock import Node
from crossdock.extend import Notes, inline, once
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.coding import coding_from_json
from crossdock_tables._codings.identity import Identity, identity
from crossdock_tables._codings.options import Settings

_TOPIC = "crossdock.tabular notes 1"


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
        )
        vars(self.own)["coder"] = coder
        features = sorted(repr((each.name, coder.shapes.get(each.name, ()))) for each in coder.all_features)
        self._notes = Notes(node.handle, ascii([_TOPIC, *features]))

    def __iter__(self) -> Iterator[Precedent]:
        for text in self._notes:
            head, json = text.split(b"\n", 1)
            table, labels, steps, asked = inline.load_json(head)
            yield Precedent(Identity(*table), labels, steps, asked, json)

    def keep_own(self) -> None:
        own = self.own
        head = inline.dump_json([own.table, own.labels, own.steps, own.asked])
        self._notes.add(head + b"\n" + own.json, own.table.owner)
