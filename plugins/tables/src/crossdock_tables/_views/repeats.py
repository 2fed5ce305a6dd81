"""Rows of a view that hold the same rows of its first source: repeats, and windows that overlap."""

from __future__ import annotations

import numpy as np

from crossdock import Node
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.partitions.pieces import CONCAT, pieces_of
from crossdock_tables._frames.typenames import FLATTENED, VIEWS
from crossdock_tables._views.concat.origins import origins
from crossdock_tables._views.rows import positions, within
from crossdock_tables._views.view import View


def has_repeats(node: Node, /) -> bool:
    """Whether two rows of `node` hold one stored row, as repeats and overlapping windows do, or came of one.

    Give a table that you make of such rows `meta["repeats"] = True`, so that no split takes them apart.

    >>> table = pd.DataFrame({"km": [1, 2, 3]})
    >>> [cd.tabular.has_repeats(cd.view(table, rows=rows).open()) for rows in ([2, 0], [2, 0, 2])]
    [False, True]
    """
    if (is_made := is_made_of_repeats(node)) or node.typename not in VIEWS:
        return is_made
    view = View(node)
    if view.source.typename == FLATTENED and has_repeats(view.source.members["base"].open()):
        return True
    if not may_share(view):
        return False
    counts = min(2, view.shape[0]), view.shape[0]  # the first two mostly tell
    return any(share_a_row(view, rows, rows) for rows in map(np.arange, counts))


def is_made_of_repeats(node: Node) -> bool:
    """Then nothing says which of its rows belong together."""
    if node.meta.get("repeats") is True:
        return True
    if node.typename == CONCAT:
        return any(is_made_of_repeats(piece.open()) for piece in pieces_of(node)[0])
    return node.typename in (*VIEWS, FLATTENED) and is_made_of_repeats(node.members["base"].open())


def may_share(view: View | None) -> bool:
    """False only if each row of the first source is in one row of the view at most."""
    if view is None:
        return False
    rows, window = view.rows, view.window
    least = 1 if window is None else -(-window.size // window.step)
    if isinstance(rows, range):
        is_apart = len(rows) < 2 or abs(rows.step) >= least
    else:
        is_apart = bool((np.diff(positions(rows)) >= least).all())
    return not is_apart or view.base.typename == CONCAT or may_share(view.inner)


def repeats_of(view: View) -> Array | None:
    """For each row, a code that only the repeats of its row or window have too. None if there are none."""
    rows = view.rows
    while view.window is None and view.inner is not None:
        view = view.inner
        rows = within(view.rows, rows)
    if view.window is None and view.base.typename == CONCAT:
        rows = origins(view.base, positions(rows), open_windows=False)[0]
    if isinstance(rows, range):
        return None
    codes = _coded(rows)
    return None if codes.max(initial=-1) + 1 == len(rows) else codes


def _coded(values: Array) -> Array:
    import pandas as pd  # which is slow to import, and `tabular` imports this module

    return np.asarray(pd.factorize(values)[0])


def is_separated(codes: Array, parts: Array) -> bool:
    """Whether two rows of one code are in different parts."""
    return bool((_one_of_each(codes, parts) != parts).any())


def _one_of_each(codes: Array, values: Array) -> Array:
    """For each row, the value of one row of its code."""
    chosen = np.empty(int(codes.max(initial=0)) + 1, values.dtype)
    chosen[codes] = values
    found: Array = chosen[codes]
    return found


def share_a_row(view: View, rows: Array, parts: Array) -> bool:
    """Whether two of these rows that are in different `parts` hold one row of the first source."""
    rows = positions(within(view.rows, rows))
    if view.window is not None:
        size, order = view.window.size, rows.argsort()
        starts, parts = rows[order] * min(view.window.step, view.base_shape[0]), parts[order]
        if ((np.diff(starts) < size) & (parts[1:] != parts[:-1])).any():
            return True
        if not may_share(view.inner) and view.base.typename != CONCAT:
            return False
        lengths = np.minimum(np.diff(starts, append=view.base_shape[0]), size)  # up to the next window
        rows = np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
        parts = np.repeat(parts, lengths)
    if view.inner is not None:
        return share_a_row(view.inner, rows, parts)
    if view.base.typename == CONCAT:
        rows, places = origins(view.base, rows, open_windows=True)
        parts = parts[places]
    return is_separated(_coded(rows), parts)


def joined_groups(groups: Array, repeats: Array) -> Array:
    """New codes, in which groups that have a row in common are one."""
    leaders = np.arange(int(groups.max()) + 1)
    ends = np.stack([groups, _one_of_each(repeats, groups)]).astype(np.intp)
    while (ends := ends[:, ends[0] != ends[1]]).size:
        np.minimum.at(leaders, ends.max(axis=0), ends.min(axis=0))
        while (leaders != (above := leaders[leaders])).any():
            leaders = above
        ends = leaders[ends]
    return _coded(leaders[groups])
