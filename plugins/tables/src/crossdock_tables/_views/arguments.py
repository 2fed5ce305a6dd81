"""What the arguments of `view`, `split` and `folds` share: arrays in any form, names, and whole numbers."""

from __future__ import annotations

import datetime as dt
import numbers
import operator
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from crossdock import ArgumentTypeError, ArgumentValueError, ConversionError, Handle, Node, convert
from crossdock.extend import current_builders
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._views.sources import ViewTable
from crossdock_tables._views.view import View


def as_array(value: Any, what: str) -> Any:
    """A list, or an array of numpy, pandas or Arrow."""
    import pandas as pd

    arrays = (
        np.ndarray,
        list,
        pd.Series,
        pd.Index,
        pd.api.extensions.ExtensionArray,
        pa.Array,
        pa.ChunkedArray,
    )
    if isinstance(value, tuple | range):
        return list(value)
    found = value
    if not isinstance(value, (*arrays, str, bytes, Mapping, Set)) and not callable(value):
        try:
            # A framework's tensor or series, or a Handle.
            node = value.open() if isinstance(value, Node | Handle) else current_builders()(value)
            found = convert(node, framework="default")
        except ConversionError:
            found = np.asarray(value) if hasattr(value, "__array__") else None
    if not isinstance(found, arrays) or getattr(found, "ndim", 1) == 0:
        raise ArgumentTypeError(f"{what} must be a list or an array, not a {type(value).__name__}.")
    return found


def for_each_row(value: Any, view: View, what: str) -> Any:
    """The same, once it is seen to line up with the rows of `view`."""
    import pandas as pd

    from crossdock_tables._views.pandas_copy import pandas_copy

    if isinstance(value, range):  # which may stand for more than a list, or even `len`, can hold
        _check_length(max(-((value.start - value.stop) // value.step), 0), view, what)
    array = as_array(value, what)
    _check_length(len(array), view, what)
    if isinstance(array, pd.Series) and view.is_pandas:
        view.check_here(False)
        if not array.index.equals(pandas_copy(view, wanted=[]).index):
            raise other_index(what)
    return array


def _check_length(length: int, view: View, what: str) -> None:
    if length != view.shape[0]:
        raise ArgumentValueError(f"{what} has {length:,} values for {view.shape[0]:,} rows.")


def other_index(what: str) -> ArgumentValueError:
    return ArgumentValueError(
        f"{what} is a Series whose index is not that of the rows. Values are matched by position: "
        "reindex it, or pass its .array if it is in the order of the rows."
    )


def table_for(view: View, option: str) -> Table:
    if not (view.is_pandas or view.is_arrow) or len(view.shape) != 2:
        raise ConversionError(f"{option} needs named columns, and a {view.source.typename} has none.")
    return ViewTable(view)


def whole_table_for(view: View, option: str, remedy: str) -> Table:
    if view.is_spread and view.here.kept is not None:
        raise ConversionError(f"{option} reads every row, but other hosts have some partitions. {remedy}")
    return table_for(view, option)


def position_of(table: Table, name: Any, option: str) -> int:
    try:
        if name not in table:
            raise table.no_such_column(name, option)
    except TypeError:
        raise ArgumentTypeError(f"{option}= takes names of columns, not a {type(name).__name__}.") from None
    try:
        return table.position(name)
    except ConversionError:
        raise ConversionError(
            f"{option}= names {name!r}, and several columns have that name. Rename them."
        ) from None


def whole_number(value: Any, option: str, least: int) -> int:
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise ArgumentTypeError(f"{option}= takes a whole number, not {value!r:.80}.")
    if not least <= (number := operator.index(value)) < 2**64:
        raise ArgumentValueError(f"{option}= takes a number from {least} up, and under 2**64, not {value!r}.")
    return number


def as_number(given: Any) -> Any:
    """As Python's own, or None."""
    if isinstance(given, bool | np.timedelta64) or not isinstance(given, numbers.Real | Decimal):
        return None
    return given.item() if isinstance(given, np.number) else given


def as_timedelta(gap: Any) -> Any:
    """None unless it has a unit, since pandas takes a bare number for nanoseconds."""
    import pandas as pd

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


def without_views(array: Any) -> Any:
    """Few of Arrow's functions take text as views, which is how Polars gives it."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    kind = array.type
    if pa.types.is_dictionary(kind) and kind.value_type in list(plain):
        return array.cast(pa.dictionary(kind.index_type, plain[kind.value_type], kind.ordered))
    return array.cast(plain[kind]) if kind in list(plain) else array
