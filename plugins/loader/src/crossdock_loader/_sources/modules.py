"""Importing a user's module from a given directory."""

from __future__ import annotations

import hashlib
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType


def import_from(name: str, directory: str) -> ModuleType:
    """The module `name` in `directory`, even if another of that name is imported or installed."""
    top, dot, rest = name.partition(".")
    importlib.invalidate_caches()
    found = importlib.machinery.PathFinder.find_spec(top, [directory])
    if found is None:
        raise ModuleNotFoundError(f"there is no module {top!r} in {directory!r}.", name=top)
    sys.path.insert(0, directory)  # for its neighbours
    try:
        if found.origin is None or _same_file(getattr(sys.modules.get(top), "__file__", None), found.origin):
            return importlib.import_module(name)
        alias = f"{top}_{hashlib.sha256(os.fsencode(directory)).hexdigest()[:12]}"
        if alias not in sys.modules:
            _execute(alias, found.origin)
        return importlib.import_module(alias + dot + rest)
    finally:
        sys.path.remove(directory)
        if directory not in sys.path:  # a function may import them later; last, it hides nothing
            sys.path.append(directory)


def _same_file(path: str | None, other: str) -> bool:
    return path is not None and os.path.realpath(path) == os.path.realpath(other)


def _execute(name: str, path: str) -> None:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
