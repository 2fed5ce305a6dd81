"""The argument `rows=`, which chooses from a source."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crossdock import ArgumentTypeError, ArgumentValueError, ConversionError, ResolverContext, shortlist
from crossdock_tables._frames.basics import Array, object_array
from crossdock_tables._frames.columns.table import Table
from crossdock_tables._views.arguments import (
    as_array,
    for_each_row,
    whole_table_for,
)
from crossdock_tables._views.drafts import ViewDraft
from crossdock_tables._views.expressions import evaluated
from crossdock_tables._views.rows import Rows
from crossdock_tables._views.view import View

_FORMS = "a slice, positions, a boolean mask or a pyarrow.compute expression"


def with_rows(draft: ViewDraft, rows: Any, resolvers: ResolverContext) -> ViewDraft:
    return draft if rows is None else draft.taking(_row_numbers(rows, View(draft.node(), resolvers)))


def _row_numbers(rows: Any, view: View) -> Rows:
    total = view.shape[0]
    if isinstance(rows, slice):
        try:
            return range(total)[rows]
        except (TypeError, ValueError) as error:
            raise ArgumentValueError(f"rows={rows!r} is no slice of positions: {error}.") from None
    if isinstance(rows, range) and (not rows or (0 <= rows[0] < total and 0 <= rows[-1] < total)):
        return rows
    if isinstance(rows, range):
        _refuse_outside(min(rows[0], rows[-1]), max(rows[0], rows[-1]), total)
    if isinstance(rows, pc.Expression):
        table = whole_table_for(view, "an expression in rows=", "Pass a mask or positions.")
        return _matching(rows, table)
    try:
        given = as_array(rows, "rows=")
    except ArgumentTypeError:
        raise ArgumentTypeError(f"rows= takes {_FORMS}, not {rows!r:.80}.") from None
    array = _numbers(given)
    if array.dtype.kind == "b":
        for_each_row(given, view, "the mask in rows=")
        return np.flatnonzero(array)
    if not len(array):
        return range(0)
    low = int(array.min())
    _refuse_outside(low, int(array.max()), total)
    return array if low >= 0 else array.astype(np.intp) % total


def _refuse_outside(low: int, high: int, total: int) -> None:
    if low < -total or high >= total:
        raise ArgumentValueError(
            f"rows= has the position {high if high >= total else low:,}, which is out of range for "
            f"{total:,} rows."
        )


def _numbers(given: Any) -> Array:
    """Booleans or integers. A null in a mask is false, as in pandas and Arrow."""
    if isinstance(given, pa.Array | pa.ChunkedArray):
        given = (given.fill_null(False) if given.type == pa.bool_() else given).to_numpy(zero_copy_only=False)
    elif isinstance(given, np.ma.MaskedArray):
        given = given.filled(False) if given.dtype == bool else np.array(given.tolist())
    elif not isinstance(given, np.ndarray) or given.dtype == object:
        given = _from_pandas(object_array(given) if isinstance(given, list) else given)
    if given.ndim != 1 or (given.dtype.kind not in "biu" and len(given)):
        found = f"an array of shape {given.shape}" if given.ndim != 1 else shortlist(given[:3].tolist())
        if given.ndim == 1 and pd.isna(given).any():
            found = "positions with a null among them"
        raise ArgumentTypeError(f"rows= takes {_FORMS}, not {found}. Positions are 64-bit integers.")
    return np.asarray(given)


def _from_pandas(given: Any) -> Any:
    """Or from a list. What is neither a mask nor positions comes as objects."""
    with contextlib.suppress(OverflowError, TypeError, ValueError):
        array = pd.array(given)
        if array.dtype.kind == "b":
            return array.to_numpy(bool, na_value=False) if np.any(pd.isna(array)) else np.asarray(array, bool)
        if array.dtype.kind in "iu" and not np.any(pd.isna(array)):
            return np.asarray(array, f"{array.dtype.kind}8")
    return np.asarray(given, object)


def _matching(expression: Any, table: Table) -> Array:
    masks = []
    for mask in evaluated(expression, table, "rows="):
        if mask.type != pa.bool_():
            raise ConversionError(
                f"rows= needs true or false for each row, and {expression!s:.200} gives {mask.type}."
            )
        masks.append(mask.fill_null(False).to_numpy())
    return np.flatnonzero(np.concatenate(masks))
