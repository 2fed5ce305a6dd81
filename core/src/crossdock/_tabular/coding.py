"""Which columns are the input, and what each category and class is numbered."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crossdock._errors import ConversionError, shortlist
from crossdock._kernel.display import TitledTable
from crossdock._node import Node
from crossdock._tabular.options import Request
from crossdock._types.checks import checked
from crossdock._types.columns.column import Column
from crossdock._types.columns.table import Table, canonical
from crossdock._types.python.items import build_items, read_items

CODING = "crossdock::Coding"


@dataclass(frozen=True, kw_only=True)
class Coding:
    """How a table became numbers. Pass it as `like=` to code another table the same way."""

    features: list[Any]
    """The input columns, in order."""
    categories: dict[Any, list[Any]] = field(default_factory=dict)
    """For each coded feature, its values: the one at index i has the code i."""
    classes: list[Any] | dict[Any, list[Any]] | None = None
    """The same for a coded label, else None. For a list of labels, a dict by column."""
    shapes: dict[Any, tuple[int, ...]] = field(default_factory=dict)
    """For each vector feature, the shape of one row."""
    data: Any = None
    """The column that is the whole input, if `data=` named one."""
    text: list[Any] = field(default_factory=list)
    """The features that are text. Unless they are stacked into a matrix, they are not coded."""

    @property
    def feature_names(self) -> list[str]:
        """A name for each column of the feature matrix. A vector `v` is spread into `v_0`, `v_1`, ..."""
        return [
            "_".join(map(str, (name, *index)))
            for name in self.features
            for index in np.ndindex(self.shapes.get(name, ()))
        ]

    def _repr_html_(self) -> str:
        return TitledTable(f"Coding of {len(self.features)} features", HEADER, described(self)).html()


HEADER = ("column", "role", "codes from 0 up")


def described(coding: Coding) -> list[tuple[Any, str, str]]:
    """A row for each column, under HEADER."""

    def role(name: Any) -> str:
        if name in coding.shapes:
            return f"vector {coding.shapes[name]}"
        return "text" if name in coding.text else "category" if name in coding.categories else "number"

    classes = coding.classes if isinstance(coding.classes, dict) else {"": coding.classes or []}
    rows = [(name, role(name), coding.categories.get(name)) for name in coding.features]
    rows += [(name, "label", values) for name, values in classes.items() if values]
    return [(name, kind, shortlist(values, 8) if values else "") for name, kind, values in rows]


def build_coding(coding: Coding, builders: object = None) -> Node:
    fields = {field.name: getattr(coding, field.name) for field in dataclasses.fields(coding)}
    return Node(CODING, members={"fields": build_items([fields], None)})


@checked
def resolve_coding(node: Node, resolvers: Any) -> Coding:
    (fields,) = read_items(node.members["fields"], resolvers)  # type: ignore[arg-type]
    fields["features"] = list(map(canonical, fields["features"]))
    return Coding(**{field.name: fields[field.name] for field in dataclasses.fields(Coding)})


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


def _check_columns(table: Table, request: Request, like: Coding | Table | None) -> None:
    for option in ("label", "weight", "data", "features"):
        for name in listed(getattr(request, option), table):
            if name not in table:
                raise table.no_such_column(name, option)
    # The options that made the training set may name columns, such as its label, that a later table lacks.
    tables = [table, like] if isinstance(like, Table) else [table]
    for option, names in (
        ("exclude", listed(request.exclude, *tables)),
        ("missing", request.missing_by_column),
    ):
        for name in names:
            if not any(name in each for each in tables) and not (
                option == "exclude" and isinstance(like, Coding)
            ):
                raise table.no_such_column(name, option)


def _features(table: Table, request: Request) -> list[Any]:
    targets = {*listed(request.label, table), *listed(request.weight, table)}
    excluded = set(listed(request.exclude, table))
    chosen = request.data if request.data is not None else request.features
    if chosen is None:
        left_out = targets | excluded | table.index_names
        features = [name for name in table.names if name not in left_out]
    else:
        features = [name for name in listed(chosen, table) if name not in excluded]
        if len(set(features)) < len(features):
            raise ConversionError(f"features= names a column twice: {shortlist(features)}.")
    if not features:
        raise ConversionError(f"no column is left as input. The table has {shortlist(table.names)}.")
    return features


def usable(
    table: Table, name: Any, remedy: str = "Convert it to numbers, or leave it out with exclude=."
) -> Column:
    column = table[name]
    if column.kind == "other":
        raise ConversionError(
            f"column {name!r} holds {column.values}, which has no numeric meaning. {remedy}"
        )
    return column


def label_column(table: Table, name: Any) -> Column:
    return usable(table, name, "Convert it to numbers first.")


def _values(column: Column) -> list[Any]:
    return column.categories if column.kind == "category" else sorted(column.factorized[1])


def _own_coding(table: Table, request: Request) -> Coding:
    columns = {name: usable(table, name) for name in _features(table, request)}
    coded = ("category", "text") if request.stack else ("category",)  # unstacked, text stays text
    labels, as_list = labels_of(table, request)
    classes = {name: _values(table[name]) for name in labels if label_column(table, name).kind != "number"}
    return Coding(
        features=list(columns),
        categories={name: _values(column) for name, column in columns.items() if column.kind in coded},
        classes=classes if as_list else next(iter(classes.values()), None),
        shapes={name: column.shape for name, column in columns.items() if column.shape},
        data=request.data,
        text=[name for name, column in columns.items() if column.kind == "text"],
    )


def make_coding(table: Table, request: Request, like: Coding | Table | None) -> Coding:
    _check_columns(table, request, like)
    if like is None:
        return _own_coding(table, request)
    if isinstance(like, Table):
        try:
            _check_columns(like, request, table)
            like = _own_coding(like, request)
        except ConversionError as error:
            raise ConversionError(f"in the table that like= names, {error}") from None
    _check_agrees(table, request, like)
    return like


def _check_agrees(table: Table, request: Request, like: Coding) -> None:
    for name in like.features:
        if name not in table:
            raise ConversionError(
                f"like= has the feature {name!r}, which this table lacks. If it is no feature, such as the "
                "label of the training table, name it in exclude=."
            )
    if request.features is not None or request.data is not None:
        agrees = set(_features(table, request)) == set(like.features) and request.data == like.data
    else:
        left_out = (request.label, request.weight, request.exclude)
        agrees = set(like.features).isdisjoint(name for names in left_out for name in listed(names, table))
    if not agrees:
        raise ConversionError(
            f"like= has the features {shortlist(like.features)}, which is not what label=, weight=, "
            "features=, exclude= and data= select here. Make the coding with the same options."
        )
