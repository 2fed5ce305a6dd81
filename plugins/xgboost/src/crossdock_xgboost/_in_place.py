"""The columns of a stored frame that XGBoost can read where they lie.

It learns the names of categories only from a table, and reads a table at one speed whatever lies beneath.
So where no value has to change, building the shared matrix first would gain nothing.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import crossdock as cd
from crossdock.tabular import Coding
from crossdock_xgboost._numbers import EXACT_UP_TO, Array

_OF_TARGETS = ("label", "weight", "label_dtype")
_ONLY_CHOOSE = ("features", "exclude", "like", *_OF_TARGETS)


class InPlace(NamedTuple):
    coding: Coding
    columns: list[Array]  # for each feature, its floats or its codes
    targets: list[Array]  # the label and the weight, if there are any


def in_place(node: cd.Node, resolvers: cd.ResolverContext, options: Mapping[str, Any]) -> InPlace | None:
    """None unless it has categories, and the shared matrix would hold its values as they are."""
    given = {name: each for name, each in options.items() if name not in ("all_options", "default_missing")}
    if node.typename != "crossdock::DataFrame" or _kinds(node) != {"categorical"} or not _only_choose(given):
        return None
    coding = cd.tabular.coding(node, **given)
    if coding.steps or coding.shapes or (coding.data, coding.missing, coding.unknown) != (None, None, None):
        return None
    arrays = _arrays(node, resolvers)
    columns = [_as_it_is(arrays.get(name), coding.categories.get(name)) for name in coding.features]
    if not coding.categories or any(column is None for column in columns):
        return None
    of_targets = {name: given[name] for name in _OF_TARGETS if name in given}
    return InPlace(coding, columns, _targets(node, resolvers, coding, of_targets))


def _kinds(frame: cd.Node) -> set[str | None]:
    """Of the columns that are in no block of numpy values."""
    columns = (each for name, each in frame.members.items() if name.removeprefix("column").isdigit())
    return {column.open().meta.get("kind") for column in columns}


def _only_choose(options: Mapping[str, Any]) -> bool:
    """An iterator can be read only once, and the matrix may still have to be built."""
    is_plain = all(name in _ONLY_CHOOSE and not hasattr(each, "__next__") for name, each in options.items())
    return is_plain and isinstance(options["like"], Coding | None)


def _arrays(node: cd.Node, resolvers: cd.ResolverContext) -> dict[Any, Any]:
    """Its index and attrs are not read: they may be slow to make, or be pickles. Empty if a name repeats."""
    members = {name: each for name, each in node.members.items() if name != "attrs"}
    members["index"] = cd.default_builder_context(pd.RangeIndex(node.meta["shape"][0]))
    frame = resolvers.default(cd.Node(node.typename, node.meta, members=members))
    arrays = {name: column.values for name, column in frame.items()}
    return arrays if len(arrays) == frame.shape[1] else {}


def _as_it_is(array: Any, categories: list[Any] | None) -> Any:
    if isinstance(array, pd.Categorical):
        return array.codes if categories and array.categories.tolist() == categories else None
    if array is None or categories is not None or array.dtype.kind not in "biuf":
        return None
    if array.dtype == np.float32:
        return array
    most = float(np.finfo(np.float32).max) if array.dtype.kind == "f" else EXACT_UP_TO
    if max(-float(np.fmin.reduce(array, initial=0)), float(np.fmax.reduce(array, initial=0))) > most:
        return None
    return array if array.dtype == np.float64 else array.astype(np.float32)


def _targets(
    node: cd.Node, resolvers: cd.ResolverContext, coding: Coding, options: Mapping[str, Any]
) -> list[Array]:
    if options.get("label") is None and options.get("weight") is None:
        return []
    no_features = dataclasses.replace(coding, features=[], categories={}, dtypes={})
    return list(cd.tabular.samples(node, resolvers, like=no_features, stack=False, **options).arrays[1:])
