"""A column of either library as a key, and its values in the type of the other side's."""

from __future__ import annotations

import contextlib
import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossdock import ConversionError
from crossdock_tables._frames.basics import Array
from crossdock_tables._frames.columns.arrow import from_arrow
from crossdock_tables._joins.terms import TICKS
from crossdock_tables._views.arguments import without_views
from crossdock_tables._views.crossing import as_arrow, chunked

TEXT, BYTES, UUIDS, NUMBERS, DURATIONS = "text", "bytes", "UUIDs", "numbers", "durations"
ZONED, NAIVE = "times with a zone", "times without a zone"
_types, _INT64 = pa.types, np.iinfo(np.int64)


@dataclass(frozen=True)
class Key:
    name: Any
    kind: str | None
    """None if it has only nulls, which tell of no kind."""
    values: Any
    """A ChunkedArray of text, bytes or 64-bit numbers. A time is a number of ticks, and NaN is null."""
    codes: Array | None = None
    """Of categories: the place of each row among `values`, and -1 for a null."""
    tick: int = 1
    """In nanoseconds."""
    zone: str | None = None
    precision: str = "float64"
    """In which the table has its floats."""

    def for_rows(self, found: Array, null: Any) -> Array:
        """What was found for each of `values`, for each row."""
        return found if self.codes is None else np.append(found, np.array(null, found.dtype)).take(self.codes)

    def numbers(self) -> tuple[Array, Array]:
        """`values` with 0 for a null, and which of them are not null."""
        values = self.values.fill_null(0) if self.values.null_count else self.values
        return values.to_numpy(), self.values.is_valid().to_numpy()


def read_key(array: Any, name: Any, *, is_time: bool = False) -> Key:
    """`array` is what `select` gave. Text is read as ISO 8601 for a key that `is_time`."""
    column, codes = without_views(as_arrow(array, name)), None
    if _types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    if _types.is_dictionary(column.type):
        chunks = column.chunks
        is_few = chunks and len(chunks[0].dictionary) <= len(column)
        if is_few and all(each.dictionary.equals(chunks[0].dictionary) for each in chunks):
            indices = pa.chunked_array([each.indices for each in chunks])
            indices = indices.cast(pa.int64()).fill_null(-1) if indices.null_count else indices
            column, codes = chunked(chunks[0].dictionary), indices.to_numpy().astype(np.intp, copy=False)
        else:
            column = column.cast(column.type.value_type)
    key = _plain(column, name)
    if is_time and key.kind == TEXT:
        key = dataclasses.replace(_plain(_as_times(column, name), name), precision=TEXT)
    if is_time and key.kind in (BYTES, UUIDS):
        raise ConversionError(f"asof= needs times or numbers, and {name!r} holds {key.kind}.")
    is_null = _types.is_null(column.type) or 0 < key.values.null_count == len(key.values)
    return dataclasses.replace(key, codes=codes, kind=None if is_null else key.kind)


def _plain(column: Any, name: Any) -> Key:
    kind = column.type
    if isinstance(kind, pa.UuidType):
        storage = pa.chunked_array([each.storage for each in column.chunks], kind.storage_type)
        return Key(name, UUIDS, storage.cast(pa.large_binary()))
    if _types.is_string(kind) or _types.is_large_string(kind):
        return Key(name, TEXT, column)
    if _types.is_binary(kind) or _types.is_large_binary(kind) or _types.is_fixed_size_binary(kind):
        return Key(name, BYTES, column.cast(pa.large_binary()))
    if _types.is_date(kind):
        return _plain(column.cast(pa.timestamp("ms")), name)
    if _types.is_timestamp(kind) or _types.is_duration(kind):
        zone = getattr(kind, "tz", None)
        sort = DURATIONS if _types.is_duration(kind) else ZONED if zone else NAIVE
        return Key(name, sort, column.cast(pa.int64()), tick=TICKS[kind.unit], zone=zone)
    if _types.is_decimal(kind):
        with contextlib.suppress(pa.ArrowInvalid):
            return Key(name, NUMBERS, column.cast(pa.int64()))
        if kind.precision <= 15:  # floats then tell all apart
            read = from_arrow(column)
            return _plain(chunked(pa.array(read.values, mask=read.nulls)), name)
    if _types.is_floating(kind):
        floats = column.to_numpy().astype(np.float64) + 0.0  # so that the two zeros are one
        precision = f"float{kind.bit_width}"
        return Key(name, NUMBERS, chunked(pa.array(floats, from_pandas=True)), precision=precision)
    if _types.is_integer(kind) or _types.is_boolean(kind) or _types.is_null(kind):
        is_large = kind == pa.uint64() and (pc.max(column).as_py() or 0) > _INT64.max
        return Key(name, NUMBERS, column if is_large else column.cast(pa.int64()))
    raise ConversionError(f"the key {name!r} holds {kind}. A key is text, numbers or times: convert it.")


def _as_times(text: Any, name: Any) -> Any:
    for kind in (pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in ("UTC", None)):
        with contextlib.suppress(pa.ArrowInvalid):
            return text.cast(kind)
    raise ConversionError(
        f"asof= needs times or numbers, and {name!r} holds text such as {text.drop_null()[0].as_py()!r:.80}. "
        "Text must be ISO 8601, all with an offset or all without. Convert it, as with pandas.to_datetime()."
    )


def check_kinds(left: Key, right: Key) -> None:
    ours, theirs = (TEXT if key.precision == TEXT else key.kind for key in (left, right))
    if ours == theirs:
        ours, theirs = left.kind, right.kind
    if ours != theirs and left.kind and right.kind:
        raise ConversionError(
            f"the key {left.name!r} holds {ours} on the left, but {right.name!r} holds {theirs} on the "
            "right, so they cannot be matched. Convert one of them."
        )


def values_like(left: Key, right: Key) -> Any:
    """Those of `left` in the type of `right`, with a null for each that this type does not have."""
    if left.kind == TEXT or (left.values.type, left.tick) == (right.values.type, right.tick):
        return left.values
    values, is_valid = left.numbers()
    if left.kind != NUMBERS:
        cast = latest(values, left.tick, right.tick, 0)
        return pa.array(cast, mask=~is_valid | (cast == latest(values, left.tick, right.tick, 1)))
    with np.errstate(invalid="ignore"):
        cast = values.astype(right.values.type.to_pandas_dtype())
        is_valid = is_valid & (cast.astype(values.dtype) == values) & ((cast < 0) == (values < 0))
    for floats, integers in ((values, cast), (cast, values)):
        if floats.dtype.kind == "f":  # some processors cast a float that is too large to the largest integer
            is_valid &= floats < float(np.iinfo(integers.dtype).max)
    return pa.array(cast, mask=~is_valid)


def latest(ticks: Any, tick: int, other: int, back: int) -> Any:
    """The last of the `other` ticks that is `back` nanoseconds or more before each of `ticks`."""
    common = min(tick, other)
    up, down, shift = tick // common, other // common, -back // common
    if isinstance(ticks, np.ndarray):
        low, high = int(ticks.min(initial=0)) * up + shift, int(ticks.max(initial=0)) * up
        if low < _INT64.min or high > _INT64.max:
            return ((ticks.astype(object) * up + shift) // down).clip(_INT64.min, _INT64.max).astype(np.int64)
    ticks = ticks if up == 1 else ticks * up
    return ticks + shift if down == 1 else (ticks + shift) // down
