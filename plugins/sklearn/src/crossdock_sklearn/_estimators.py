"""Estimators as skops archives. A put loads its archive again, so that no get is the first to try."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from typing import Any

import crossdock as cd
from crossdock_sklearn import _parts, _trust
from crossdock_sklearn._sameness import difference

ESTIMATOR = "sklearn::Estimator"


def build_estimator(estimator: Any, builders: cd.BuilderContext) -> Any:
    if _parts.package_of(estimator) != "sklearn":
        return NotImplemented
    import skops.io  # slow to import, and every subclass of an estimator loads this plugin

    parts: dict[str, Any] = {}
    try:
        archive = skops.io.dumps(_parts.take_out(estimator, parts, {}))
        if where := difference(estimator, _load(archive, parts), {}):
            raise ValueError(f"skops would change its {where.removeprefix('.')}")
    except Exception as error:  # skops fails in many ways, as it runs the __reduce__ of each part
        if builders.allow_pickle:
            return NotImplemented
        raise cd.ConversionError(
            f"this {type(estimator).__name__} cannot be stored without pickle: {str(error).rstrip('.')}. "
            "Replace that part, or pass allow_pickle=True to both put and get."
        ) from error
    return cd.Node(ESTIMATOR, buffers={"skops": archive}, members={n: builders(p) for n, p in parts.items()})


def resolve_estimator(node: cd.Node, resolvers: cd.ResolverContext) -> Any:
    parts = {name: resolvers.default(member) for name, member in node.members.items()}
    try:
        return _load(bytes(node.buffers["skops"]), parts)
    except (zipfile.BadZipFile, AttributeError, ImportError, LookupError, TypeError, ValueError) as error:
        raise cd.ConversionError(
            f"its estimator cannot be loaded: {str(error).rstrip('.')}. If other releases of scikit-learn "
            "and skops put it, install those."
        ) from error


def _load(archive: bytes, parts: Mapping[str, Any]) -> Any:
    import skops.io

    names = skops.io.get_untrusted_types(data=archive)
    if foreign := [name for name in names if not _trust.is_trusted(name)]:
        raise ValueError(
            f"it refers to {cd.shortlist(foreign)}, but only the models and the mathematics of scikit-learn, "
            "numpy and scipy are trusted"
        )
    with _parts.putting_back(parts):
        return skops.io.loads(archive, trusted=names)
