"""Which stored row each row of a concat is, so that a split keeps the repeats of a row together."""

from __future__ import annotations

import numpy as np

from crossdock import Node, Partitions
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import by_piece
from crossdock_tables._frames.partitions.pieces import CONCAT, is_in_pieces, pieces_of
from crossdock_tables._frames.typenames import GLOBALS, VIEWS
from crossdock_tables._views.rows import positions, within
from crossdock_tables._views.view import View

_ROW_BITS = 40


def origins(node: Node, rows: Array, *, open_windows: bool) -> tuple[Array, Array]:
    """A number for each stored row that these rows hold, and for each number its place among `rows`.

    A window is one stored row, unless it is opened.
    """
    known: dict[object, int] = {}

    def numbered(key: object, rows: Array, places: Array) -> list[tuple[Array, Array]]:
        return [(rows + (known.setdefault(key, len(known)) << _ROW_BITS), places)]

    def follow(node: Node, rows: Array, places: Array) -> list[tuple[Array, Array]]:
        if node.typename in VIEWS:
            view = View(node)
            rows, window = positions(within(view.rows, rows)), view.window
            if window is None:
                return follow(view.base, rows, places)
            if not open_windows:
                return numbered((view.base.handle, window.size), rows * window.step, places)
            opened = (rows[:, None] * window.step + np.arange(window.size)).ravel()
            return follow(view.base, opened, places.repeat(window.size))
        if not is_in_pieces(node) or (node.typename in GLOBALS and Partitions(node).missing):
            return numbered(node.handle or object(), rows, places)
        (members, starts), order = pieces_of(node), rows.argsort(kind="stable")
        found, done = [], 0
        for at, run in by_piece(starts, rows[order])[0]:
            found += follow(members[at].open(), run, places[order[done : (done := done + len(run))]])
        return found

    numbers, places = map(np.concatenate, zip(*follow(node, rows, np.arange(len(rows))), strict=True))
    order = places.argsort(kind="stable")
    return numbers[order], places[order]


def stored_keys(node: Node) -> set[str]:
    """Those of all the tables that a concat of views has rows of, and of their partitions."""
    if node.typename in VIEWS:
        return stored_keys(View(node).source)
    if node.typename == CONCAT:
        return {key for member in pieces_of(node)[0] for key in stored_keys(member.open())}
    own = [] if node.handle is None else [node.handle.key]
    return {*own, *(Partitions(node).ids if node.typename in GLOBALS else ())}
