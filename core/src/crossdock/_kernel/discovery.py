"""Which plugins are installed, and what each claims. Reads package metadata and imports no plugin."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

TABLES = "tables"  # the plugin that comes with a plain install
# The plugins that this project ships. Each other than tables is installed by the extra of the same name.
FIRST_PARTY = (
    "dask",
    "datasets",
    "files",
    "jax",
    "loader",
    "mpi",
    "mxnet",
    "polars",
    "sklearn",
    TABLES,
    "tensorflow",
    "torch",
    "xgboost",
)


@dataclass(frozen=True)
class Part:
    """A module with hooks, imported when one of its packages, typenames or its framework turns up."""

    module: str
    packages: tuple[str, ...] = ()
    typenames: tuple[str, ...] = ()
    framework: str | None = None
    plugin: str = "crossdock"


@dataclass(frozen=True)
class Installed:
    name: str
    distribution: str
    version: str
    packages: frozenset[str]  # a value with a class from one of these needs this plugin
    containers: frozenset[str]  # once one of these is imported, a value of any class may need it
    typenames: frozenset[str]
    verbs: dict[str, Callable[[], Any]]
    parts: tuple[Part, ...]
    load: Callable[[], Any]


def discover() -> dict[str, list[Installed]]:
    """Plugins by name. Several under one name conflict, which matters only to those who ask for it."""
    from importlib import metadata  # slow to import, and most programs never need it

    found: dict[str, list[Installed]] = {}
    for entry in metadata.entry_points(group="crossdock"):
        if entry.dist is not None:
            found.setdefault(entry.name, []).append(_installed(entry))
    return found


def _installed(entry: Any) -> Installed:
    groups: dict[str, dict[str, Any]] = {}
    for point in entry.dist.entry_points:
        groups.setdefault(point.group.removeprefix("crossdock."), {})[point.name] = point
    packages, containers, typenames, verbs, frameworks = (
        groups.get(name, {}) for name in ("packages", "containers", "typenames", "verbs", "frameworks")
    )
    parts = [
        Part(module, tuple(name for name in packages if packages[name].value == module), plugin=entry.name)
        for module in {point.value for point in packages.values() if point.module != entry.module}
    ]
    parts += [Part(point.module, framework=name, plugin=entry.name) for name, point in frameworks.items()]
    return Installed(
        entry.name,
        entry.dist.name,
        entry.dist.version,
        frozenset(name for name, point in packages.items() if point.module == entry.module),
        frozenset(containers),
        frozenset(typenames),
        {name: point.load for name, point in verbs.items()},
        tuple(parts),
        entry.load,
    )
