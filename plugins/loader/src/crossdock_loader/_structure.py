"""The containers that samples and batches are nested in: tuples, lists, mappings and dataclasses.

The core's `map_fields` makes plain tuples and dicts. A batch keeps the classes of a user's containers.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import sys
from collections import OrderedDict, UserDict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

_LEAVES = {np.ndarray, str, bytes, int, float}  # the usual ones, which are quick to tell


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def members(value: Any) -> Mapping[Any, Any] | None:
    """The members of a container by position, key or name. None if `value` is no container."""
    if type(value) in _LEAVES:
        return None
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if isinstance(value, Mapping) and not is_sparse(value):  # a DOK matrix is a dict too
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def rebuild(cls: type, parts: dict[Any, Any]) -> Any:
    """A container like `cls`. Where its constructor is unknown, that is a plain tuple, list or dict."""
    if issubclass(cls, tuple):
        return getattr(cls, "_make", tuple)(parts.values())
    if issubclass(cls, list):
        return list(parts.values())
    if issubclass(cls, Mapping):
        return OrderedDict(parts) if cls is OrderedDict else parts
    made: Any = object.__new__(cls)  # its checks are written for one sample
    for name, part in parts.items():
        object.__setattr__(made, name, part)
    return made


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `function` applied to its leaves. A container in which nothing changes is kept."""
    parts = members(value)
    if parts is None:
        return function(value)
    mapped = {key: map_leaves(function, part) for key, part in parts.items()}
    unchanged = all(new is old for new, old in zip(mapped.values(), parts.values(), strict=True))
    if unchanged:
        return value
    if isinstance(value, dict | UserDict):  # of its own class, such as a tokenizer's
        with contextlib.suppress(TypeError):  # it is read-only
            same_class = copy.copy(value)
            for key, part in mapped.items():
                same_class[key] = part
            return same_class
    return rebuild(type(value), mapped)
