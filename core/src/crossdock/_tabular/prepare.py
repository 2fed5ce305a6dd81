"""All that is computed from a table for a model, as one Node. Stored as a derived object, it is shared.

Its members are "coding", then "x" or (unstacked) "0", "1" and so on, then "y" and "weight" if asked for.
An array that the table already holds is not a member: `meta["stored"]` gives its position in the table.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import numpy as np

from crossdock._errors import ConversionError
from crossdock._kernel.active import default_builder_context
from crossdock._kernel.buffers import Array
from crossdock._node import Node
from crossdock._tabular import numbers
from crossdock._tabular.coding import Coding, build_coding, label_column, labels_of, usable
from crossdock._tabular.matrix import row_major
from crossdock._tabular.numbers import Target
from crossdock._tabular.options import Request
from crossdock._types.columns.column import Column, Text
from crossdock._types.columns.table import Table
from crossdock._types.numpy.arrays import object_array
from crossdock._types.numpy.dtypes import DType
from crossdock._types.numpy.tensors import build_tensor

_FLOAT32, _FLOAT64, _INT64 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)


def prepare(table: Table, request: Request, coding: Coding, nullable: Container[Any] = ()) -> Node:
    """The `nullable` features get the dtype that they would have with nulls, as in another chunk."""
    fields: dict[str, Node | int] = {}
    if request.stack:
        fields["x"] = _matrix(table, request, coding)
    else:
        for at, name in enumerate(coding.features):
            fields[str(at)] = _alone(table, request, coding, name, name in nullable)
    if request.label is not None:
        fields["y"] = _labels(table, request, coding)
    if request.weight is not None:
        fields["weight"] = _weights(table, request)
    members = {name: field for name, field in fields.items() if isinstance(field, Node)}
    stored = {name: field for name, field in fields.items() if isinstance(field, int)}
    meta = {"rows": table.rows, "stored": stored}
    return Node("crossdock::Prepared", meta, members={"coding": build_coding(coding), **members})


def field_name(key: str, coding: Coding) -> str:
    return f"column {coding.features[int(key)]!r}" if key.isdigit() else "the label"


def _numbers(
    column: Column, values: list[Any] | None, target: Target, unknown_is_missing: bool = False
) -> Array:
    if values is not None and not column.shape:
        return numbers.coded(column, values, target, unknown_is_missing=unknown_is_missing)
    if column.kind != "number":
        remedy = "Convert it to numbers" if target.is_feature else "Make the coding with the same label="
        raise target.fault(f"holds {column.kind} values here, but like= has no codes for it. {remedy}.")
    return numbers.fitted(column, target)


def _feature(table: Table, request: Request, coding: Coding, name: Any, dtype: DType) -> tuple[Column, Array]:
    column, shape = usable(table, name), coding.shapes.get(name, ())
    target = Target(
        name, dtype, request.dtype is not None, request.missing_by_column.get(name, request.missing)
    )
    if not table.rows:  # an empty column may not know its shape, or even its kind
        return Column("number", None), np.empty((0, *shape), dtype)
    if column.shape != shape:
        if not column.is_all_null:
            raise target.fault(
                f"has rows of shape {column.shape} here, but of shape {shape} in like=, or in another "
                "partition or chunk. Pad or cut them."
            )
        column = Column("number", np.zeros((table.rows, *shape), bool), np.ones((table.rows, *shape), bool))
    return column, _numbers(column, coding.categories.get(name), target, request.unknown_is_missing)


def _is_stored(column: Column, values: Array, dtype: DType) -> bool:
    return column.stored and values is column.values and values.dtype == dtype


def _matrix(table: Table, request: Request, coding: Coding) -> Node | int:
    dtype = _FLOAT32 if request.dtype is None else request.dtype
    parts = [_feature(table, request, coding, name, dtype) for name in coding.features]
    if coding.data is None:
        return row_major(parts, dtype)
    ((column, values),) = parts
    if _is_stored(column, values, dtype) and values.flags.c_contiguous:
        return table.position(coding.data)
    return row_major(parts, dtype, values.shape[1:])


def _alone(table: Table, request: Request, coding: Coding, name: Any, nullable: bool) -> Node | int:
    """One feature by itself. Text stays text, and numbers keep their dtype unless that cannot be."""
    column = usable(table, name)
    missing = request.missing_by_column.get(name, request.missing)
    if name in coding.text:
        return _text(table, Target(name, _INT64, False, missing))
    dtype: DType
    if name in coding.categories or column.kind != "number":
        dtype, has_nulls = _INT64, request.unknown_is_missing or bool((column.factorized[0] < 0).any())
    elif request.dtype is not None:
        dtype, has_nulls = request.dtype, False
    elif column.decimal:
        raise ConversionError(
            f"column {name!r} holds decimals, which floats would round. Pass dtype= or exclude=."
        )
    else:
        dtype, has_nulls = column.values.dtype, column.nulls is not None and bool(column.nulls.any())
    has_nulls |= nullable and request.dtype is None
    if has_nulls and missing != "error" and not numbers.holds(dtype, np.nan if missing == "nan" else missing):
        dtype = _FLOAT64
    column, values = _feature(table, request, coding, name, dtype)
    return (
        table.position(name)
        if _is_stored(column, values, dtype)
        else build_tensor(values.astype(dtype, copy=False))
    )


def _text(table: Table, target: Target) -> Node | int:
    column = table[target.name]
    if column.kind != "text":  # but it was in the table that like= names
        is_text = column.kind == "category" and all(isinstance(v, str | bytes) for v in column.categories)
        if not (is_text or column.is_all_null):
            raise target.fault("does not hold text here, but does in like=. Convert it to text.")
        codes = column.values if is_text else np.full(table.rows, -1)
        column = Column("text", Text(object_array([*column.categories, None])[codes]), codes < 0)
    if target.missing == "error" and column.nulls is not None and column.nulls.any():
        target.refuse_nulls(column.nulls)
    return table.position(target.name) if column.stored else default_builder_context(column.values.values)


def _labels(table: Table, request: Request, coding: Coding) -> Node:
    names, as_list = labels_of(table, request)
    if isinstance(coding.classes, dict):
        classes = coding.classes
    elif coding.classes is not None and len(names) > 1:
        raise ConversionError(
            f"like= has the classes of one label, but label= names {len(names)}. Make the coding with the "
            "same label=."
        )
    else:
        classes = {} if coding.classes is None else {names[0]: coding.classes}
    columns = [label_column(table, name) for name in names]
    whole = all(
        name in classes or column.kind != "number" or column.values.dtype.kind in "iu"
        for name, column in zip(names, columns, strict=True)
    )
    dtype = (_INT64 if whole else _FLOAT32) if request.label_dtype is None else request.label_dtype
    parts = []
    for name, column in zip(names, columns, strict=True):
        missing = request.missing_by_column.get(name, "error")
        target = Target(
            name, dtype, request.label_dtype is not None, missing, "label_dtype", is_feature=False
        )
        parts.append((column, _numbers(column, classes.get(name), target)))
    return row_major(parts, dtype, None if as_list else parts[0][1].shape[1:])


def _weights(table: Table, request: Request) -> Node:
    name = request.weight
    column = label_column(table, name)
    target = Target(name, _FLOAT32, True, request.missing_by_column.get(name, "error"), "", is_feature=False)
    if column.kind != "number" or column.shape:
        raise target.fault("cannot be the weight, since it does not hold one number for each row.")
    return row_major([(column, numbers.fitted(column, target))], _FLOAT32, ())
