"""The row of `right` for each row of a table. Arrow's hashing and numpy's search do the work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossdock import ConversionError
from crossdock_tables._codings.threads import for_each
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrays import as_objects, select
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._joins.keys import NUMBERS, Key, check_kinds, latest, read_key, values_like
from crossdock_tables._joins.terms import Reach, Terms
from crossdock_tables._views.arguments import position_of
from crossdock_tables._views.rows import narrow

_STEP = 1 << 17  # rows of `left` at a time, whose arrays stay in the cache


def array_of(table: Table, name: Any, option: str, side: str) -> Any:
    try:
        return table.array(position_of(table, name, option))
    except ConversionError as error:
        hint = "" if name in table else " An index is no column: call reset_index() first."
        raise ConversionError(f"on the {side}, {error}{hint}") from None


def keys_of(right: Table, terms: Terms) -> tuple[list[Key], Key | None]:
    """Those of `on`, and that of `asof`."""
    keys = [read_key(select(array_of(right, name, "on", "right")), name) for _, name in terms.on]
    if terms.asof is None:
        return keys, None
    name = terms.asof[1]
    return keys, read_key(select(array_of(right, name, "asof", "right")), name, is_time=True)


def places_in(values: Any, distinct: Any) -> Array:
    """-1 for a null, and for a value that is not among them."""
    found: Array = pc.index_in(values, distinct).fill_null(-1).to_numpy()
    return found


def _coded(values: Any) -> tuple[Array, Any]:
    """The place of each among the distinct values, and those."""
    encoded = values.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def _paired(first: Array, second: Array, count: int) -> Array:
    return np.where((first < 0) | (second < 0), -1, first.astype(np.int64) * count + second)


class Groups:
    """A number for each combination of keys that `right` has, and -1 for a null or any other."""

    def __init__(self, keys: Sequence[Key], rows: int) -> None:
        self._keys, self.codes, self.count = keys, np.zeros(rows, np.int8), 1
        self._distinct: list[tuple[Any, Any]] = []  # the values of each key, and the pairs that are in use
        for at, key in enumerate(keys):
            found, values = _coded(key.values)
            found, pairs = key.for_rows(found, -1), None
            self.codes = _paired(self.codes, found, len(values)) if at else found
            self.count *= len(values)
            if at and self.count > 4 * rows:
                self.codes, pairs = _coded(pa.array(self.codes, mask=self.codes < 0))
                self.count = len(pairs)
            self._distinct.append((values, pairs))

    def of(self, keys: Sequence[Key], rows: int) -> Array:
        codes = np.zeros(rows, np.int8)
        for left, right in zip(keys, self._keys, strict=True):
            check_kinds(left, right)
        if not all(key.kind for key in (*keys, *self._keys)):
            return codes - 1
        for at, (left, (values, pairs)) in enumerate(zip(keys, self._distinct, strict=True)):
            found = left.for_rows(places_in(values_like(left, self._keys[at]), values), -1)
            codes = _paired(codes, found, len(values)) if at else found
            codes = codes if pairs is None else places_in(pa.array(codes), pairs)
        return codes


def row_of_each(groups: Groups, right: Table, terms: Terms) -> Array:
    """Of each group and then of -1. `right.rows` stands for no row."""
    rows = narrow(np.arange(right.rows + 1), right.rows)
    found = np.full(groups.count + 1, rows[-1])
    found[groups.codes], found[-1] = rows[:-1], rows[-1]
    if len(twice := np.flatnonzero((found[groups.codes] != rows[:-1]) & (groups.codes >= 0))):
        key = {name: select(array_of(right, name, "on", "right"), twice[:1]) for _, name in terms.on}
        shown = " and ".join(f"{name!r} = {as_objects(value)[0]!r:.80}" for name, value in key.items())
        raise ConversionError(
            f"the right side has several rows with {shown}, and a row is joined to one. Drop the others, add "
            "a key to on=, or pass asof= for the latest."
        )
    return found


def times_of(key: Key) -> tuple[Array, Array]:
    """For each row, as int64 or float64, and whether it has one."""
    values, is_valid = key.numbers()
    if values.dtype == np.uint64:
        raise ConversionError(f"asof= takes integers under 2**63, and {key.name!r} holds {values.max()}.")
    return key.for_rows(values, 0), key.for_rows(is_valid, False)


class _History:
    """The rows of `right` in the order of their groups and then of their times."""

    def __init__(self, groups: Groups, time: Key, terms: Terms) -> None:
        self._time, self._none = time, len(groups.codes)
        self._reach = Reach.of(terms, time.name, time.kind != NUMBERS) if time.kind else Reach(None, None)
        times, is_valid = times_of(time)
        rows = np.flatnonzero(is_valid & (groups.codes >= 0))
        self._distinct, ranks = np.unique(times[rows], return_inverse=True)
        self._width = len(self._distinct) + 1
        marks = groups.codes[rows].astype(np.int64) * self._width + ranks + 1
        order = marks.argsort(kind="stable")
        # Each has one more item, which is read at -1.
        self._marks = np.append(marks[order], -self._width - 1)
        self._rows = narrow(np.append(rows[order], self._none), self._none)
        self._times = np.append(times[rows[order]], 0)
        cells = groups.count * self._width
        self._places = self._search(np.arange(cells)) if 0 < cells <= 4 * len(rows) + _STEP else None

    def _search(self, marks: Array) -> Array:
        """The place of the last row at or before each mark, or -1 if its group has none."""
        places = self._marks[:-1].searchsorted(marks, "right") - 1
        return np.where(self._marks[places] > marks - marks % self._width, places, -1)

    def rows(self, codes: Array, time: Key) -> Array:
        check_kinds(time, self._time)
        if not (time.kind and self._time.kind):
            return np.full(len(codes), self._rows[-1])
        (times, is_valid), (gap, within), (near, far) = times_of(time), self._reach, self._reach.steps
        ticks = time.tick, self._time.tick
        if is_float := "f" in (times.dtype.kind, self._times.dtype.kind):
            times, distinct = _as_floats(times, time), _as_floats(self._distinct, self._time)
            ranks = distinct.searchsorted(times - (gap or 0), "right" if gap is None else "left")
        else:
            ranks = self._distinct.searchsorted(latest(times, *ticks, near), "right")
        marks = np.where(is_valid & (codes >= 0), codes.astype(np.int64) * self._width + ranks, 0)
        places = self._search(marks) if self._places is None else self._places.take(marks)
        if within is not None and far is not None:
            found = self._times.take(places)
            with np.errstate(invalid="ignore"):
                places[~(times - found <= within) if is_float else found <= latest(times, *ticks, far)] = -1
        return self._rows.take(places)


def _as_floats(times: Array, key: Key) -> Array:
    if times.dtype.kind != "f" and max(-int(times.min(initial=0)), int(times.max(initial=0))) > 2**53:
        raise ConversionError(
            f"asof= compares floats with the integers of {key.name!r}, which are too large for that. Make "
            "both sides integers."
        )
    return times.astype(np.float64, copy=False)


def matched(left: Table, right: Table, terms: Terms) -> Array:
    """For each row of `left`. `right.rows` stands for no row."""
    arrays = [(array_of(left, name, "on", "left"), name) for name, _ in terms.on]
    times = terms.asof and array_of(left, terms.asof[0], "asof", "left")
    keys, time = keys_of(right, terms)
    groups = Groups(keys, right.rows)
    history = None if time is None else _History(groups, time, terms)
    rows = row_of_each(groups, right, terms) if history is None else None
    # Each step hashes the keys of `right` again, and reads the categories of `left`.
    categories = [len(getattr(select(array, slice(0, 0)), "categories", ())) for array, _ in arrays]
    step = max(_STEP, 2 * min(groups.count, right.rows), *categories)

    def match(start: int) -> Array:
        run = slice(start, min(start + step, left.rows))
        codes = groups.of([read_key(select(array, run), name) for array, name in arrays], run.stop - start)
        if history is None or terms.asof is None:
            assert rows is not None
            return rows.take(codes)
        return history.rows(codes, read_key(select(times, run), terms.asof[0], is_time=True))

    return np.concatenate(for_each(match, range(0, max(left.rows, 1), step), left))
