"""What is worked out from a Coding, for all that makes numbers with it."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from crossdock import Node
from crossdock.extend import inline, once
from crossdock_tables._codings.learned import FIRST_FIELDS, Learned, fields_in, telling_fields
from crossdock_tables._codings.options import LEARNED, Policy
from crossdock_tables._codings.profiles import Feature
from crossdock_tables._frames.basics import DType, inline_items

CODING = "crossdock::Coding"
CODING_WITH_STEPS = "crossdock::CodingWithSteps"  # which the first release would misread
CODING_OF_WINDOWS = "crossdock::CodingOfWindows"  # also for pad_side= and pad_multiple=
CODINGS = (CODING, CODING_WITH_STEPS, CODING_OF_WINDOWS)

_OF_FORM = ("stack", "dtype", "has_boolean_label")  # a reader that ignores these gives the same numbers


class Coder(Learned):
    """It shares its lists with the Coding that it is of, and works each thing out only once."""

    @staticmethod
    def of(learned: Learned) -> Coder:
        return learned if isinstance(learned, Coder) else Coder(**fields_in(learned))

    @once
    def all_features(self) -> list[Feature]:
        """Each time is replaced by its parts."""
        text, onehot, uncoded, found = set(self.text), set(self.onehot), set(self.uncoded), []
        for column in self.features:
            for part in self.times.get(column) or [None]:  # type: ignore[list-item]
                name, zone = column if part is None else f"{column}_{part}", self.zones.get(column)
                found.append(Feature(name, column, part, zone, name in text, name in onehot, name in uncoded))
        return found

    @property
    def matrices(self) -> dict[Any, list[Feature]]:
        """The features of each input or, under the key None, of the one matrix."""
        if not self.inputs:
            return {None: self.all_features}
        by_name = {feature.name: feature for feature in self.all_features}
        return {key: [by_name[name] for name in names] for key, names in self.inputs.items()}

    def is_all_codes(self, features: list[Feature]) -> bool:
        """Such an input is int64, for an embedding."""
        return bool(self.inputs) and all(
            each.name in self.categories and not each.is_onehot for each in features
        )

    def policy(self, feature: Feature, default: Policy = "error") -> Policy:
        if not isinstance(self.missing, dict):
            return default if self.missing is None else self.missing
        return self.missing.get(feature.name, self.missing.get(feature.column, default))

    def fill(self, feature: Feature, default: Policy) -> Any:
        """What a null becomes: "error", "nan", a number, or the numbers of a vector."""
        name, policy = feature.name, self.policy(feature, default)
        if policy not in LEARNED:
            return policy
        return len(self.categories[name]) if name in self.categories else self.fills.get(name, "nan")

    def trained_dtype(self, name: Any) -> DType:
        return np.dtype(self.dtypes[name][0] if name in self.dtypes else np.float64)

    @property
    def on_unknown(self) -> str:
        return self.unknown or ("other" if "rare" in self.steps else "error")

    @property
    def cardinalities(self) -> dict[Any, int]:
        features = () if self.missing is None else self.all_features
        policies = (self.policy(each) for each in features if each.name in self.categories)
        has_other = self.unknown == "other" or "rare" in self.steps or any(p in LEARNED for p in policies)
        return {name: len(values) + has_other for name, values in self.categories.items()}

    @once
    def codes(self) -> dict[Any, dict[Any, int]]:
        rare = {name: each for name, each in self.rare.items() if not isinstance(each, int)}
        return {
            name: dict.fromkeys(rare.get(name, ()), len(values))
            | {value: code for code, value in enumerate(values)}
            for name, values in self.categories.items()
        }

    @once
    def memo(self) -> dict[Any, Any]:
        """For what others work out from it."""
        return {}

    @once
    def node(self) -> Node:
        fields = telling_fields(self)
        if "zones" in fields:
            fields["zones"] = {name: inline.encode_zone(zone) for name, zone in fields["zones"].items()}
        typename = CODING_WITH_STEPS if fields.keys() - {*FIRST_FIELDS, *_OF_FORM} else CODING
        if self.windows or self.steps.keys() & {"pad_side", "pad_multiple"}:
            typename = CODING_OF_WINDOWS
        return Node(typename, members={"fields": inline_items([fields])})

    @property
    def json(self) -> bytes:
        return bytes(self.node.members["fields"].open().buffers["json"])

    @once
    def digest(self) -> str:
        return hashlib.sha256(self.json).hexdigest()
