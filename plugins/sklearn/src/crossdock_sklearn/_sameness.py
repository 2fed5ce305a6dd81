"""Where an estimator and its loaded copy differ."""

from __future__ import annotations

import types
from typing import Any

import numpy as np

_BY_NAME = (type, types.FunctionType, types.BuiltinFunctionType, np.ufunc, type(np.mean))


def difference(put: Any, got: Any, seen: dict[tuple[int, int], Any]) -> str:
    """The attributes and subscripts that lead to the first difference in state, or nothing."""
    if put is got or (id(put), id(got)) in seen:
        return ""
    seen[id(put), id(got)] = put, got  # held, so that no id is used again
    changed = f" (a {type(put).__name__})"
    if type(put) is not type(got) or isinstance(put, _BY_NAME):
        return changed
    if isinstance(put, str | bytes | int | set | frozenset | np.dtype):
        return "" if put == got else changed
    if isinstance(put, float | complex | np.generic) or (type(put) is np.ndarray and put.dtype != object):
        return "" if _same_numbers(np.asarray(put), np.asarray(got)) else changed
    ours, theirs = _contents(put), _contents(got)
    if [step for step, _ in ours] != [step for step, _ in theirs]:
        return changed
    for (step, one), (_, other) in zip(ours, theirs, strict=True):
        if where := difference(one, other, seen):
            return step + where
    return ""


def _same_numbers(put: Any, got: Any) -> bool:
    if put.dtype != got.dtype or put.shape != got.shape:
        return False
    if put.dtype.names:  # the padding between fields is arbitrary
        return all(_same_numbers(put[name], got[name]) for name in put.dtype.names)
    return bool(put.tobytes() == got.tobytes())


def _contents(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [(f".{key}" if type(key) is str else f"[{key!r}]", item) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [(f"[{at}]", item) for at, item in enumerate(value)]
    if isinstance(value, np.ma.MaskedArray):
        return [(".data", value.data), (".mask", np.ma.getmaskarray(value))]
    if isinstance(value, np.ndarray):
        return [(".shape", value.shape), (".flat", value.ravel().tolist())]
    if isinstance(value, np.random.RandomState):
        return [("", value.get_state(legacy=False))]
    return [("", part) for part in value.__reduce_ex__(2)[1:3]]
