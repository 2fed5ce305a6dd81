"""The Coding: which columns are the input, and all that turns their values into numbers."""

from __future__ import annotations

import copy
import dataclasses
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crossdock import ArgumentValueError, ConversionError, Node, default_resolver_context, shortlist
from crossdock.extend import TitledTable, checked, inline, once
from crossdock_tables._codings.options import LEARNED, Policy
from crossdock_tables._codings.profiles import Feature
from crossdock_tables._codings.serving.transform import transform
from crossdock_tables._frames.basics import DType, inline_items
from crossdock_tables._frames.columns.table import canonical
from crossdock_tables._frames.typenames import ITEMS

CODING = "crossdock::Coding"
CODING_WITH_STEPS = "crossdock::CodingWithSteps"  # which the first release would misread

_PLAIN = ("features", "categories", "classes", "shapes", "data", "text", "dtypes")
_OF_FORM = ("stack", "dtype")  # a reader that ignores these gives the same numbers


@dataclass(frozen=True, kw_only=True, repr=False)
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
    dtypes: dict[Any, tuple[str, bool]] = field(default_factory=dict, compare=False)
    """The dtype that a feature had in training, and whether it had nulls. `transform` reads it as that."""

    @property
    def cardinalities(self) -> dict[Any, int]:
        """The number of codes of each coded feature, *other* included."""
        features = () if self.missing is None else self._features
        policies = (self._policy(each, "error") for each in features if each.name in self.categories)
        has_other = self.unknown == "other" or "rare" in self.steps or any(p in LEARNED for p in policies)
        return {name: len(values) + has_other for name, values in self.categories.items()}

    @property
    def feature_names(self) -> list[str]:
        """A name for each column of the feature matrix. A vector `v` is spread into `v_0`, `v_1`, ..."""
        counts = self.cardinalities
        names: list[str] = []
        plain: dict[str, int] = {}
        for feature in self._features:
            ends: Any = np.ndindex(self.shapes.get(name := feature.name, ()))
            if feature.is_onehot:
                ends = [(value,) for value in [*self.categories[name], "(other)"][: counts[name]]]
            elif name not in self.shapes:
                plain.setdefault(str(name), len(names))
            names += ["_".join(map(str, (name, *end))) for end in ends]
        return _distinct(names, plain)

    def transform(
        self, rows: Any, *, framework: str | None = None, stack: bool | None = None, dtype: Any = None
    ) -> Any:
        """The input of a model, as in training. `rows` is a dict for one row, a list of dicts, or a table."""
        stack = self.stack is not False if stack is None else stack
        return transform(self, rows, framework, stack, self.dtype if dtype is None else dtype)

    def decode(self, codes: Any) -> Any:
        """The classes that `codes` stand for, in lists of the same shape. Several labels lie side by side."""
        if self.classes is None:
            raise ArgumentValueError("this Coding has no classes: its label holds numbers, or it had none.")
        array = np.asarray(codes.tolist() if hasattr(codes, "tolist") else codes)
        if not isinstance(self.classes, dict):
            return _decoded(array, self.classes).tolist()
        if array.shape[-1:] != (len(self.classes),):
            raise ArgumentValueError(
                f"the last axis must have a code for each of {shortlist(self.classes)}, but the codes have "
                f"the shape {array.shape}."
            )
        labels = [_decoded(array[..., at], classes) for at, classes in enumerate(self.classes.values())]
        return np.stack(labels, axis=-1).tolist()

    def __repr__(self) -> str:
        given = _fields(self)
        shown = [name for name in given if name in _PLAIN or _is_set(given[name])]
        shown = [name for name in shown if name != "dtypes" and (name, given[name]) != ("stack", True)]
        return f"Coding({', '.join(f'{name}={given[name]!r}' for name in shown)})"

    def _repr_html_(self) -> str:
        return self._table(f"Coding of {len(self.features)} features").html()

    def _table(self, title: str) -> TitledTable:
        counts, inputs = self.cardinalities, {key: set(names) for key, names in self.inputs.items()}
        rows = [(each.name, *self._described(each, counts, inputs)) for each in self._features]
        classes = self.classes if isinstance(self.classes, dict) else {"": self.classes or []}
        rows += [(name, "label", shortlist(values, 8), "") for name, values in classes.items() if values]
        width = 3 + any(row[3] for row in rows)
        header = ("column", "role", "codes from 0 up", "steps")
        return TitledTable(title, header[:width], [row[:width] for row in rows])

    def _described(
        self, feature: Feature, counts: Mapping[Any, int], inputs: Mapping[Any, set[Any]]
    ) -> tuple[str, str, str]:
        name, policy, steps = feature.name, self._policy(feature, "error"), []
        values = self.categories.get(name)
        role = "text" if feature.is_text else "number" if values is None else "category"
        if name in self.pad:
            role, length = "list", self.steps.get("length", "the longest in the batch")
            steps.append(f"padded with {self.pad[name]} to {length}")
        elif name in self.shapes or feature.is_uncoded:
            role = f"vector {self.shapes[name]}" if name in self.shapes else "uncoded"
        if name in self.fills and policy in LEARNED:
            steps.append(f"nulls are the {policy}, {_short(self.fills[name])}")
        elif policy != "error" and name not in self.pad and not feature.is_uncoded:
            steps.append(f"nulls are {'other' if policy in LEARNED else policy}")
        if name in self.scales:
            steps.append("scaled by mean {} and deviation {}".format(*map(_short, self.scales[name])))
        if values is not None and counts[name] > len(values):
            rare = found if isinstance(found := self.rare.get(name, 0), int) else len(found)
            steps.append(f"other is {len(values)}" + f", with {rare:,} rare values" * bool(rare))
        steps += ["one-hot"] * feature.is_onehot
        steps += [f"in {feature.zone}"] * (feature.zone is not None)
        steps += [f"in the input {key!r}" for key, names in inputs.items() if name in names]
        return role, shortlist(values, 8) if values else "", "; ".join(steps)

    def __getstate__(self) -> dict[str, Any]:
        return _fields(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_fields(Coding(features=[])) | state)

    @property
    def _features(self) -> list[Feature]:
        text, onehot, uncoded, found = set(self.text), set(self.onehot), set(self.uncoded), []
        for column in self.features:
            for part in self.times.get(column) or [None]:  # type: ignore[list-item]
                name, zone = column if part is None else f"{column}_{part}", self.zones.get(column)
                found.append(Feature(name, column, part, zone, name in text, name in onehot, name in uncoded))
        return found

    @property
    def _matrices(self) -> dict[Any, list[Feature]]:
        """The features of each input or, under the key None, of the one matrix."""
        if not self.inputs:
            return {None: self._features}
        by_name = {feature.name: feature for feature in self._features}
        return {key: [by_name[name] for name in names] for key, names in self.inputs.items()}

    def _is_all_codes(self, features: list[Feature]) -> bool:
        """Such an input is int64, for an embedding."""
        return bool(self.inputs) and all(
            each.name in self.categories and not each.is_onehot for each in features
        )

    def _policy(self, feature: Feature, default: Policy) -> Policy:
        if not isinstance(self.missing, dict):
            return default if self.missing is None else self.missing
        return self.missing.get(feature.name, self.missing.get(feature.column, default))

    def _missing(self, feature: Feature, default: Policy) -> Any:
        """What a null becomes: "error", "nan", a number, or the numbers of a vector."""
        name, policy = feature.name, self._policy(feature, default)
        if policy not in LEARNED:
            return policy
        return len(self.categories[name]) if name in self.categories else self.fills.get(name, "nan")

    def _dtype(self, name: Any) -> DType:
        """Of a feature in training."""
        return np.dtype(self.dtypes[name][0] if name in self.dtypes else np.float64)

    @property
    def _unknown(self) -> str:
        return self.unknown or ("other" if "rare" in self.steps else "error")

    @once
    def _worked_out(self) -> _WorkedOut:
        return _WorkedOut(self)

    def _refreshed(self) -> Coding:
        """Its lists can be edited, so what was worked out from them may be out of date."""
        if "_worked_out" in vars(self) and self._worked_out.fields != _fields(self):
            del vars(self)["_worked_out"]
        return self


class _WorkedOut:
    """What takes as long as the categories are many, and so is done once."""

    def __init__(self, coding: Coding) -> None:
        self.fields = {
            name: {k: copy.copy(v) for k, v in each.items()} if isinstance(each, dict) else copy.copy(each)
            for name, each in _fields(coding).items()
        }
        self.memo: dict[Any, Any] = {}

    @once
    def codes(self) -> dict[Any, dict[Any, int]]:
        rare = {name: each for name, each in self.fields["rare"].items() if not isinstance(each, int)}
        return {
            name: dict.fromkeys(rare.get(name, ()), len(values))
            | {value: code for code, value in enumerate(values)}
            for name, values in self.fields["categories"].items()
        }

    @once
    def node(self) -> Node:
        fields = {name: each for name, each in self.fields.items() if name in _PLAIN or _is_set(each)}
        if "zones" in fields:
            fields["zones"] = {name: inline.encode_zone(zone) for name, zone in fields["zones"].items()}
        typename = CODING_WITH_STEPS if fields.keys() - {*_PLAIN, *_OF_FORM} else CODING
        return Node(typename, members={"fields": inline_items([fields])})

    @property
    def json(self) -> bytes:
        return bytes(self.node.members["fields"].open().buffers["json"])

    @once
    def digest(self) -> str:
        return hashlib.sha256(self.json).hexdigest()


def _fields(coding: Coding) -> dict[str, Any]:
    return {name: getattr(coding, name) for name in Coding.__dataclass_fields__}


def _is_set(value: Any) -> bool:
    return value not in (None, [], {})


def _distinct(names: list[str], owners: dict[str, int]) -> list[str]:
    """The place in `owners`, or else the first, keeps each name. The others end in ~2, ~3 and so on."""
    taken, numbers = set(names), dict.fromkeys(names, 1)
    for at, name in enumerate(names):
        if owners.setdefault(name, at) != at:
            while names[at] in taken:
                numbers[name] += 1
                names[at] = f"{name}~{numbers[name]}"
            taken.add(names[at])
    return names


def _short(numbers: Any) -> str:
    return "[...]" if isinstance(numbers, list) else f"{numbers:.6g}"


def _decoded(codes: Any, classes: list[Any]) -> Any:
    if codes.dtype.kind not in "biuf" or not (is_code := np.isin(codes, np.arange(len(classes)))).all():
        stranger = codes.flat[0] if codes.dtype.kind not in "biuf" else codes[~is_code][0]
        raise ConversionError(
            f"{stranger} is not the code of one of the {len(classes)} classes. From scores or probabilities, "
            "take the argmax first."
        )
    return np.fromiter(classes, object, len(classes))[codes.astype(np.intp).ravel()].reshape(codes.shape)


def build_coding(coding: Coding, builders: object = None) -> Node:
    node = coding._refreshed()._worked_out.node
    return Node(node.typename, members=node.members)


def coding_from_json(json: bytes) -> Coding:
    fields = Node(ITEMS, {"layout": "inline"}, {"json": json})
    return resolve_coding(Node(CODING_WITH_STEPS, members={"fields": fields}), default_resolver_context)


@checked
def resolve_coding(node: Node, resolvers: Any) -> Coding:
    (fields,) = resolvers.default(node.members["fields"])
    fields["features"] = list(map(canonical, fields["features"]))
    fields["zones"] = {name: inline.decode_zone(zone) for name, zone in fields.get("zones", {}).items()}
    return Coding(
        **{each.name: fields[each.name] for each in dataclasses.fields(Coding) if each.name in fields}
    )
