"""DistributedDataParallel, DataParallel and torch.compile each put a name into a model's keys."""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import Any

Plain = Callable[[str], str]  # from a key to the one that it has without wrappers

_COMPILED = re.compile(r"(?<![^.])_orig_mod\.")
_WRAPPED = re.compile(r"(?<![^.])(_orig_mod|module)\.")


def _unwrapped_at_the_top(keys: Collection[str]) -> Plain:
    """For a model that has a part of its own with the name `module`."""
    prefix, uncompiled = "", [_COMPILED.sub("", key) for key in keys]
    while uncompiled and all(key.startswith(f"{prefix}module.") for key in uncompiled):
        prefix += "module."
    return lambda key: _COMPILED.sub("", key).removeprefix(prefix)


def _unwrapped_throughout(keys: Collection[str]) -> Plain:
    return lambda key: _WRAPPED.sub("", key)


def rekeyed(state: dict[Any, Any], keys: Collection[str], modules: Collection[str]) -> dict[Any, Any]:
    """`state` as it would be with the wrappers of the model that has these `keys` and paths of `modules`."""
    best = state
    if not all(isinstance(key, str) for key in state):
        return best
    for unwrapped in (_unwrapped_at_the_top, _unwrapped_throughout):
        if (unknown := sum(key not in keys for key in best)) == 0:
            break
        ours, theirs = unwrapped(keys), unwrapped(state)
        by_plain = {ours(key): key for key in keys}
        renamed: Any = OrderedDict((by_plain.get(theirs(key), key), value) for key, value in state.items())
        is_clear = len(by_plain) == len(keys) and len(renamed) == len(state)
        if is_clear and sum(key not in keys for key in renamed) < unknown:
            best = renamed
            if hasattr(state, "_metadata"):  # of a wrapper and what it wraps, the inner one comes last
                versions = {theirs(_prefix(path)): notes for path, notes in state._metadata.items()}
                renamed._metadata = {path: versions.get(ours(_prefix(path)), {}) for path in modules}
    return best


def _prefix(path: str) -> str:
    return f"{path}." if path else ""
