"""The labels and the weights of a table, each as a tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from crossdock import ArgumentValueError, ConversionError, Node
from crossdock_tables._codings import numbers, profiles
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.matrix import codes
from crossdock_tables._codings.matrix.integers import are_integers
from crossdock_tables._codings.matrix.row_major import Parts, row_major
from crossdock_tables._codings.numbers import FLOAT32, INT64, Target, not_numbers
from crossdock_tables._codings.options import LEARNED, Settings
from crossdock_tables._codings.padding import fitted_lists, items_of, lists_in
from crossdock_tables._codings.selection import labels_of
from crossdock_tables._frames.basics import Array, DType
from crossdock_tables._frames.columns.column import RAGGED, Column
from crossdock_tables._frames.columns.table import Table

_CONVERT = "Convert it to numbers first."


def labels(table: Table, settings: Settings, coder: Coder, fractional: Container[Any]) -> Node:
    names, as_list = labels_of(table, settings)
    if isinstance(coder.classes, dict):
        classes = coder.classes
    elif coder.classes is not None and len(names) > 1:
        raise ConversionError(
            f"like= has the classes of one label, but label= names {len(names)}. Make the coding with the "
            "same label=."
        )
    else:
        classes = {} if coder.classes is None else {names[0]: coder.classes}
    found = {name: check_label(name, profiles.profile(table, profiles.Feature(name, name))) for name in names}
    whole = (
        name in classes or each.kind != "number" or each.dtype.kind in "iu" for name, each in found.items()
    )
    dtype = settings.label_dtype or (INT64 if all(whole) else FLOAT32)

    def label(name: Any, block: Table) -> tuple[Column, Array]:
        target = _target(name, dtype, settings, coder, block)
        target.is_integers = lambda: name not in fractional and are_integers(table, name)
        own = table.metadata(table.position(name)).class_names
        column = block[name].with_shape(found[name].shape)
        return block[name], _label(column, own, classes.get(name), coder, target)

    shape = (sum(math.prod(found[name].shape) for name in names),) if as_list else found[names[0]].shape
    return row_major(table, lambda block: [label(name, block) for name in names], dtype, shape)


def padded_label(
    table: Table, settings: Settings, coder: Coder
) -> tuple[Any, DType, Callable[[Table], Any]] | None:
    """If pad= names the label: its name, its dtype, and a function from a block to its lists."""
    names, as_list = labels_of(table, settings)
    if not (padded := [name for name in names if name in coder.pad]):
        return None
    name = padded[0]
    if as_list:
        raise ConversionError(
            f"the label {name!r} is padded, so it cannot lie beside others. Pass label={name!r}, not a list."
        )

    def is_whole(block: Table) -> bool:
        lists = lists_in(block, name)
        return "null" in str(lists.type) or items_of(lists, name).dtype.kind in "iu"

    dtype = settings.label_dtype or (INT64 if all(table.each(is_whole)) else FLOAT32)
    return name, dtype, lambda block: fitted_lists(block, _target(name, dtype, settings, coder, block))


def check_label(name: Any, found: profiles.Profile) -> profiles.Profile:
    """The profile of a label that is not padded, if it can become numbers."""
    if found.kind == "other":
        padding = f"Name it in pad= with the number that fills it, as in pad={{{name!r}: -100}}."
        raise not_numbers(name, found.holds, padding if found.holds == RAGGED else _CONVERT)
    return found


def _target(name: Any, dtype: DType, settings: Settings, coder: Coder, block: Table) -> Target:
    may_round, missing = settings.label_dtype is not None, missing_of(name, coder.missing)
    return Target(name, dtype, may_round, missing, "label_dtype", False, block.first_row)


def _label(
    column: Column, own: list[str] | None, classes: list[Any] | None, coder: Coder, target: Target
) -> Array:
    """`own` are the names that the column's integers have, if another library has noted some."""
    if own is not None and classes and classes != own and isinstance(classes[0], str):
        is_named = ~column.null_or_nan() & (column.values >= 0) & (column.values < len(own))
        named = np.where(is_named, column.values.astype(np.int64), -1)
        column, own = Column("category", named, categories=own), None
    if classes is not None and classes != own and not column.shape:
        return codes.coded(column, codes.of_label(coder, target.name), target)
    if column.kind != "number":
        raise target.fault(
            f"holds {column.kind} values here, but like= has no codes for it. Make the coding with the same "
            "label=."
        )
    return numbers.fitted(column, target)


def weights(table: Table, name: Any, coder: Coder) -> Node:
    found, missing = profiles.profile(table, profiles.Feature(name, name)), missing_of(name, coder.missing)
    if found.kind == "other":
        raise not_numbers(name, found.holds, _CONVERT)
    if found.kind != "number" or found.shape:
        raise ConversionError(
            f"column {name!r} cannot be the weight, since it does not hold one number for each row."
        )

    def parts(block: Table) -> Parts:
        target = Target(name, FLOAT32, True, missing, "", False, block.first_row)
        return [(block[name], numbers.fitted(block[name], target))]

    return row_major(table, parts, FLOAT32, ())


def missing_of(name: Any, missing: Any) -> Any:
    """A label or weight is filled only where a dict names it."""
    policy = missing.get(name, "error") if isinstance(missing, dict) else "error"
    if policy in LEARNED:
        raise ArgumentValueError(f"missing= cannot fill {name!r} with its {policy}: it is no feature.")
    return policy
