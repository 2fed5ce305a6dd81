"""Row numbers: a range, or an array of positions from 0 up."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from crossdock import Handle, Node
from crossdock.extend import build_tensor, count, in_full, require, tensor_part
from crossdock_tables._frames.basics import Array

Rows: TypeAlias = "range | Array"

_MOST_BITS = 1 << 22  # each reader unpacks a mask into its own memory, whereas positions are shared
_STEP = 1 << 16


def positions(rows: Rows) -> Array:
    return np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows.astype(np.intp)


def indexer(rows: Rows) -> slice | Array:
    """A slice where the rows are one run, which needs no copy."""
    if isinstance(rows, range) and (rows.step == 1 or not rows):
        return slice(rows.start, rows.stop) if rows else slice(0, 0)
    return positions(rows)


def within(outer: Rows, inner: Rows) -> Rows:
    """`outer[inner]`."""
    if not isinstance(outer, range):
        return outer[indexer(inner)]
    if not isinstance(inner, range):
        rows = positions(inner)  # which is a copy
        if (outer.start, outer.step) != (0, 1):
            rows *= outer.step
            rows += outer.start
        return rows
    start, stop = outer.start + inner.start * outer.step, outer.start + inner.stop * outer.step
    return range(start, stop, inner.step * outer.step)


def same(first: Rows, second: Rows) -> bool:
    """A range and an array count as different."""
    if isinstance(first, range) or isinstance(second, range):
        return type(first) is type(second) and first == second
    return np.array_equal(first, second)


def narrow(rows: Array, total: int) -> Array:
    return rows.astype(np.min_scalar_type(total) if total < 2**32 else np.int64, copy=False)


def rows_where(mask: Array) -> Array:
    """Narrowed a step at a time, since int64 for all of them would take several times the memory."""
    rows, done = narrow(np.empty(0, np.intp), len(mask)), 0
    rows = np.empty(np.count_nonzero(mask), rows.dtype)
    for start in range(0, len(mask), _STEP):
        found = np.flatnonzero(mask[start : start + _STEP])
        rows[done : (done := done + len(found))] = found + start
    return rows


def encode_rows(rows: Rows, total: int) -> tuple[dict[str, Any], dict[str, Node | Handle]]:
    """The meta and the members that hold some of `total` rows, in the form that takes least room."""
    if not isinstance(rows, range):
        rises = bool((rows[1:] > rows[:-1]).all())
        if len(rows) and not (rises and int(rows[-1]) - int(rows[0]) == len(rows) - 1):
            rows = narrow(rows, total)
            if not rises or total > min(_MOST_BITS, 8 * rows.nbytes):
                return {}, {"rows": build_tensor(rows)}
            mask = np.zeros(total, bool)
            mask[rows] = True
            return {}, {"mask": build_tensor(np.packbits(mask, bitorder="little"))}
        rows = range(int(rows[0]), int(rows[-1]) + 1) if len(rows) else range(0)
    return {"range": [rows[0], rows.step if len(rows) > 1 else 1] if rows else [0, 1]}, {}


def decode_rows(node: Node, total: int) -> Rows:
    length = count(node.meta["shape"][0])
    if "range" in node.meta:
        start, step = node.meta["range"]
        run = range(start, start + length * step, step)
        require(not run or (0 <= run[0] < total and 0 <= run[-1] < total), "a row lies outside its source")
        return run
    if "mask" in node.members:
        mask = tensor_part(node, "mask")
        require(mask.shape == (-(-total // 8),), "its mask does not fit its source")
        rows = rows_where(np.unpackbits(mask, count=total, bitorder="little").view(bool))
    else:
        rows = tensor_part(node, "rows")
        require(rows.dtype.kind in "iu", "its rows are not integers")
        if in_full(rows.nbytes):
            require(((rows >= 0) & (rows < total)).all(), "a row lies outside its source")
    require(rows.shape == (length,), "its rows do not fit its shape")
    return rows
