"""A request's time without an offset is read in the zone of `right`, unless a table had it in another."""

from __future__ import annotations

from typing import Any

from crossdock import ConversionError, Handle
from crossdock.extend import Notes
from crossdock_tables._codings.identity import identity
from crossdock_tables._frames.columns.arrays import select
from crossdock_tables._joins.keys import Key, read_key
from crossdock_tables._joins.sides import Side
from crossdock_tables._joins.terms import Terms

_UTC = ("UTC", "Etc/UTC", "+00:00")


def _notes(right: Handle | None, name: Any, zone: str | None) -> Notes:
    return Notes(right, ascii(["crossdock.join zones 1", name, zone]))


def note_other_zones(left: Side, right: Side, terms: Terms) -> None:
    """After a join of two tables. The note lasts while either is listed, since both get new versions."""
    for pair in (*terms.on, *filter(None, [terms.asof])):
        theirs = _zone(right, pair[1], pair is terms.asof)
        if theirs and (ours := _zone(left, pair[0], pair is terms.asof)) and ours != theirs:
            for side in (left, right):
                _notes(right.node.handle, pair[0], theirs).add(ours.encode(), identity(side.node).owner)


def _zone(side: Side, name: Any, is_time: bool) -> str | None:
    first = select(side.table.array(side.table.position(name)), slice(0, 1))
    return read_key(first, name, is_time=is_time).zone


def check_is_known(key: Key, right: Handle) -> None:
    if key.zone in _UTC:
        reason = "the right side has its times in UTC, which does not tell the local clock"
    elif other := next(iter(_notes(right, key.name, key.zone)), None):
        reason = f"a table that was joined had it in {other.decode()}, but the right side has {key.zone}"
    else:
        return
    raise ConversionError(
        f"the key {key.name!r} has no offset, and {reason}. Give an offset, as in '2024-01-31T09:30:00Z'."
    )
