"""The labels and the weights of a table, each as a tensor."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from crossdock._errors import ArgumentValueError, ConversionError
from crossdock._kernel.buffers import Array
from crossdock._node import Node
from crossdock._tabular import profiles
from crossdock._tabular.matrix import numbers
from crossdock._tabular.matrix.numbers import FLOAT32, INT64, Target, not_numbers
from crossdock._tabular.matrix.row_major import Parts, row_major
from crossdock._tabular.options import LEARNED, Request
from crossdock._tabular.selection import labels_of
from crossdock._types.columns.column import Column
from crossdock._types.columns.table import Table

if TYPE_CHECKING:
    from crossdock._tabular.coding import Coding


def labels(table: Table, request: Request, coding: Coding) -> Node:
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
    found = {name: _profile(table, name) for name in names}
    whole = (
        name in classes or each.kind != "number" or each.dtype.kind in "iu" for name, each in found.items()
    )
    dtype = request.label_dtype or (INT64 if all(whole) else FLOAT32)

    def label(name: Any, block: Table) -> tuple[Column, Array]:
        may_round, missing = request.label_dtype is not None, missing_of(name, coding.missing)
        target = Target(name, dtype, may_round, missing, "label_dtype", False, block.first_row)
        own = table.notes(table.position(name)).class_names
        return block[name], _label(block[name].with_shape(found[name].shape), own, classes.get(name), target)

    shape = (sum(math.prod(found[name].shape) for name in names),) if as_list else found[names[0]].shape
    return row_major(table, lambda block: [label(name, block) for name in names], dtype, shape)


def _label(column: Column, own: list[str] | None, classes: list[Any] | None, target: Target) -> Array:
    """`own` are the names that the column's integers have, if another library has noted some."""
    if own is not None and classes and classes != own and isinstance(classes[0], str):
        is_named = ~column.null_or_nan() & (column.values >= 0) & (column.values < len(own))
        codes = np.where(is_named, column.values.astype(np.int64), -1)
        column, own = Column("category", codes, categories=own), None
    if classes is not None and classes != own and not column.shape:
        index = {value: code for code, value in enumerate(classes)}
        return numbers.coded(column, index, len(classes), target, "error")
    if column.kind != "number":
        raise target.fault(
            f"holds {column.kind} values here, but like= has no codes for it. Make the coding with the same "
            "label=."
        )
    return numbers.fitted(column, target)


def weights(table: Table, name: Any, coding: Coding) -> Node:
    found, missing = _profile(table, name), missing_of(name, coding.missing)
    if found.kind != "number" or found.shape:
        raise ConversionError(
            f"column {name!r} cannot be the weight, since it does not hold one number for each row."
        )

    def parts(block: Table) -> Parts:
        target = Target(name, FLOAT32, True, missing, "", False, block.first_row)
        return [(block[name], numbers.fitted(block[name], target))]

    return row_major(table, parts, FLOAT32, ())


def _profile(table: Table, name: Any) -> profiles.Profile:
    found = profiles.profile(table, profiles.Feature(name, name))
    if found.kind == "other":
        raise not_numbers(name, found.holds, "Convert it to numbers first.")
    return found


def missing_of(name: Any, missing: Any) -> Any:
    """A label or weight is filled only where a dict names it."""
    policy = missing.get(name, "error") if isinstance(missing, dict) else "error"
    if policy in LEARNED:
        raise ArgumentValueError(f"missing= cannot fill {name!r} with its {policy}: it is no feature.")
    return policy
