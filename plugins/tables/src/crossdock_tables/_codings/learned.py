"""What was learned from a table: plain values, which are all that a Coding stores and pickles."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from crossdock_tables._codings.options import Policy

FIRST_FIELDS = ("features", "categories", "classes", "shapes", "data", "text", "dtypes")


@dataclass(frozen=True, kw_only=True, repr=False)
class Learned:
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
    missing: Policy | dict[Any, Policy] | None = field(default=None, compare=False)
    """`missing=` as it was given, and "nan" where the framework left nulls missing."""
    unknown: str | None = field(default=None, compare=False)
    """`unknown=` as it was given."""
    dtype: str | None = field(default=None, compare=False)
    """The name of `dtype=`, if that was given."""
    stack: bool | None = field(default=None, compare=False)
    """Whether the input was a matrix or a dict of columns. None if `coding()` was not told."""
    steps: dict[str, Any] = field(default_factory=dict)
    """The other options that it remembers, such as `scale=` and `length=`, as they were given."""
    fills: dict[Any, Any] = field(default_factory=dict)
    """The mean or median that fills the nulls of a feature."""
    scales: dict[Any, tuple[Any, Any]] = field(default_factory=dict)
    """The mean and deviation of each scaled feature."""
    rare: dict[Any, int | list[Any]] = field(default_factory=dict)
    """How many values were too rare for `categories`, or which, if an unknown one is not *other* too."""
    onehot: list[Any] = field(default_factory=list)
    """The coded features that are a 0 or 1 for each code."""
    times: dict[Any, list[str]] = field(default_factory=dict)
    """The parts that replace each timestamp or date column. Above, each is a feature named `COLUMN_PART`."""
    zones: dict[Any, Any] = field(default_factory=dict)
    """The zone in which each of those columns is read, if it has one."""
    inputs: dict[Any, list[Any]] = field(default_factory=dict)
    """The features of each matrix, if `inputs=` asked for several."""
    pad: dict[Any, float] = field(default_factory=dict)
    """The number that fills each padded column."""
    uncoded: list[Any] = field(default_factory=list)
    """The features that have no numeric meaning, and come as they are."""
    windows: dict[str, Any] = field(default_factory=dict)
    """For the windows of a table: `window`, `horizon`, `group`, `time` and `every`, and the time's `zone`."""
    has_boolean_label: bool | None = field(default=None, compare=False)
    """True if all its labels hold booleans, which have no `classes`."""
    dtypes: dict[Any, tuple[str, bool]] = field(default_factory=dict, compare=False)
    """The dtype that a feature had in training, and whether it had nulls. `transform` reads it as that."""


def fields_in(learned: Learned) -> dict[str, Any]:
    return {name: getattr(learned, name) for name in Learned.__dataclass_fields__}


def telling_fields(learned: Learned) -> dict[str, Any]:
    """Those that every release has, and the others where they are set."""
    fields = fields_in(learned).items()
    return {name: each for name, each in fields if name in FIRST_FIELDS or each not in (None, [], {})}
