"""The values that `stratify=`, `group=` and `time=` go by."""

from __future__ import annotations

import bisect
import contextlib
import datetime as dt
import numbers
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock import ArgumentTypeError, ArgumentValueError, ConversionError, Handle
from crossdock_tables._frames.basics import Array, object_array
from crossdock_tables._frames.columns.arrays import select
from crossdock_tables._frames.columns.table import canonical
from crossdock_tables._frames.partitions.frames import with_all_categories
from crossdock_tables._views.arguments import for_each_row, position_of, whole_table_for, without_views
from crossdock_tables._views.export import in_one_order
from crossdock_tables._views.rows import narrow
from crossdock_tables._views.view import View

_BINS = 10


class Keys(NamedTuple):
    codes: Array  # of each row, numbered as they first come, and so alike however the values are stored
    counts: Array  # of each code
    values: Any  # of each code: an Index


def read_columns(view: View, option: str, given: Any) -> list[Keys]:
    """As `read_keys`, but `given` may also be a list of names."""
    return [read_keys(view, option, each) for each in (given if is_list_of_names(view, given) else [given])]


def is_list_of_names(view: View, given: Any) -> bool:
    """One with an item for each row has their values."""
    if not (isinstance(given, list) and (view.is_pandas or view.is_arrow) and len(view.shape) == 2):
        return False
    if len(given) == view.shape[0] or not 0 < len(given) <= view.shape[1]:
        return False
    return all(pd.api.types.is_scalar(each) or isinstance(each, tuple) for each in given)


def combined(columns: list[Array]) -> Array:
    """A code for each combination of codes, numbered as they first come."""
    codes, *others = columns
    for other in others:
        codes = pd.factorize(codes.astype(np.int64) * (int(other.max()) + 1) + other.astype(np.int64))[0]
    return narrow(codes, int(codes.max()) + 1)


def ranks_of(keys: Keys) -> Array | None:
    """For each row, how many rows have a lower value, if the values are measurements and not classes."""
    if len(keys.counts) ** 2 <= len(keys.codes):  # as few as the half stars of a rating
        return None
    values = np.asarray(keys.values)
    if pd.api.types.infer_dtype(values) not in ("floating", "decimal", "mixed-integer-float"):
        return None
    values = values.astype(np.float64)
    if (values == np.floor(values)).all():
        return None
    order, lower = values.argsort(kind="stable"), np.empty_like(keys.counts)
    lower[order] = keys.counts[order].cumsum() - keys.counts[order]
    ranks: Array = lower[keys.codes]
    return ranks


def classes_of(keys: Keys) -> Array:
    """The code of each row or, for measurements, of the tenth of the ranks that it is in."""
    ranks = ranks_of(keys)
    return keys.codes if ranks is None else np.asarray(pd.factorize(ranks * _BINS // len(ranks))[0])


def read_keys(view: View, option: str, given: Any) -> Keys:
    """`given` is the name of a column, or an array. Only the distinct values of each block are kept."""
    is_name = pd.api.types.is_scalar(given) or (isinstance(given, tuple) and len(given) != view.shape[0])
    if isinstance(given, Handle) or not is_name:
        what = f"{option}="
        blocks: Any = [for_each_row(given, view, what)]
    else:
        what = f"{option}={given!r}"
        table = whole_table_for(view, what, "Pass an array with a value for each row.")
        at = position_of(table, canonical(given), option)
        blocks = (select(block.array(at)) for block in table.slices())
    codes, found, start = [], [], 0
    for block in blocks:
        of_block, values = _factorized(block, what, start, option == "time")
        codes.append(of_block)
        found.append(values)
        start += len(of_block)
    if all(isinstance(values, pd.CategoricalIndex) for values in found):  # each block may declare others
        found = list(map(pd.CategoricalIndex, with_all_categories([each.array for each in found], what)))
    if len({str(values.dtype) for values in found if len(values)}) > 1:  # joining them could round some
        found = [values.astype(object) for values in found]
    every = found[0].append(found[1:])
    if every.dtype.kind == "f" and found[0].dtype == object:  # pandas has rounded integers beside a float
        every = pd.Index(np.concatenate(found), object)
    joined, values = every.factorize()
    joined, offsets = narrow(joined, len(values)), np.cumsum([0, *map(len, found)]).tolist()
    whole = np.concatenate([joined[offset:][each] for offset, each in zip(offsets, codes, strict=False)])
    return Keys(whole, np.bincount(whole, minlength=len(values)), values)


def _factorized(array: Any, what: str, start: int, keeps_order: bool) -> tuple[Array, Any]:
    if getattr(array, "ndim", 1) != 1:
        raise ArgumentValueError(f"{what} needs one value for each row, not an array of shape {array.shape}.")
    try:
        codes, values = _as_index(array, keeps_order).factorize()
    except ConversionError:
        raise
    except (TypeError, ValueError, NotImplementedError, pa.ArrowException) as error:
        raise ConversionError(
            f"{what} needs values that can be compared, such as numbers or text: {error}."
        ) from None
    is_null = np.ones(len(values) + 1, bool)
    # A nullable column of floats can hold a NaN that is not a null.
    is_null[:-1] = values.dtype.kind == "f" and np.isnan(values.to_numpy(float))
    if len(nulls := np.flatnonzero(is_null[codes])):
        raise ArgumentValueError(
            f"{what} has a null in row {start + int(nulls[0]):,}. Fill the nulls, or split a view "
            "without those rows."
        )
    if isinstance(values, pd.CategoricalIndex) and not (values.ordered and keeps_order):
        values = values.categories.take(values.codes)  # or each block would bring the categories of all
    return narrow(codes, len(values)), values


def _as_index(array: Any, keeps_order: bool) -> Any:
    if isinstance(array, list):
        array = object_array(array)
    elif isinstance(array, pa.Array | pa.ChunkedArray):
        array = without_views(array)
        if pa.types.is_dictionary(array.type) and array.type.ordered and keeps_order:
            array = in_one_order(pa.table({"time": array}), 0)[0]
        elif pa.types.is_dictionary(array.type):  # it may have repeats and nulls
            array = array.cast(array.type.value_type)
        array = array.to_pandas(date_as_object=False)
    elif isinstance(array, np.ma.MaskedArray):
        array = object_array(array.tolist())
    elif isinstance(array, pd.arrays.SparseArray):
        array = np.asarray(array)
    if isinstance(array.dtype, np.dtype) and array.dtype.kind in "iufmM":  # as an Index can hold them
        array = np.asarray(array, np.float32 if array.dtype.char == "e" else array.dtype.newbyteorder("="))
    return pd.Index(array, object if array.dtype == object else None, copy=False, tupleize_cols=False)


class Timeline:
    """The distinct times in order. `codes` and `counts` go by that order."""

    def __init__(self, keys: Keys) -> None:
        times = _as_times(keys.values)
        try:
            ranks, self._times = times.factorize(sort=True)
        except TypeError as error:
            raise ConversionError(f"time= has values that cannot be put in order: {error}.") from None
        self.codes: Array = narrow(ranks, len(self._times))[keys.codes]
        self.counts = np.bincount(self.codes, minlength=len(self._times))

    def before(self, first: int, gap: Any) -> int:
        """How many times lie more than `gap` before the one with the code `first`."""
        if gap is None or (
            isinstance(gap, numbers.Real) and not isinstance(gap, np.timedelta64) and gap == 0
        ):
            return first
        start, length = self._at(first), self._length(gap)
        return bisect.bisect_left(range(first), True, key=lambda at: bool(start - self._at(at) <= length))

    def _at(self, code: int) -> Any:
        time = self._times[code]
        return time.item() if isinstance(time, np.number) else time  # which cannot overflow

    def _length(self, gap: Any) -> Any:
        first = self._at(0)
        if isinstance(first, dt.date | dt.timedelta):
            if (length := _as_timedelta(gap)) is None:
                raise ArgumentTypeError(
                    f"time= has dates or times, so gap= takes a timedelta or text such as '7D', not {gap!r}."
                )
            is_valid = length >= pd.Timedelta(0)
        elif isinstance(self._times, pd.CategoricalIndex):
            raise ArgumentTypeError("time= has ordered categories, which have no unit for gap=.")
        elif isinstance(gap, bool | np.timedelta64) or not isinstance(gap, numbers.Real | Decimal):
            raise ArgumentTypeError(f"time= has numbers, so gap= takes a number, not {gap!r}.")
        else:
            length = gap.item() if isinstance(gap, np.number) else gap
            is_valid = float(length) >= 0
        if not is_valid:
            raise ArgumentValueError(f"gap= takes zero or more, not {gap!r}.")
        return length


def _as_timedelta(gap: Any) -> Any:
    """None unless it has a unit, since pandas takes a bare number for nanoseconds."""
    if isinstance(gap, str):
        has_unit = any(each.isalpha() or each == ":" for each in gap)
    elif isinstance(gap, np.timedelta64):
        has_unit = np.datetime_data(gap.dtype)[0] != "generic" or not gap
    else:
        has_unit = isinstance(gap, dt.timedelta | pd.offsets.Tick | pd.offsets.Day)
    try:
        length = pd.Timedelta(gap) if has_unit else None
    except ValueError:
        return pd.Timedelta(days=gap.n) if isinstance(gap, pd.offsets.Day) else None
    return None if length is pd.NaT else length


def _as_times(values: Any) -> Any:
    if isinstance(values, pd.CategoricalIndex):  # which is ordered
        return values
    if isinstance(values, pd.PeriodIndex):
        return values.to_timestamp()
    if values.dtype.kind in "biufmM":
        return values
    kind = pd.api.types.infer_dtype(np.asarray(values, object))
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "timedelta", "empty"):
        return values
    if kind in ("string", "date", "datetime"):
        _refuse_half_zoned(values)
    with contextlib.suppress(ValueError, OverflowError):
        if kind in ("string", "date", "datetime", "datetime64"):
            times = pd.to_datetime(np.asarray(values, object), format="ISO8601", utc=True)
            if not times.hasnans:  # as pandas reads empty text
                return times
    raise ConversionError(
        f"time= needs numbers, dates, times or ISO 8601 text, and has values such as {values[0]!r}. Convert "
        "them, as with pandas.to_datetime()."
    )


def _refuse_half_zoned(times: Any) -> None:
    is_zoned = np.asarray(times.astype(str).str.contains(r"\d[T ]\d.*[Z+-]"), bool)
    if is_zoned.any() and not is_zoned.all():
        raise ConversionError(
            f"time= has {times[is_zoned.argmax()]!r} with a zone and {times[is_zoned.argmin()]!r} without "
            "one, so their order is unknown. Give all of them a zone, or none."
        )
