"""The index of `right`, in which a request finds its row. It is built once, for all processes."""

from __future__ import annotations

import contextlib
import datetime as dt
import functools
import numbers
import uuid
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock import ConversionError, Handle, Node
from crossdock.extend import build_tensor, tensor_part
from crossdock_tables._codings.times import USUAL, timestamp
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._joins.keys import BYTES, DURATIONS, NAIVE, NUMBERS, TEXT, UUIDS, ZONED, Key, latest
from crossdock_tables._joins.matching import Groups, keys_of, places_in, row_of_each, times_of
from crossdock_tables._joins.terms import Reach, Terms, nanoseconds
from crossdock_tables._joins.zones import check_is_known
from crossdock_tables._views.arguments import as_timedelta
from crossdock_tables._views.rows import narrow

_VERSION = "crossdock.join 1"  # releases may share a store, so raise it with any change of the layout
_EPOCHS = dt.datetime(1970, 1, 1), dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_NUMBERS: Any = int | float | numbers.Real | Decimal | np.bool_
_MICROSECOND = dt.timedelta(microseconds=1)


def _build(right: Table, terms: Terms) -> Node:
    """The rows in the order of their keys and times. A key has its distinct values, and places in those."""
    keys, time = keys_of(right, terms)
    if time is None:
        row_of_each(Groups(keys, right.rows), right, terms)  # which refuses a key that is there twice
    arrays: dict[str, Array] = {}
    by, is_valid = {}, np.ones(right.rows, bool)
    for at, key in enumerate(keys):
        values, own = _in_order(key.values.unique().drop_null())
        places = key.for_rows(places_in(key.values, values), -1)
        is_valid &= places >= 0
        by[f"places{at}"] = narrow(places, len(values))
        arrays |= {f"{name}{at}": array for name, array in own.items()}
    if time is not None:
        by["times"], has_time = times_of(time)
        is_valid &= has_time
    rows = np.flatnonzero(is_valid)
    rows = rows[np.lexsort([each[rows] for each in reversed(by.values())])]
    arrays |= {name: each[rows] for name, each in by.items()} | {"rows": narrow(rows, right.rows)}
    meta = {"keys": [[key.kind, key.tick, key.zone, key.precision] for key in (*keys, time) if key]}
    return Node("crossdock::JoinIndex", meta, members={name: build_tensor(a) for name, a in arrays.items()})


def _in_order(distinct: Any) -> tuple[Any, dict[str, Array]]:
    """Text goes by its checksum, which is quicker to search. Its bytes lie end to end."""
    if pa.types.is_primitive(distinct.type):
        return (distinct := distinct.sort()), {"sorted": distinct.to_numpy()}
    sums = np.fromiter(map(crc32, distinct.cast(pa.large_binary()).to_numpy(False)), np.uint32, len(distinct))
    distinct = distinct.take(order := sums.argsort())
    _, ends, data = distinct.cast(pa.large_binary()).buffers()
    text: dict[str, Array] = {
        "ends": np.frombuffer(ends, np.int64, len(sums) + 1),
        "bytes": np.frombuffer(data or b"", np.uint8),
    }
    return distinct, {"sorted": sums[order], **text}


class Index:
    """Python bisects shared memory in a microsecond, where a call of numpy or Arrow takes several."""

    def __init__(self, handle: Handle, right: Table, terms: Terms) -> None:
        names = [name for _, name in terms.on], terms.asof and [terms.asof[1]]
        node = handle.derived(f"{_VERSION} {names!a}", lambda: _build(right, terms))
        arrays = {name: tensor_part(node, name).data for name in node.members}
        pairs = [*terms.on, *filter(None, [terms.asof])]
        self.names = [name for name, _ in pairs]
        self._keys = [
            Key(name, kind, None, None, *rest)
            for name, (kind, *rest) in zip(self.names, node.meta["keys"], strict=True)
        ]
        self._finders = [
            (
                key,
                _finder(*(arrays.get(f"{name}{at}") for name in ("sorted", "ends", "bytes"))),
                arrays[f"places{at}"],
            )
            for at, key in enumerate(self._keys[: len(terms.on)])
        ]
        self._read = functools.partial(_read, handle)
        self._rows, self._times = arrays["rows"], arrays.get("times")
        time = self._keys[-1]
        is_timed = terms.asof is not None and time.kind
        self._reach = Reach.of(terms, pairs[-1][1], time.kind != NUMBERS) if is_timed else Reach(None, None)
        self._steps = self._reach.steps

    def row(self, given: Sequence[Any]) -> int | None:
        """`given` has a value for each of `names`."""
        values = list(map(self._read, given, self._keys))
        if None in values:
            return None
        first, stop = 0, len(self._rows)
        for value, (key, find, places) in zip(values, self._finders, strict=False):
            if key.tick > 1:
                value, rest = divmod(value, key.tick)
                if rest:
                    return None
            if (place := find(value)) is None:
                return None
            first = bisect_left(places, place, first, stop)
            stop = bisect_right(places, place, first, stop)
        if self._times is not None and first < stop:
            return self._as_of(values[-1], self._times, first, stop)
        return self._rows[first] if first < stop else None

    def _as_of(self, time: Any, times: Any, first: int, stop: int) -> int | None:
        (gap, within), (near, far), tick = self._reach, self._steps, self._keys[-1].tick
        if is_float := isinstance(time, float) or times.format == "d":
            at = (bisect_right if gap is None else bisect_left)(times, time - (gap or 0), first, stop) - 1
        else:
            at = bisect_right(times, latest(time, 1, tick, near), first, stop) - 1
        if at < first:
            return None
        if within is not None and far is not None:
            is_near = time - times[at] <= within if is_float else times[at] > latest(time, 1, tick, far)
            return self._rows[at] if is_near else None
        return self._rows[at]


def _finder(ordered: Any, ends: Any, text: Any) -> Callable[[Any], int | None]:
    """The place of a value among those of a key."""

    def find(value: Any) -> int | None:
        sought = value if ends is None else crc32(value)
        for at in range(bisect_left(ordered, sought), len(ordered)):
            if ordered[at] != sought:
                break
            if ends is None or text[ends[at] : ends[at + 1]] == value:
                return at
        return None

    return find


def _read(right: Handle, value: Any, key: Key) -> Any:
    """As bytes, a number or nanoseconds. JSON has only text for what is no number, and one kind of float."""
    kind = key.kind
    if kind is None or (type(value) is not str and type(value) is not int and is_null(value)):
        return None
    if kind in (TEXT, BYTES) and isinstance(value, str):
        return value.encode(errors="surrogatepass")
    if kind in (ZONED, NAIVE):
        return _nanoseconds(value, key, right)
    with contextlib.suppress(ValueError, OverflowError):
        if kind == NUMBERS and isinstance(value, _NUMBERS):
            near = float(value)
            if key.precision != "float64" and abs(near) <= float(np.finfo(key.precision).max):
                return float(np.dtype(key.precision).type(near))
            return int(value) if not isinstance(value, float) and near.is_integer() else near
        if kind == UUIDS and isinstance(value, str | uuid.UUID):
            return uuid.UUID(str(value)).bytes
    if kind == BYTES and isinstance(value, bytes):
        return value
    if kind == DURATIONS and (length := as_timedelta(value)) is not None:
        return nanoseconds(length)
    raise ConversionError(f"the key {key.name!r} takes {kind}, not the {type(value).__name__} {value!r:.80}.")


def is_null(value: Any) -> bool:
    return value is None or (pd.api.types.is_scalar(value) and bool(pd.isna(value)))


def _nanoseconds(value: Any, key: Key, right: Handle) -> int:
    is_zoned = key.kind == ZONED
    if type(value) is str and USUAL.fullmatch(value):
        try:
            return (dt.datetime.fromisoformat(value) - _EPOCHS[is_zoned]) // _MICROSECOND * 1000
        except (TypeError, ValueError):  # it is no date, or only one of the two has a zone
            pass
    time = timestamp(value, key.name)
    if time.tzinfo is not None and not is_zoned:
        raise ConversionError(
            f"the key {key.name!r} has a zone or offset, but the right side has none, so its clock is "
            "unknown. Give the local time without one."
        )
    if time.tzinfo is None and is_zoned:  # where clocks change, it is read as before the change
        check_is_known(key, right)
        time = time.tz_localize(key.zone, ambiguous=True, nonexistent=dt.timedelta(hours=1))
    return nanoseconds(time)
