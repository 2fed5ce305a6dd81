"""Which columns of a table the options name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from crossdock._errors import ConversionError, shortlist
from crossdock._tabular.options import Request
from crossdock._tabular.times import PARTS
from crossdock._types.columns.table import Table


def listed(names: Any, *tables: Table) -> list[Any]:
    """A tuple is one name if a table has such a column, and else a list of names."""
    if isinstance(names, list) or (isinstance(names, tuple) and not any(names in table for table in tables)):
        return list(names)
    return [] if names is None else [names]


def labels_of(table: Table, request: Request) -> tuple[list[Any], bool]:
    """The label columns, and whether they were given as a list."""
    labels = listed(request.label, table)
    if request.label is not None and not labels:
        raise ConversionError("label= is an empty list. Name a column, or leave label= out.")
    return labels, request.label is not None and labels != [request.label]


def column_of(name: Any, table: Table) -> Any:
    """The column that `name` is, or is the part of a time in."""
    if name in table or not isinstance(name, str):
        return name
    column, _, part = name.rpartition("_")
    return column if part in PARTS and column in table else name


def check_columns(table: Table, request: Request, like: Table | None, *, may_lack_excluded: bool) -> None:
    for option in ("label", "weight", "data", "features", "keep"):
        for name in listed(getattr(request, option), table):
            if name not in table:
                raise table.no_such_column(name, option)
    # The options that made the training set may name columns, such as its label, that a later table lacks.
    tables = [table] if like is None else [table, like]
    by_column = request.missing if isinstance(request.missing, dict) else ()
    for option, names in (
        ("exclude", [] if may_lack_excluded else listed(request.exclude, *tables)),
        ("missing", [column_of(name, table) for name in by_column]),
    ):
        for name in names:
            if not any(name in each for each in tables):
                raise table.no_such_column(name, option)


def feature_columns(table: Table, request: Request) -> list[Any]:
    others = {name for each in (request.label, request.weight, request.keep) for name in listed(each, table)}
    excluded = set(listed(request.exclude, table))
    chosen = request.data if request.data is not None else request.features
    if "inputs" in request.steps:
        named = (name for names in request.steps["inputs"].values() for name in listed(names, table))
        chosen = list(dict.fromkeys(column_of(name, table) for name in named))
        for name in chosen:
            if name not in table:
                raise table.no_such_column(name, "inputs")
    if chosen is None:
        left_out = others | excluded | table.index_names
        features = [name for name in table.names if name not in left_out]
    else:
        features = [name for name in listed(chosen, table) if name not in excluded]
        if len(set(features)) < len(features):
            raise ConversionError(f"features= names a column twice: {shortlist(features)}.")
    if not features:
        raise ConversionError(f"no column is left as input. The table has {shortlist(table.names)}.")
    return features


def check_agrees(table: Table, request: Request, features: list[Any], data: Any) -> None:
    """With the `features` and `data` of a Coding."""
    for name in features:
        if name not in table:
            raise ConversionError(
                f"like= has the feature {name!r}, which this table lacks. If it is no feature, such as the "
                "label of the training table, name it in exclude=."
            )
    if request.features is not None or request.data is not None:
        agrees = set(feature_columns(table, request)) == set(features) and request.data == data
    else:
        left_out = (request.label, request.weight, request.exclude)
        agrees = set(features).isdisjoint(name for names in left_out for name in listed(names, table))
    if not agrees:
        raise ConversionError(
            f"like= has the features {shortlist(features)}, which is not what label=, weight=, "
            "features=, exclude= and data= select here. Make the coding with the same options."
        )


def is_free(column: str, options: Mapping[str, Any], features: Iterable[Any]) -> bool:
    """Whether neither the options nor the `features` of like= say anything of `column` or of the label."""
    inputs = options.get("inputs")
    roles = [options.get(option) for option in ("features", "exclude", "data", "weight", "keep")]
    for names in (*roles, features, *(inputs.values() if isinstance(inputs, Mapping) else ())):
        each = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        if any(isinstance(name, str) and name == column for name in each):
            return False
    return "label" not in options
