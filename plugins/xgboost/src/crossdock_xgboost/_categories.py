"""The names of categories, which XGBoost keeps so that it can re-code other data. It has text or integers."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost

from crossdock.tabular import MatrixColumns
from crossdock_xgboost._numbers import Array

Categories = dict[int, Any]
"""For the position of each categorical feature, an Arrow array: the name at index i has the code i."""

_BLOCK = 4096  # rows that stay in the cache while all their codes are read


def of_columns(columns: MatrixColumns) -> Categories:
    categories = {at: _names(values) for at, values in columns.categories.items()}
    if any(map(_need_arrow, categories.values())):  # through which XGBoost takes no integer names
        return {at: names.cast(pa.string()) for at, names in categories.items()}
    return categories


def _names(values: list[Any]) -> Any:
    whole = all(isinstance(value, int | np.integer) and type(value) is not bool for value in values)
    # XGBoost takes uint64 too, but cannot load a model that has such names.
    if values and whole and min(values) >= -(2**63) and max(values) < 2**63:
        return pa.array(np.array(values, np.int64))
    texts = [str(value).encode(errors="backslashreplace").decode() for value in values]
    if len(set(texts)) < len(texts):  # such as 1 and "1"
        texts = [f"{type(value).__name__} {value!a}" for value in values]
    return pa.array(texts, pa.string())


def held_by(holder: xgboost.DMatrix | xgboost.Booster) -> Categories:
    exported = holder.get_categories(export_to_arrow=True).to_arrow()
    return {at: names for at, (_, names) in enumerate(exported) if names is not None}


def _need_arrow(names: Any) -> bool:
    """pandas forbids a repeated name. XGBoost cuts its text by characters, not bytes, and refuses a NUL."""
    text = "".join(names.to_pylist()) if names.type == pa.string() else ""
    return not text.isascii() or "\0" in text or len(names.unique()) < len(names)


def garbled(categories: Categories) -> int | None:
    """The position of a feature whose names XGBoost must have misread, if there is one."""
    from_pandas = any(names.type != pa.string() for names in categories.values())
    for at, names in categories.items():
        try:
            names.validate(full=True)
        except pa.ArrowInvalid:
            return at
        if from_pandas and _need_arrow(names):
            return at
    return None


def named(matrix: Array, categories: Categories) -> Any:
    """`matrix`, whose categories are codes, as a table: XGBoost learns their names in no other way."""
    arrow = any(map(_need_arrow, categories.values()))
    columns: dict[str, Any] = {str(at): column for at, column in enumerate(matrix.T)}
    for (at, names), codes in zip(categories.items(), _codes(matrix, categories), strict=True):
        if arrow:  # XGBoost reads the buffers of the names as if they had no offset and no padding
            indices, names = pa.array(codes, mask=codes < 0), pa.array(names.to_pylist(), pa.string())
            columns[str(at)] = pa.DictionaryArray.from_arrays(indices, names)
        else:
            columns[str(at)] = pd.Categorical.from_codes(codes, names.to_numpy(zero_copy_only=False))
    return pa.table(columns) if arrow else pd.DataFrame(columns, copy=False)


def _codes(matrix: Array, categories: Categories) -> Array:
    """A row of codes for each categorical feature. Whatever is no category's code is -1, for missing."""
    positions, most = list(categories), max(map(len, categories.values()))
    codes = np.empty((len(positions), len(matrix)), np.min_scalar_type(-most - 1))
    counts = np.array([[len(names)] for names in categories.values()], codes.dtype)
    for start in range(0, len(matrix), _BLOCK):
        block, out = matrix[start : start + _BLOCK, positions].T, codes[:, start : start + _BLOCK]
        with np.errstate(invalid="ignore"):
            out[:] = block
        out[(out != block) | (out < 0) | (out >= counts)] = -1
    return codes
