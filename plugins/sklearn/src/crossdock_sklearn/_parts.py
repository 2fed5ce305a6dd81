"""The parts of an estimator that crossdock stores itself, since skops would copy, change or refuse them.

Each leaves a stand-in. skops loads that by calling its class, which returns the part in its place.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

import numpy as np
import scipy.stats
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

import crossdock as cd

_LARGE = 1000  # items. skops copies an array, and is slow for each key of a vocabulary
_KNOWN_TO_SKOPS = ("builtins", "numpy", "sklearn")
_SCORERS = "sklearn.metrics._scorer"  # that of a search holds its estimator

_loading: ContextVar[Mapping[str, Any]] = ContextVar("crossdock_sklearn_parts")


class Part:
    """Stored archives name this class."""

    arguments: tuple[Any, ...]

    def __new__(cls, name: str) -> Any:
        return _loading.get()[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.arguments


class Distribution(Part):
    """Stored archives name this class. Loading the state of scipy's own would run text of it as code."""

    def __new__(cls, name: str, args: Any, kwds: Any, random: Any) -> Any:
        if not isinstance(
            family := getattr(scipy.stats, name), scipy.stats.rv_continuous | scipy.stats.rv_discrete
        ):
            raise ValueError(f"{name!r} is no distribution")
        frozen = family(*args, **kwds)
        frozen.random_state = random
        return frozen


def _stand_in(cls: type[Part], *arguments: Any) -> Part:
    stand_in = object.__new__(cls)
    stand_in.arguments = arguments
    return stand_in


def package_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def take_out(value: Any, parts: dict[str, Any], twins: dict[int, Any]) -> Any:
    """A twin of `value` with stand-ins for what it adds to `parts`. `value` itself is not changed."""
    if id(value) in twins:
        return twins[id(value)]
    cls, twin = type(value), value
    if isinstance(value, scipy.stats.distributions.rv_frozen):
        name = str(value.dist.name)
        if type(getattr(scipy.stats, name, None)) is not type(value.dist):
            raise ValueError(f"its distribution {name!r} is not one of scipy.stats")
        is_global = value.random_state is scipy.stats.norm.random_state
        twin = _stand_in(
            Distribution, name, value.args, value.kwds, None if is_global else value.random_state
        )
    elif _is_part(value):
        parts[name := str(len(parts))] = value
        twin = _stand_in(Part, name)
    elif cls in (list, tuple):
        twin = cls(take_out(item, parts, twins) for item in value)
    elif cls in (dict, Bunch):
        twin = cls()
        twin.update({key: take_out(item, parts, twins) for key, item in value.items()})
    elif (isinstance(value, BaseEstimator) and package_of(value) == "sklearn") or cls.__module__ == _SCORERS:
        twin = object.__new__(cls)
        vars(twin).update({name: take_out(item, parts, twins) for name, item in vars(value).items()})
    twins[id(value)] = twin
    return twin


def _is_part(value: Any) -> bool:
    if type(value) is np.ndarray:
        return value.size >= _LARGE and not value.dtype.hasobject
    if type(value) is dict:  # skops turns keys into text and back, so False would become True
        is_wanted = len(value) >= _LARGE or any(type(key) is not str for key in value)
    else:
        is_wanted = package_of(value) not in _KNOWN_TO_SKOPS
    if is_wanted:
        with contextlib.suppress(cd.ConversionError):
            return type(cd.convert(value, framework="default")) is type(value)
    return False


@contextlib.contextmanager
def putting_back(parts: Mapping[str, Any]) -> Iterator[None]:
    token = _loading.set(parts)
    try:
        yield
    finally:
        _loading.reset(token)
