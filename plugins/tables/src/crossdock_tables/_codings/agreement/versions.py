"""A Follower feeds one model, so each version that learns its own Coding must agree with those before it."""

from __future__ import annotations

from collections.abc import Callable

from crossdock import ConversionError, Node
from crossdock.extend import followed
from crossdock_tables._codings.agreement.differences import adds_values, covers, difference
from crossdock_tables._codings.agreement.precedents import Precedent, Precedents
from crossdock_tables._codings.coding import Coding, coder_of
from crossdock_tables._codings.options import Settings


def check_followed(node: Node, settings: Settings, coding: Callable[[], Coding]) -> None:
    if (kept := followed()) is None:
        return
    key = __name__, node.handle.key.removeprefix(node.handle.id) if node.handle else ""  # its place in a dict
    earlier: list[Precedent] = kept.get(key, [])
    coder = coder_of(coding())
    if earlier and earlier[0].json == coder.json:
        return
    own = Precedents(node, settings, coder).own
    for other in earlier:
        if found := difference(own, other):
            raise ConversionError(
                f"this version would get other numbers than an earlier one that was followed: {found}. To "
                "keep them, follow it with like= a Coding that has all values, or one with unknown=."
            )
    # A value that has left the table may still mean something to the model.
    kept[key] = [own, *(other for other in earlier if covers(own, other) and adds_values(other, own))]
