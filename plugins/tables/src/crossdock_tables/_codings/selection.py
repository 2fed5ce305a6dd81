"""Which columns of a table the options name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from crossdock import ConversionError, shortlist
from crossdock_tables._codings.options import Settings
from crossdock_tables._codings.times import PARTS
from crossdock_tables._frames.columns.table import Table

# What pandas calls an index that it has written to a CSV file and read again, or has given to Arrow.
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


def listed(names: Any, *tables: Table) -> list[Any]:
    """A tuple is one name if a table has such a column, and else a list of names."""
    if isinstance(names, list) or (isinstance(names, tuple) and not any(names in table for table in tables)):
        return list(names)
    return [] if names is None else [names]


def labels_of(table: Table, settings: Settings) -> tuple[list[Any], bool]:
    """The label columns, and whether they were given as a list."""
    labels = listed(settings.label, table)
    if settings.label is not None and not labels:
        raise ConversionError("label= is an empty list. Name a column, or leave label= out.")
    return labels, settings.label is not None and labels != [settings.label]


def column_of(name: Any, table: Table) -> Any:
    """The column that `name` is, or is the part of a time in."""
    if name in table or not isinstance(name, str):
        return name
    column, _, part = name.rpartition("_")
    return column if part in PARTS and column in table else name


def check_columns(table: Table, settings: Settings, like: Table | None, *, may_lack_excluded: bool) -> None:
    for option in ("label", "weight", "data", "features", "keep"):
        for name in listed(getattr(settings, option), table):
            if name not in table:
                raise table.no_such_column(name, option)
    # The options that made the training set may name columns, such as its label, that a later table lacks.
    tables = [table] if like is None else [table, like]
    by_column = settings.missing if isinstance(settings.missing, dict) else ()
    for option, names in (
        ("exclude", [] if may_lack_excluded else listed(settings.exclude, *tables)),
        ("missing", [column_of(name, table) for name in by_column]),
    ):
        for name in names:
            if not any(name in each for each in tables):
                raise table.no_such_column(name, option)


def feature_columns(table: Table, settings: Settings, *, has_horizon: bool = False) -> list[Any]:
    """Where y lies after the rows of x, the label's past is a feature."""
    roles = None if has_horizon else settings.label, settings.weight, settings.keep
    others = {name for each in roles for name in listed(each, table)}
    excluded = set(listed(settings.exclude, table))
    chosen = settings.data if settings.data is not None else settings.features
    if "inputs" in settings.steps:
        named = (name for names in settings.steps["inputs"].values() for name in listed(names, table))
        chosen = list(dict.fromkeys(column_of(name, table) for name in named))
        for name in chosen:
            if name not in table:
                raise table.no_such_column(name, "inputs")
    if chosen is None:
        left_out = others | excluded | table.index_names
        features = [name for name in table.names if name not in left_out and not _is_saved_index(name)]
    else:
        features = [name for name in listed(chosen, table) if name not in excluded]
        if len(set(features)) < len(features):
            raise ConversionError(f"features= names a column twice: {shortlist(features)}.")
    if not features:
        raise ConversionError(f"no column is left as input. The table has {shortlist(table.names)}.")
    return features


def _is_saved_index(name: Any) -> bool:
    return isinstance(name, str) and _SAVED_INDEX.fullmatch(name) is not None


def are_named(settings: Settings) -> bool:
    """Whether the options name each feature, rather than taking what is left."""
    return settings.features is not None or settings.data is not None or "inputs" in settings.steps


def refuse_label_as_feature(
    table: Table, settings: Settings, features: list[Any], *, has_horizon: bool
) -> None:
    labels = listed(settings.label, table)
    is_autoencoder = settings.data is not None or set(labels) == set(features)
    may_pick_columns = not settings.stack and (settings.stack_is_given or "pad" in settings.steps)
    leaked = [name for name in labels if name in features and not has_horizon]
    if leaked and not (is_autoencoder or may_pick_columns):
        raise ConversionError(
            f"the label {shortlist(leaked)} is among the features, so a model could read its answer. Leave "
            "it out of them, or name it in exclude=."
        )
    if settings.stack and not are_named(settings) and "label" in features and "label" not in labels:
        raise ConversionError(
            "the column 'label' would be a feature, so a model could read its answer. Pass label='label', or "
            "exclude='label'. If it is a feature, name it in features=."
        )


def check_agrees(
    table: Table, settings: Settings, features: list[Any], data: Any, *, has_horizon: bool
) -> None:
    """With the `features` and `data` of a Coding."""
    for name in features:
        if name not in table:
            raise ConversionError(
                f"like= has the feature {name!r}, which this table lacks. If it is no feature, such as the "
                "label of the training table, name it in exclude=."
            )
    if settings.features is not None or settings.data is not None:
        agrees = set(feature_columns(table, settings)) == set(features) and settings.data == data
    else:
        left_out = (None if has_horizon else settings.label, settings.weight, settings.exclude)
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
