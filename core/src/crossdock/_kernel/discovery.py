"""Which plugins are installed. Reads package metadata and imports no plugin."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# The plugins that this project ships, each installed by the extra of the same name.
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
    "tensorflow",
    "torch",
    "xgboost",
)


@dataclass(frozen=True)
class Installed:
    name: str
    distribution: str
    version: str
    packages: frozenset[str]  # a value with a class from one of these needs this plugin
    containers: frozenset[str]  # once one of these is imported, a value of any class may need it
    load: Callable[[], Any]


def discover() -> dict[str, list[Installed]]:
    """Plugins by name. Several under one name conflict, which matters only to those who ask for it."""
    from importlib import metadata  # slow to import, and most programs never need it

    found: dict[str, list[Installed]] = {}
    for entry in metadata.entry_points(group="crossdock"):
        if entry.dist is None:
            continue
        points = entry.dist.entry_points
        packages = frozenset(points.select(group="crossdock.packages").names)
        containers = frozenset(points.select(group="crossdock.containers").names)
        plugin = Installed(entry.name, entry.dist.name, entry.dist.version, packages, containers, entry.load)
        found.setdefault(entry.name, []).append(plugin)
    return found
