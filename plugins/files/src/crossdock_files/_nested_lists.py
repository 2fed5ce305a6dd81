"""Nested lists as one numpy array, unless its one dtype would change a value."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crossdock as cd

# By numpy's letter for them.
_KINDS = {"b": "a truth value", "m": "a duration", "M": "a datetime", "S": "bytes", "U": "text"}
_KINDS |= dict.fromkeys("iufc", "a number")


def array(values: list[Any] | tuple[Any, ...], what: str) -> NDArray[Any]:
    """Nested lists as one array."""
    _refuse_mixtures(values, what)
    result = np.asarray(values)
    if (changed := next(_changed(values, result), None)) is not None:
        raise cd.ConversionError(
            f"{what} holds {changed!r:.60}, which an array of {result.dtype} would change. Pass an array of "
            "the dtype that you mean."
        )
    return result


def _changed(values: Any, result: Any) -> Iterator[Any]:
    kind = result.dtype.kind
    if kind in "mM" and isinstance(values, list | tuple):
        for given, held in zip(values, result, strict=True):
            yield from _changed(given, held)
    elif kind in "mM":  # numpy takes the finest unit, in which a distant time wraps around
        times = np.asarray(values)
        if times.dtype != result.dtype and (~np.isnat(times) & (result.astype(times.dtype) != times)).any():
            yield values
    elif kind in "US" or (kind in "fc" and (np.abs(result) >= np.float64(2**53)).any()):
        for given, held in zip(np.array(values, object).flat, result.ravel().tolist(), strict=True):
            given = int(given) if isinstance(given, np.integer) else given
            if isinstance(given, int | str | bytes) and given != held:
                yield given


def _refuse_mixtures(values: Any, what: str) -> None:
    found: dict[str, Any] = {}
    for sample in _samples(values, what):
        if kind := _KINDS.get(np.asarray(sample).dtype.kind):
            found.setdefault(kind, sample)
    if len(found) > 1:
        both = " and ".join(f"{kind}, {sample!r:.100}," for kind, sample in list(found.items())[:2])
        raise cd.ConversionError(f"{what} holds {both} which one dtype would change. Make them alike.")


def _samples(values: Any, what: str) -> Iterator[Any]:
    """A value of each class in each list, and each array."""
    firsts = dict(zip(map(type, reversed(values)), reversed(values), strict=True))
    nested = [cls for cls in firsts if issubclass(cls, list | tuple | np.ndarray)]
    yield from (firsts[cls] for cls in dict.fromkeys(map(type, values)) if cls not in nested)
    for value in values if nested else ():
        if isinstance(value, list | tuple):
            yield from _samples(value, what)
        elif np.ma.is_masked(value):
            raise cd.ConversionError(f"{what} has masked entries, which would be lost. Call filled() first.")
        elif isinstance(value, np.ndarray) and value.size:
            yield value
