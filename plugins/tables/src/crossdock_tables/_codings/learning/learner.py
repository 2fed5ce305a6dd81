"""Making the Coding of a table: from its own rows, or from what `like=` names."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from crossdock import ArgumentValueError, ConversionError, did_you_mean, shortlist
from crossdock.extend import progress
from crossdock_tables._codings import profiles, times
from crossdock_tables._codings.coder import Coder
from crossdock_tables._codings.coding import Coding
from crossdock_tables._codings.learning import statistics, text
from crossdock_tables._codings.learning.siblings import Siblings
from crossdock_tables._codings.matrix import targets
from crossdock_tables._codings.numbers import not_numbers
from crossdock_tables._codings.options import LEARNED, Settings
from crossdock_tables._codings.padding import items_of, lists_in
from crossdock_tables._codings.profiles import Feature, Profile
from crossdock_tables._codings.selection import (
    are_named,
    check_agrees,
    check_columns,
    feature_columns,
    labels_of,
    listed,
    refuse_label_as_feature,
)
from crossdock_tables._codings.series import check_windows, windows_in
from crossdock_tables._codings.threads import for_each
from crossdock_tables._frames.columns.arrays import is_arrow, select
from crossdock_tables._frames.columns.column import RAGGED
from crossdock_tables._frames.columns.table import Table

_LONGEST_BYTES = 256  # longer values are files, such as images, and no categories
_SUITED = {
    "scale": "Only numbers are scaled, and never codes or padded lists.",
    "onehot": "Only categories and text are: name numbers in categorical= too.",
    "categorical": "Only single numbers, text and categories are.",
}


def make_coding(
    table: Table,
    settings: Settings,
    like: Coding | Table | None,
    siblings: Siblings | None = None,
    *,
    is_chunk: bool = True,
) -> Coding:
    """Of a chunk of a stream it is not known which values will come again."""
    other = like if isinstance(like, Table) else None
    check_columns(table, settings, other, may_lack_excluded=isinstance(like, Coding))
    windows = windows_in(table)
    if like is None:
        return _Learner(table, settings, siblings, is_chunk, windows).learn()
    if isinstance(like, Table):
        try:
            check_columns(like, settings, table, may_lack_excluded=False)
            like = _Learner(like, settings, None, is_chunk, windows_in(like) or windows).learn()
        except ConversionError as error:
            raise ConversionError(f"in the table that like= names, {error}") from None
    if like.windows:
        check_windows(like.windows, windows, settings)
    check_agrees(table, settings, like.features, like.data, has_horizon=bool(windows.get("horizon")))
    return dataclasses.replace(like, windows=windows) if windows and not like.windows else like


class _Learner:
    def __init__(
        self,
        table: Table,
        settings: Settings,
        siblings: Siblings | None,
        is_chunk: bool,
        windows: dict[str, Any],
    ) -> None:
        self._table, self._settings, self._steps = table, settings, settings.steps
        self._siblings, self._is_chunk, self._windows = siblings, is_chunk, windows

    def learn(self) -> Coding:
        """It finds the features, reads what each holds, sees which steps apply to it, and then counts."""
        table, settings = self._table, self._settings
        if option := settings.learns:
            table.check_learnable(option)
        if "length" in self._steps and "pad" not in self._steps:
            raise ArgumentValueError("length= needs pad=, the number to fill shorter lists with.")
        has_horizon = bool(self._windows.get("horizon"))
        columns = feature_columns(table, settings, has_horizon=has_horizon)
        time = self._windows.get("time")
        if time is not None and time in columns and len(columns) > 1 and self._only_orders(time):
            columns.remove(time)
        refuse_label_as_feature(table, settings, columns, has_horizon=has_horizon)
        parts, zones = self._times(columns)
        coding = Coding(
            features=columns,
            classes=self._classes(columns if has_horizon else []),
            has_boolean_label=self._has_boolean_label() or None,
            windows=self._windows,
            data=settings.data,
            missing=settings.remembered(settings.missing, columns),
            unknown=settings.unknown,
            dtype=settings.dtype and settings.dtype.name,
            stack=settings.stack,
            steps=settings.steps,
            times=parts,
            zones={name: zone for name, zone in zones.items() if zone is not None},
        )
        self._coder = Coder.of(coding)
        self._features = self._coder.all_features
        names = [feature.name for feature in self._features]
        if parts and len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ConversionError(
                f"times= makes the feature {twice!r}, but a column has that name. Rename it."
            )
        self._profiles = dict(zip(names, self._each("reading columns", self._profile), strict=True))
        coding.pad.update(self._padded())
        self._categorical = set(self._named("categorical", self._is_scalar))
        self._scaled = set(self._named("scale", self._is_scalable))
        coding.onehot.extend(self._named("onehot", self._may_be_onehot))
        self._must_be_coded = self._categorical.union(coding.onehot)
        for key, given in self._steps.get("inputs", {}).items():
            coding.inputs[key] = self._expanded("inputs", given)
        for name, learned in zip(names, self._each("counting", self._learn), strict=True):
            for field, value in learned.items():
                if isinstance(held := getattr(coding, field), list):
                    held.append(name)
                else:
                    held[name] = value
        return coding

    def _only_orders(self, time: Any) -> bool:
        """Whether the `time=` of windows would be a feature only by default, and has no numbers for that."""
        parts = self._steps.get("times")
        has_parts = time in parts if isinstance(parts, dict) else parts is not None
        is_asked_for = has_parts or are_named(self._settings) or not self._settings.stack
        return not is_asked_for and self._profile(Feature(time, time)).kind != "number"

    def _each(self, step: str, function: Callable[[Feature], Any]) -> list[Any]:
        def counted(feature: Feature) -> Any:
            result = function(feature)
            advance(1)
            return result

        with progress.shown("learning a Coding"):
            advance = progress.counter(step, len(self._features))
            return for_each(counted, self._features, self._table)

    def _profile(self, feature: Feature) -> Profile:
        found = profiles.profile(self._table, feature)
        if found.is_blank and feature.part is None:  # a part may have no value where its split's source has
            table, column = self._table.basis(feature.column)
            if table is not self._table or table.coded_elsewhere(table.position(column)):
                basis = profiles.profile(table, Feature(column, column))
                elsewhere = basis.is_blank and table.coded_elsewhere(table.position(column))
                return Profile("text", has_nulls=True) if elsewhere else basis
        if found.is_blank and self._siblings is not None:
            for _, theirs in self._siblings.profiles(self._table, feature):
                return theirs._replace(has_nulls=True)
        return found

    def _values(self, feature: Feature, found: Profile) -> list[Any]:
        if self._siblings is None:
            return profiles.values(self._table, feature, found.kind)
        return self._siblings.values(self._table, feature, found)

    def _times(self, columns: list[Any]) -> tuple[dict[Any, list[str]], dict[Any, Any]]:
        given = self._steps.get("times")
        if given is None:
            return {}, {}
        zones, known = {}, set(columns)
        for name in given if isinstance(given, dict) else columns:
            if name not in known:
                raise _no_feature("times", name, columns)
            found = self._table.each(functools.partial(_zones, name), name)
            if zone := next(filter(None, found), None):
                zones[name] = zone[0]
            if isinstance(given, dict) and name not in zones:
                raise ConversionError(
                    f"times= names {name!r}, which holds no timestamps or dates. Convert it first, as with "
                    "pandas.to_datetime()."
                )
        if not zones:
            raise ConversionError("times= is given, but no feature holds timestamps or dates.")
        return {name: given[name] if isinstance(given, dict) else given for name in zones}, zones

    def _has_boolean_label(self) -> bool:
        labels = labels_of(self._table, self._settings)[0]
        return bool(labels) and all(self._profile(Feature(name, name)).dtype == np.bool_ for name in labels)

    def _classes(self, with_past: list[Any]) -> Any:
        labels, as_list = labels_of(self._table, self._settings)
        classes = {}
        pad = self._steps.get("pad")
        for name in labels:
            if name not in with_past:
                targets.missing_of(name, self._settings.missing)
            if name in pad if isinstance(pad, dict) else pad is not None and name == self._settings.data:
                continue
            found = targets.check_label(name, self._profile(feature := Feature(name, name)))
            names = self._table.metadata(self._table.position(name)).class_names
            if found.kind != "number" or names is not None:
                classes[name] = names or self._values(feature, found)
            if found.holds == "str" and name not in listed(self._steps.get("categorical"), self._table):
                text.refuse_numbers(name, classes[name])
        return classes if as_list else next(iter(classes.values()), None)

    def _padded(self) -> dict[Any, float]:
        given = self._steps.get("pad")
        lists = {name: each for name, each in self._profiles.items() if each.holds == RAGGED or each.shape}
        if isinstance(given, dict):
            for name in given.keys() - lists.keys() - {*labels_of(self._table, self._settings)[0]}:
                if name not in self._profiles:
                    raise _no_feature("pad", name, self._profiles)
                if not self._profiles[name].is_blank:
                    raise ConversionError(f"pad= names {name!r}, which holds no lists of numbers.")
            return given
        if given is None:
            return {}
        chosen = [name for name, each in lists.items() if each.holds == RAGGED] or list(lists)
        if len(chosen) != 1:
            raise ConversionError(
                f"the features {shortlist(chosen)} all hold lists, so pad= takes a dict by column."
                if chosen
                else "pad= is given, but no feature holds lists of numbers."
            )
        return {chosen[0]: given}

    def _is_scalar(self, name: Any) -> bool:
        found = self._profiles[name]
        return found.kind != "other" and not found.shape and name not in self._coder.pad

    def _is_scalable(self, name: Any) -> bool:
        is_numbers = self._profiles[name].kind == "number"
        return is_numbers and name not in self._categorical and name not in self._coder.pad

    def _may_be_onehot(self, name: Any) -> bool:
        """In the dict form, text stays text unless it is named."""
        kind = self._profiles[name].kind
        codes_text = self._settings.stack or self._steps["onehot"] is not True
        return kind == "category" or (kind == "text" and codes_text) or name in self._categorical

    def _named(self, option: str, suits: Callable[[Any], bool]) -> list[Any]:
        """The features that an option names or, for True, all that it suits."""
        given = self._steps.get(option)
        if given is True:
            return list(filter(suits, self._profiles))
        for name in (names := self._expanded(option, given)):
            if not suits(name):
                raise ConversionError(
                    f"{option}= names {name!r}, which cannot be coded so. {_SUITED[option]}"
                )
        return names

    def _expanded(self, option: str, given: Any) -> list[Any]:
        """A time stands for all its parts."""
        names = []
        for name in listed(given, self._table):
            if name in self._coder.times:
                names += [f"{name}_{part}" for part in self._coder.times[name]]
            elif name in self._profiles:
                names.append(name)
            elif option != "categorical" or not self._is_coded_label(name):
                raise _no_feature(option, name, self._profiles)
        if not names and option == "inputs":
            raise ConversionError("inputs= has an input with no columns. Name some, or leave it out.")
        return names

    def _is_coded_label(self, name: Any) -> bool:
        labels = labels_of(self._table, self._settings)[0]
        return name in labels and self._profile(Feature(name, name)).kind != "number"

    def _learn(self, feature: Feature) -> dict[str, Any]:
        """What each field of the Coding holds of this feature. A list holds only its name."""
        name, found, settings = feature.name, self._profiles[feature.name], self._settings
        learned: dict[str, Any] = {}
        is_named = name in self._must_be_coded
        if name in self._coder.pad:
            dtype = self._table.each(functools.partial(_item_dtype, name), name)
            learned["dtypes"] = np.result_type(*(set(dtype) - {None} or [np.int64])).name, False
        elif found.kind == "other" or (settings.data is not None and _stays_as_data(found, is_named)):
            self._check_may_stay(name, found)
            learned["uncoded"] = None
        elif is_named or found.kind == "category" or (found.kind == "text" and settings.stack):
            learned |= self._categories(feature, found)
            narrow = self._narrow_floats(feature, found, learned["categories"])
            if narrow or found.may_lack_code:
                learned["dtypes"] = narrow or "int64", found.may_lack_code
        elif found.kind == "number":
            learned |= {"shapes": found.shape} if found.shape else {}
            policy, is_scaled = self._coder.policy(feature), name in self._scaled
            if policy in LEARNED or is_scaled:
                learned |= statistics.learn(self._table, feature, found, policy, is_scaled)
            if found.dtype != np.float64:
                learned["dtypes"] = found.dtype.name, found.has_nulls
        if found.kind == "text" and not is_named and "uncoded" not in learned:
            learned["text"] = None
        return learned

    def _check_may_stay(self, name: Any, found: Profile) -> None:
        settings = self._settings
        is_file = found.holds.startswith(("bytes", "struct", "objects of type dict"))
        as_data = settings.data is not None and (is_file or settings.uncoded == "data")
        if found.kind == "text" and not is_file and not as_data:
            raise ConversionError(
                f"data= names {name!r}, which holds text, and its codes would follow the alphabet. Name it "
                "in features= with stack=False to get the text, or in categorical= to get codes."
            )
        if settings.stack and not as_data:
            raise not_numbers(name, found.holds)

    def _categories(self, feature: Feature, found: Profile) -> dict[str, Any]:
        table, settings, values = self._table, self._settings, self._values(feature, found)
        if found.holds == "bytes" and max(map(len, values), default=0) > _LONGEST_BYTES:
            raise ConversionError(
                f"column {feature.name!r} holds long bytes, such as files, which are no categories. Name it "
                "in data= or pass stack=False to get them as they are, or leave it out with exclude=."
            )
        if found.kind == "text" and feature.name not in self._categorical:
            if found.holds == "str":
                text.refuse_numbers(feature.name, values)
            if not (self._is_chunk or are_named(settings) or "rare" in self._steps):
                text.refuse_ids(table, feature, found, values)
        # What only held-out rows have must be as unknown to the model as what only a request has.
        is_shared = self._siblings is not None or table.basis(feature.column)[0] is not table
        expects_unknown = settings.unknown in ("missing", "other") and is_shared
        if "rare" not in self._steps and not expects_unknown:
            return {"categories": values}
        table.check_learnable(settings.learns or "unknown=")
        counts, least = profiles.counts(table, feature), self._steps.get("rare", 1)
        learned: dict[str, Any] = {"categories": [value for value in values if counts[value] >= least]}
        if rare := [value for value in values if 0 < counts[value] < least]:
            # A Coding is saved and sent around, and a rare value may be one person's address.
            learned["rare"] = len(rare) if self._coder.on_unknown == "other" else rare
        return learned

    def _narrow_floats(self, feature: Feature, found: Profile, values: list[Any]) -> str | None:
        """The dtype of categories such as float32, to which `transform` must round the 0.1 of a request."""
        dtype = found.dtype
        if found.kind == "category" and values and isinstance(values[0], float):
            none = select(self._table.array(self._table.position(feature.column)), slice(0, 0))
            if is_arrow(none):
                dtype = none.type.value_type.to_pandas_dtype()
            else:
                dtype = np.asarray(none.categories).dtype
        return np.dtype(dtype).name if dtype in (np.float16, np.float32) else None


def _stays_as_data(found: Profile, is_named: bool) -> bool:
    return found.holds == "bytes" or (found.kind == "text" and not is_named)


def _no_feature(option: str, name: Any, features: Any) -> ConversionError:
    return ConversionError(
        f"{option}= names {name!r}, which is no feature.{did_you_mean(name, features)} The features are "
        f"{shortlist(features)}."
    )


def _zones(name: Any, block: Table) -> list[Any]:
    return times.zones_in(select(block.array(block.position(name))))


def _item_dtype(name: Any, block: Table) -> str | None:
    lists = lists_in(block, name)
    return None if "null" in str(lists.type) else str(items_of(lists, name).dtype.name)
