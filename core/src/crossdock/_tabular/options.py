"""The options that mean the same for every framework, and their checks."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from crossdock._errors import ArgumentTypeError, ArgumentValueError
from crossdock._types.columns.table import canonical
from crossdock._types.numpy.dtypes import DType

Policy: TypeAlias = 'float | Literal["nan", "error"]'


class ColumnOptions(TypedDict, total=False):
    """How a single column becomes numbers."""

    dtype: Any
    missing: Policy | Mapping[Any, Policy] | None


class Options(ColumnOptions, total=False):
    """How the columns of a table become numbers."""

    label: Any
    label_dtype: Any
    features: Any
    exclude: Any
    data: Hashable
    weight: Hashable
    like: Any
    unknown: Literal["error", "missing"]


class BatchOptions(TypedDict, total=False):
    """How rows become batches."""

    batch_size: int | None
    shuffle: bool
    seed: int | None
    drop_last: bool


class DatasetOptions(Options, BatchOptions, total=False):
    """Every option of a table that becomes a dataset."""

    stack: bool | None


@dataclass(frozen=True)
class Request:
    """Checked options, but for `like` and the column names, which need the table."""

    label: Any
    features: Any
    exclude: Any
    data: Any
    weight: Any
    dtype: DType | None
    label_dtype: DType | None
    missing: Policy  # for features that `missing_by_column` does not name
    missing_by_column: dict[Any, Policy]
    unknown_is_missing: bool
    stack: bool


def request(options: Mapping[str, Any], default_missing: Policy, *, like_has_data: bool = False) -> Request:
    label, data, weight = options.get("label"), options.get("data"), options.get("weight")
    if weight is not None and label is None:
        raise ArgumentValueError("weight= needs label=: a sample is (x, y, weight).")
    if data is not None and options.get("features") is not None:
        raise ArgumentValueError("data= names the whole input, so features= cannot be given with it.")
    unknown = options.get("unknown", "error")
    if not isinstance(unknown, str) or unknown not in ("error", "missing"):
        raise ArgumentValueError(f"unknown= takes 'error' or 'missing', not {unknown!r}.")
    missing, by_column = options.get("missing"), {}
    if isinstance(missing, Mapping):
        by_column = {canonical(name): _policy(policy) for name, policy in missing.items()}
        missing = None
    whole_input = data is not None or like_has_data
    stack = options.get("stack")
    stack = label is not None or whole_input if stack is None else _flag("stack", stack)
    if whole_input and not stack:
        raise ArgumentValueError(
            "data= gives one array as the input, so stack=False cannot be given with it."
        )
    return Request(
        _names(options, "label", ordered=True),
        _names(options, "features", ordered=True),
        _names(options, "exclude", ordered=False),
        _one_name("data", data),
        _one_name("weight", weight),
        _dtype(options, "dtype"),
        _dtype(options, "label_dtype"),
        _policy(default_missing if missing is None else missing),
        by_column,
        unknown == "missing",
        stack,
    )


def _names(options: Mapping[str, Any], option: str, *, ordered: bool) -> Any:
    """A list, or a value that may be one name. A tuple can be either, and only the table can tell."""
    names = options.get(option)
    if ordered and isinstance(names, set | frozenset):
        raise ArgumentTypeError(f"{option}= takes a list of columns: a set has no order.")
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
    if isinstance(policy, str) and policy in ("nan", "error"):
        return "nan" if policy == "nan" else "error"
    if isinstance(policy, numbers.Integral | np.bool_):
        return int(policy)
    if isinstance(policy, numbers.Real):
        return "nan" if np.isnan(float(policy)) else float(policy)
    raise ArgumentValueError(
        f"missing= takes a number, 'nan', 'error' or a dict of those by column, not {policy!r}."
    )


def _dtype(options: Mapping[str, Any], option: str) -> DType | None:
    given = options.get(option)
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


def _flag(option: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ArgumentTypeError(f"{option}= takes True or False, not {value!r}.")
    return bool(value)


def _whole(option: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ArgumentValueError(f"{option}= takes a whole number from {least} up, not {value!r}.")
    return int(value)


def check_share(worker: Any, workers: Any) -> None:
    if _whole("worker", worker, 0) >= _whole("workers", workers, 1):
        raise ArgumentValueError(f"worker={worker} is not below workers={workers}.")


@dataclass(frozen=True)
class Batching:
    size: int | None
    shuffle: bool
    seed: int
    drop_last: bool


def batching(options: Mapping[str, Any]) -> Batching:
    size, seed = options.get("batch_size"), options.get("seed")
    shuffle, drop_last = (_flag(name, options.get(name, False)) for name in ("shuffle", "drop_last"))
    if size is None and (shuffle or drop_last):
        raise ArgumentValueError(
            "shuffle= and drop_last= need batch_size=. Without it, give them to your loader."
        )
    # Drawn once, so that every process that gets a copy shuffles alike.
    seed = np.random.SeedSequence().entropy if seed is None else seed
    return Batching(
        None if size is None else _whole("batch_size", size, 1), shuffle, _whole("seed", seed, 0), drop_last
    )
