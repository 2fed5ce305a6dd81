"""Which names an archive may hold, beyond those that skops trusts by itself.

An archive can call whatever it names, so a name of the right package is not enough: `numpy.memmap` writes
files, and a module also has the names that it imports.
"""

from __future__ import annotations

import importlib
import inspect

import sklearn

from crossdock_sklearn._parts import Distribution, Part

_OF_NUMPY = """amax amin around average clip max mean median min nan_to_num nanmean nanmedian round std
sum var dtype floating integer number"""
_NAMES = {
    *(f"numpy.{name}" for name in _OF_NUMPY.split()),
    *(f"builtins.{name}" for name in ("NoneType", "dict", "frozenset", "object")),
    *(f"{cls.__module__}.{cls.__name__}" for cls in (Part, Distribution)),
    "functools.partial",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.utils.validation.check_array",
}
# Modules, with those below them.
_WITH_FUNCTIONS = (
    *(f"sklearn.{name}." for name in ("cluster", "feature_selection", "metrics", "preprocessing")),
    "scipy.spatial.distance.",
    "scipy.special._logsumexp.",
)
_WITH_CLASSES = (
    *(f"sklearn.{name}." for name in {*sklearn.__all__, "_loss"} - {"datasets", "experimental", "externals"}),
    *(f"sklearn.utils.{name}." for name in ("_bunch", "_encode", "_metadata_requests")),
)


def is_trusted(name: str) -> bool:
    if name in _NAMES:
        return True
    if not name.startswith(_WITH_FUNCTIONS + _WITH_CLASSES) or ".tests." in name:
        return False
    module, _, attribute = name.rpartition(".")
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ImportError:  # it is a method, or from another release
        return False
    is_its_own = getattr(found, "__module__", None) == module
    return is_its_own and (inspect.isclass(found) or name.startswith(_WITH_FUNCTIONS))
