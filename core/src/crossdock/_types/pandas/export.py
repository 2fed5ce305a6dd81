"""A DataFrame or Series as an Arrow table, without the changes that Arrow would make to it unasked."""

from __future__ import annotations

import datetime
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crossdock._errors import ConversionError, shortlist


def from_pandas(value: Any) -> Any:
    if value.ndim == 1:
        columns = [("" if value.name is None else value.name, value)]
    else:
        columns = [*_index_columns(value), *value.items()]
    if not columns:
        return pa.table([pa.nulls(len(value))], ["rows"]).select([])
    return pa.table([_array(*column) for column in columns], [str(name) for name, _ in columns])


def _index_columns(frame: Any) -> Iterator[tuple[Any, Any]]:
    """Unnamed integers only number the rows."""
    for at, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(at)
        if name is None:
            if len(frame.index.names) > 1:
                yield f"level_{at}", level
            elif level.dtype.kind not in "iu":
                yield "index", level
        elif not any(label == name and level.equals(pd.Index(column)) for label, column in frame.items()):
            yield name, level


def _array(name: Any, column: Any) -> Any:
    try:
        if column.dtype == object:
            _refuse_mixtures(column.dropna().tolist())
        elif isinstance(column.dtype, np.dtype) and not column.dtype.isnative:
            column = column.astype(column.dtype.newbyteorder("="))
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise ConversionError(
            f"column {name!r} has no Arrow type: {str(error).rstrip('.')}. Convert it, or leave it out."
        ) from error


def _refuse_mixtures(items: list[Any]) -> None:
    """Arrow would make bytes of text that stands beside bytes, and a date of a time beside a date."""
    kinds = set(map(_kind, set(map(type, items))))
    if kinds == {"datetime"} and len({item.tzinfo is None for item in items}) > 1:
        kinds = {"times with a zone", "times without one"}
    if len(kinds) > 1:
        raise ValueError(f"it mixes {shortlist(sorted(kinds))}")
    if kinds == {"list"}:
        _refuse_mixtures(_present(inner for item in items if not _is_typed(item) for inner in item))
    if kinds == {"dict"}:
        for key in dict.fromkeys(key for item in items for key in item):
            _refuse_mixtures(_present(item.get(key) for item in items))


def _is_typed(sequence: Any) -> bool:
    return isinstance(sequence, np.ndarray) and sequence.dtype != object


def _present(items: Iterator[Any]) -> list[Any]:
    return list(pd.Series(list(items), dtype=object).dropna())


def _kind(cls: type) -> str:
    for kind, bases in _KINDS.items():
        if issubclass(cls, bases):
            return kind
    return cls.__name__


_KINDS: dict[str, Any] = {
    "bool": (bool, np.bool_),
    "timedelta": (datetime.timedelta, np.timedelta64),
    "number": numbers.Real,
    "str": str,
    "datetime": datetime.datetime,
    "list": (list, tuple, np.ndarray),
    "dict": dict,
}
