"""The options that say how the columns of a table become numbers, and their checks."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeAlias, TypedDict

import numpy as np

from crossdock import ArgumentTypeError, ArgumentValueError, did_you_mean
from crossdock_tables._codings.times import PARTS
from crossdock_tables._frames.basics import DType
from crossdock_tables._frames.columns.table import canonical

Expression: TypeAlias = Any  # of pyarrow.compute, which has no types and is slow to import
Policy: TypeAlias = 'float | Literal["nan", "error", "mean", "median"]'
LEARNED = ("mean", "median")
# Where a column may come that has no numeric meaning: in the dict form, or also as `data=`.
Uncodable: TypeAlias = Literal["fields", "data"]


class ColumnOptions(TypedDict, total=False):
    """How a single column becomes numbers."""

    dtype: Any
    missing: Policy | Mapping[Any, Policy] | None


class Options(ColumnOptions, total=False):
    """How the columns of a table become numbers."""

    label: Any
    label_dtype: Any
    columns: Any
    features: Any
    exclude: Any
    data: Hashable
    weight: Hashable
    like: Any
    unknown: Literal["error", "missing", "other"]
    scale: Any
    rare: int | None
    onehot: Any
    categorical: Any
    times: Any
    inputs: Mapping[Any, Any] | None
    pad: float | Mapping[Any, float] | None
    length: int | None
    pad_side: Literal["left", "right"] | None
    pad_multiple: int | None
    keep: Any


class BatchOptions(TypedDict, total=False):
    """How rows become batches."""

    batch_size: int | None
    shuffle: bool | Literal["blocks", "length"]
    sample: Literal["uniform", "balanced"] | Sequence[float] | Expression | None
    draws: int | None
    seed: int | None
    drop_last: bool
    rank: int | Literal["auto"] | None
    world_size: int | None
    remainder: Literal["pad", "drop", "uneven"] | None


class DatasetOptions(Options, BatchOptions, total=False):
    """The options of a table that becomes a dataset."""

    stack: bool | None


_OF_PAD = ("length", "pad_side", "pad_multiple")
# What a Coding remembers, and what may not differ beside it.
STEPS = ("scale", "rare", "onehot", "categorical", "times", "inputs", "pad", *_OF_PAD)


@dataclass(frozen=True)
class Settings:
    """Checked options, but for `like` and the column names, which need the table."""

    label: Any = None
    features: Any = None
    exclude: Any = None
    data: Any = None
    weight: Any = None
    keep: Any = None
    dtype: DType | None = None
    label_dtype: DType | None = None
    missing: Policy | dict[Any, Policy] | None = None
    unknown: str | None = None
    steps: dict[str, Any] = field(default_factory=dict)
    stack: bool = True
    stack_is_given: bool = False
    default_missing: Policy = "error"  # the framework's, for features that `missing` says nothing of
    uncoded: Uncodable = "fields"
    after_advice: ClassVar[str] = ""  # what an error adds to its advice to pass missing= or unknown=

    @property
    def learns(self) -> str | None:
        """An option that learns from the values of the training rows."""
        policies = self.missing.values() if isinstance(self.missing, dict) else [self.missing]
        learning = [f"missing={policy!r}" for policy in policies if policy in LEARNED]
        return next(iter(learning + [f"{name}=" for name in ("scale", "rare") if name in self.steps]), None)

    @property
    def needs_all_rows(self) -> str | None:
        """Also one under which a new category would add a one-hot feature, or move the code of other."""
        if self.learns or "onehot" in self.steps:
            return self.learns or "onehot="
        return "unknown='other'" if self.unknown == "other" else None

    def key(self) -> dict[str, Any]:
        """All that decides the numbers, in plain values."""
        given = {name: each for name, each in vars(self).items() if name != "stack_is_given"}
        return {name: each.str if isinstance(each, np.dtype) else each for name, each in given.items()}

    def remembered(self, missing: Any, features: Iterable[Any]) -> Any:
        """The `missing` of a Coding: where the framework leaves nulls missing, so must all later data."""
        if self.default_missing != "nan":
            return missing
        if isinstance(missing, dict):
            return dict.fromkeys(features, "nan") | missing
        return "nan" if missing is None else missing

    def for_coded(self) -> Settings:
        """What is left to say once there is a Coding."""
        return dataclasses.replace(
            self, features=None, exclude=None, data=None, missing=None, unknown=None, steps={}
        )


def read_settings(
    options: Mapping[str, Any],
    like: Any,
    *,
    default_stack: bool,
    default_missing: Policy = "error",
    uncoded: Uncodable,
    has_horizon: bool = False,
) -> Settings:
    """`like` is what like= names. Only a Coding has a say here."""
    label, data, weight = options.get("label"), options.get("data"), options.get("weight")
    if weight is not None and label is None:
        raise ArgumentValueError("weight= needs label=: a sample is (x, y, weight).")
    chosen = [name for name in ("data", "inputs", "features") if options.get(name) is not None]
    if len(chosen) > 1:
        raise ArgumentValueError(
            f"{chosen[0]}= names the whole input, so {chosen[1]}= cannot be given with it."
        )
    unknown, missing, steps = options.get("unknown"), options.get("missing"), _steps(options, like)
    if "unknown" in options and not (isinstance(unknown, str) and unknown in ("error", "missing", "other")):
        raise ArgumentValueError(f"unknown= takes 'error' or 'missing' or 'other', not {unknown!r}.")
    if isinstance(missing, Mapping):
        missing = {canonical(name): _policy(policy) for name, policy in missing.items()}
    elif missing is not None:
        missing = _policy(missing)
    dtype = getattr(like, "dtype", None) if options.get("dtype") is None else options["dtype"]
    return Settings(
        _names("label", label, ordered=True),
        _features(options, like, has_horizon),
        _names("exclude", options.get("exclude"), ordered=False),
        _one_name("data", data),
        _one_name("weight", weight),
        _names("keep", options.get("keep"), ordered=True),
        numeric_dtype("dtype", dtype),
        numeric_dtype("label_dtype", options.get("label_dtype")),
        missing,
        unknown,
        steps,
        _stack(options, like, default_stack),
        options.get("stack") is not None,
        default_missing,
        uncoded,
    )


def _features(options: Mapping[str, Any], like: Any, has_horizon: bool) -> Any:
    """Those of `columns=` that have no other role are the features, unless something else names these."""

    def names(given: Any, option: str) -> list[Any]:
        found = [] if given is None else _names(option, given, ordered=option == "columns")
        return [found, *found] if isinstance(found, tuple) else found if isinstance(found, list) else [found]

    features, given = _names("features", options.get("features"), ordered=True), options.get("columns")
    if given is None:
        return features
    columns = names(list(given) if isinstance(given, tuple) else given, "columns")
    named = features if features is not None else options.get("data", getattr(like, "features", None))
    if lacking := [each for each in names(named, "features") if each not in columns and each != named]:
        raise ArgumentValueError(f"the input has the column {lacking[0]!r}, which columns= leaves out.")
    if named is not None or options.get("inputs") is not None:
        return features
    roles = ("weight", "keep") if has_horizon else ("label", "weight", "keep")  # its past is then a feature
    others = [each for role in roles for each in names(options.get(role), role)]
    return [each for each in columns if each not in others]


def _stack(options: Mapping[str, Any], like: Any, default: bool) -> bool:
    def has(name: str) -> bool:
        return options.get(name) is not None or getattr(like, name, None) not in (None, {})

    stack = None if options.get("stack") is None else flag("stack", options["stack"])
    if has("data") or has("inputs"):
        if has("inputs") and has("pad"):
            raise ArgumentValueError("pad= gives the columns one by one, so inputs= cannot be given with it.")
        if stack is False:
            what = "data= gives one array" if has("data") else "inputs= gives matrices"
            raise ArgumentValueError(f"{what} as the input, so stack=False cannot be given with it.")
        return True
    if has("pad") and stack:
        raise ArgumentValueError(
            "with pad= the input is a dict of columns, not one matrix. Name the padded column in data=."
        )
    if stack is None and not has("pad"):
        stack = default if (trained := getattr(like, "stack", None)) is None else trained
    return bool(stack)


def _steps(options: Mapping[str, Any], like: Any) -> dict[str, Any]:
    steps: dict[str, Any] = {}
    for name in STEPS:
        given = options.get(name)
        if given is None:
            continue
        if name in ("scale", "onehot") and isinstance(given, bool | np.bool_):
            steps |= {name: True} if given else {}
        elif name in ("scale", "onehot", "categorical"):
            steps[name] = _names(name, given, ordered=False)
        elif name in ("rare", "length", "pad_multiple"):
            steps[name] = whole(name, given, 1)
        elif name == "pad_side":
            if not (isinstance(given, str) and given in ("left", "right")):
                raise ArgumentValueError(f"pad_side= takes 'left' or 'right', not {given!r:.80}.")
            steps[name] = given
        elif isinstance(given, Mapping) and given:
            check = {"times": _parts, "pad": _pad, "inputs": _input}[name]
            steps[name] = {_one_name(name, key): check(value) for key, value in given.items()}
        elif name == "inputs":
            raise ArgumentTypeError(f"inputs= takes a dict of lists of columns, not {given!r:.80}.")
        else:
            steps[name] = (_parts if name == "times" else _pad)(given)
    learned = getattr(like, "steps", {})
    for name in ("pad_side", "pad_multiple"):
        if name in steps and "pad" not in steps | learned:
            raise ArgumentValueError(f"{name}= needs pad=, the number to fill shorter lists with.")
    if steps.get("pad_side") == "right" and "pad_side" not in learned:  # as if it had not been given
        del steps["pad_side"]
    if steps.get("length", 0) % steps.get("pad_multiple", 1):
        raise ArgumentValueError(
            f"length={steps['length']} is the width of every batch, so it must be a multiple of "
            f"pad_multiple={steps['pad_multiple']}."
        )
    return steps


def _input(columns: Any) -> Any:
    return _names("inputs", columns, ordered=True)


def _parts(given: Any) -> list[str]:
    parts = _names("times", given, ordered=True)
    parts = list(parts) if isinstance(parts, list | tuple) else [parts]
    for part in parts:
        if part not in PARTS:
            raise ArgumentValueError(
                f"times= has no part {part!r}.{did_you_mean(part, PARTS)} The parts are {', '.join(PARTS)}."
            )
    if not 0 < len(parts) == len(set(parts)):
        raise ArgumentValueError(f"times= takes one or more parts, each once, not {given!r}.")
    return parts


def _pad(given: Any) -> float:
    if not isinstance(given, numbers.Real) or isinstance(given, bool):
        raise ArgumentTypeError(
            f"pad= takes the number to fill with, or a dict by column, not {given!r:.80}."
        )
    return int(given) if isinstance(given, numbers.Integral) else float(given)


def _names(option: str, names: Any, *, ordered: bool) -> Any:
    """A list, or a value that may be one name. A tuple can be either, and only the table can tell."""
    if isinstance(names, set | frozenset):
        if ordered:
            raise ArgumentTypeError(f"{option}= takes a list of columns: a set has no order.")
        names = sorted(names, key=repr)
    if isinstance(names, str | bytes | tuple) or not isinstance(names, Iterable):
        return _one_name(option, names)
    return [_one_name(option, name) for name in names]


def _one_name(option: str, name: Any) -> Any:
    try:
        hash(name)
    except TypeError:
        raise ArgumentTypeError(f"{name!r:.80} in {option}= is not the name of one column.") from None
    return canonical(name)


def _policy(policy: Any) -> Policy:
    if isinstance(policy, str) and policy in ("nan", "error", *LEARNED):
        return str(policy)  # type: ignore[return-value]
    if isinstance(policy, numbers.Integral | np.bool_):
        return int(policy)
    if isinstance(policy, numbers.Real):
        return "nan" if np.isnan(float(policy)) else float(policy)
    raise ArgumentValueError(
        "missing= takes a number, 'nan', 'error', 'mean', 'median' or a dict of those by column, not "
        f"{policy!r}."
    )


def flag(option: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ArgumentTypeError(f"{option}= takes True or False, not {value!r}.")
    return bool(value)


def whole(option: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ArgumentValueError(f"{option}= takes a whole number from {least} up, not {value!r}.")
    return int(value)


def numeric_dtype(option: str, given: Any) -> DType | None:
    if given is None:
        return None
    try:
        dtype: DType = np.dtype(given)
    except (TypeError, ValueError):
        pass
    else:
        if dtype.kind in "biufc" and dtype.isnative and dtype.type.__module__ == "numpy":
            return dtype
    raise ArgumentValueError(f"{option}= takes a numeric numpy dtype such as 'float32', not {given!r}.")
