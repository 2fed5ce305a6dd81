"""The argument `rows=`, as row numbers."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crossdock._errors import ArgumentTypeError, ArgumentValueError, ConversionError, shortlist
from crossdock._kernel.buffers import Array
from crossdock._kernel.resolvers import ResolverContext
from crossdock._types.columns.arrays import is_arrow, select
from crossdock._types.columns.table import Table
from crossdock._types.numpy.arrays import object_array
from crossdock._types.views.arguments import as_array, for_each_row, position_of, whole_table_for
from crossdock._types.views.rows import Rows
from crossdock._types.views.view import View

_FORMS = "a slice, positions, a boolean mask or a pyarrow.compute expression"


def choose(rows: Any, view: View, resolvers: ResolverContext) -> Rows:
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
        table = whole_table_for(view, "an expression in rows=", "Pass a mask or positions.", resolvers)
        return _matching(rows, table)
    try:
        given = as_array(rows, "rows=")
    except ArgumentTypeError:
        raise ArgumentTypeError(f"rows= takes {_FORMS}, not {rows!r:.80}.") from None
    array = _numbers(given)
    if array.dtype.kind == "b":
        for_each_row(given, view, "the mask in rows=", resolvers)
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
    from pyarrow import acero

    # Arrow does not say which columns an expression reads, but its text has all their names.
    text = str(expression)
    names = [name for name in table.names if "FieldPath" in text or (isinstance(name, str) and name in text)]
    found, start = [], 0
    for block in table.slices():
        columns = {str(name): _as_arrow(block, name) for name in names}
        usable = {name: column for name, column in columns.items() if column is not None}
        if "FieldPath" in text and len(usable) < len(names):
            raise ConversionError(
                "rows= refers to a column by its position, but Arrow cannot take all columns. Use its name."
            )
        steps = [
            acero.Declaration("table_source", acero.TableSourceNodeOptions(pa.table(usable or _rows(block)))),
            acero.Declaration("project", acero.ProjectNodeOptions([expression])),
        ]
        try:
            mask = acero.Declaration.from_sequence(steps).to_table(use_threads=False).column(0)
        except (pa.ArrowException, TypeError) as error:
            problem = str(error).partition("\n")[0]
            if problem.startswith("No match for"):
                problem = f"{problem.partition(') in ')[0]}) among {shortlist(table.names)}"
                if unusable := columns.keys() - usable.keys():
                    problem += f", of which Arrow has no type for {shortlist(unusable)}"
            raise ConversionError(f"rows= cannot evaluate {text:.200}: {problem}.") from None
        if mask.type != pa.bool_():
            raise ConversionError(
                f"rows= needs true or false for each row, and {text:.200} gives {mask.type}."
            )
        found.append(start + np.flatnonzero(mask.fill_null(False).to_numpy()))
        start += block.rows
    return np.concatenate(found)


def _rows(block: Table) -> dict[str, Any]:
    """An expression of no column still has a value for each row."""
    return {"": pa.nulls(block.rows)}


def _as_arrow(block: Table, name: Any) -> Any:
    array = select(block.array(position_of(block, name, "rows")))
    if is_arrow(array):
        return without_views(array)
    try:
        return pa.array(array, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):  # the expression may not read it
        return None


def without_views(array: Any) -> Any:
    """Few of Arrow's functions take text as views, which is how Polars gives it."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    kind = array.type
    if pa.types.is_dictionary(kind) and kind.value_type in list(plain):
        return array.cast(pa.dictionary(kind.index_type, plain[kind.value_type], kind.ordered))
    return array.cast(plain[kind]) if kind in list(plain) else array
