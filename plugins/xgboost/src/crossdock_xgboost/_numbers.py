"""Arrays as float32, the only numbers that XGBoost holds. Floats are rounded; integers only if asked."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.sparse

import crossdock as cd

Array = np.ndarray[Any, Any]

EXACT_UP_TO = 2**24


def accepts_rounding(option: str, dtype: Any) -> bool:
    """Whether `option=dtype` asks for float32. Wider floats are refused: XGBoost would narrow them."""
    if dtype is None:
        return False
    try:
        asked = np.dtype(dtype)
    except (TypeError, ValueError):
        raise cd.ConversionError(f"{option}= takes a numpy dtype such as 'float32', not {dtype!r}.") from None
    if asked.kind not in "biu" and not np.can_cast(asked, np.float32):
        raise cd.ConversionError(
            f"XGBoost holds only float32, so it cannot keep {option}={str(asked)!r}. Leave {option}= out, or "
            f"pass {option}='float32' to accept that large integers are rounded."
        )
    return bool(asked == np.float32)


def float32(values: Array, what: str, option: str, *, may_round: bool = False) -> Array:
    """`values` with masked ones as NaN. `option` is the one by which the caller could accept rounding."""
    if type(values) is np.ndarray and values.dtype == np.float32:
        return values
    mask = np.ma.getmask(values)
    values = np.asarray(np.ma.getdata(values))
    # bfloat16 and its kin have no kind of their own, but they cast safely.
    if values.dtype.kind not in "biuf" and not np.can_cast(values.dtype, np.float32):
        raise cd.ConversionError(
            f"{what} has the dtype {values.dtype}, but XGBoost takes only real numbers. Convert it first, "
            "or get it as it is with framework='default'."
        )
    if mask is not np.ma.nomask:
        values = np.where(mask, values.dtype.type(0), values)
    with np.errstate(over="ignore", under="ignore"):
        floats = values.astype(np.float32, copy=False)
    if values.itemsize > floats.itemsize and np.isfinite(values[np.isinf(floats)]).any():
        raise cd.ConversionError(f"{what} holds numbers too large for float32. Scale it down.")
    if values.dtype.kind in "iu" and not may_round:
        _check_digits(values, floats, what, option)
    if mask is not np.ma.nomask:
        floats[mask] = np.nan
    return floats


def _check_digits(integers: Array, floats: Array, what: str, option: str) -> None:
    if not integers.size or max(-int(integers.min()), int(integers.max())) <= EXACT_UP_TO:
        return
    with np.errstate(invalid="ignore"):
        rounded = floats.astype(integers.dtype) != integers
    # A float just past the integer range may be cast back to the very integer that was rounded.
    rounded |= floats >= float(np.iinfo(integers.dtype).max + 1)
    if rounded.any():
        raise cd.ConversionError(
            f"{what} holds the integer {integers[rounded][0]}, which XGBoost would round to float32. "
            f"Pass {option}='float32' to accept the rounding."
        )


def features(values: Any, *, may_round: bool) -> Any:
    """A float32 matrix, dense or CSR, with all the values of a row in one line."""
    if scipy.sparse.issparse(values):
        return _sparse_features(values, may_round)
    if not values.ndim:
        raise cd.ConversionError("a tensor with no dimensions has no rows. Get it with framework='default'.")
    floats = float32(values, "the input", "dtype", may_round=may_round)
    return floats.reshape(len(floats), math.prod(floats.shape[1:]))


def _sparse_features(matrix: Any, may_round: bool) -> Any:
    if matrix.ndim != 2:
        raise cd.ConversionError(f"a sparse input needs 2 dimensions, not {matrix.ndim}. Reshape it first.")
    rows = matrix.tocsr()
    if not rows.has_canonical_format:  # scipy adds up duplicate entries, and XGBoost would take just one
        rows = rows.copy()
        rows.sum_duplicates()
    data = float32(rows.data, "the input", "dtype", may_round=may_round)
    return scipy.sparse.csr_matrix((data, rows.indices, rows.indptr), shape=rows.shape)


def labels(values: Array, rows: int, *, may_round: bool, what: str = "the label") -> Array:
    floats = _per_row(float32(values, what, "label_dtype", may_round=may_round), rows, what)
    return floats if floats.ndim == 1 else floats.reshape(rows, math.prod(floats.shape[1:]))


def weights(values: Array, rows: int) -> Array:
    floats = _per_row(float32(values, "the weight", "dtype", may_round=True), rows, "the weight")
    if floats.size != rows or (floats < 0).any():
        raise cd.ConversionError("the weight must be one number for each row, and none may be negative.")
    return floats.reshape(rows)


def _per_row(floats: Array, rows: int, what: str) -> Array:
    # XGBoost would fold a label of twice the length into two columns.
    if floats.shape[:1] != (rows,):
        raise cd.ConversionError(f"{what} has the shape {floats.shape}, but the input has {rows:,} rows.")
    if not np.isfinite(floats).all():
        row = np.argwhere(~np.isfinite(floats))[0, 0]
        raise cd.ConversionError(f"{what} is missing or infinite in row {row}. Drop or fill such rows.")
    return floats


def of_queries(values: Array, groups: Array, rows: Array) -> Array:
    """The weight of each query, from those of its `rows`."""
    values = weights(values, len(values))
    firsts: Array = values[np.cumsum(groups) - groups]
    if (differs := np.repeat(firsts, groups) != values).any():
        raise cd.ConversionError(
            f"XGBoost weighs whole queries, but row {rows[differs.argmax()]} has another weight than the "
            "first of its query. Give them one weight, or leave weight= out."
        )
    return firsts
