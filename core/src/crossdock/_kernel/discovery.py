"""Which plugins are installed, and what each claims. Reads package metadata and imports no plugin."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import Distribution, EntryPoint, EntryPoints

TABLES = "tables"  # the plugin that comes with a plain install
# The plugins that this project ships. Each other than tables is installed by the extra of the same name.
NO_FRAMEWORKS = (TABLES, "files", "loader", "map")
FIRST_PARTY = (
    *NO_FRAMEWORKS,
    *(
        "dask",
        "datasets",
        "jax",
        "lightgbm",
        "mpi",
        "mxnet",
        "polars",
        "sklearn",
        "tensorflow",
        "torch",
        "xgboost",
    ),
)


@dataclass(frozen=True)
class Part:
    """A module with hooks, imported when one of its packages, typenames or its framework turns up."""

    module: str
    packages: tuple[str, ...] = ()
    typenames: tuple[str, ...] = ()
    framework: str | None = None
    plugin: str = "crossdock"


class Installed:
    """What the entry points of one distribution claim for the plugin that `entry` names."""

    def __init__(self, entry: EntryPoint, distribution: Distribution, points: EntryPoints) -> None:
        groups: defaultdict[str, dict[str, EntryPoint]] = defaultdict(dict)
        for point in points:
            groups[point.group.removeprefix("crossdock.")][point.name] = point
        self.name, self.load, self._distribution = entry.name, entry.load, distribution
        self.containers = groups["containers"].keys()  # once one is imported, any value may need the plugin
        self.typenames, self.verbs = groups["typenames"].keys(), groups["verbs"]
        claims: defaultdict[str, list[str]] = defaultdict(list)
        for package, point in groups["packages"].items():
            claims[point.module].append(package)
        self.packages = claims.pop(entry.module, [])  # a value with a class from one needs the plugin
        self.parts = [Part(module, tuple(names), plugin=self.name) for module, names in claims.items()]
        for name, point in groups["frameworks"].items():
            self.parts.append(Part(point.module, framework=name, plugin=self.name))

    @property
    def distribution(self) -> str:
        return self._distribution.name

    @property
    def version(self) -> str:
        return self._distribution.version


def discover() -> dict[str, list[Installed]]:
    """Plugins by name. Several under one name conflict, which matters only to those who ask for it."""
    from importlib import metadata  # slow to import, and most programs never need it

    found: dict[str, list[Installed]] = {}
    for distribution in metadata.distributions():
        # The first table of a process waits for this, and parsing those of all others takes twice as long.
        if "crossdock" in (distribution.read_text("entry_points.txt") or ""):
            points = distribution.entry_points
            for entry in points.select(group="crossdock"):
                rivals = found.setdefault(entry.name, [])
                if all(
                    rival.distribution != distribution.name for rival in rivals
                ):  # or the path has it twice
                    rivals.append(Installed(entry, distribution, points))
    return found
