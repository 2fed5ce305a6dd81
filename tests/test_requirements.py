"""A plugin declares all that it imports, and works with nothing else, however much else is installed."""

import ast
import sys
import sysconfig
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.processes import ROOT, run

PLUGINS = sorted(file.parent.name for file in ROOT.glob("plugins/*/pyproject.toml"))
CPU_BUILDS = {"tensorflow": "tensorflow-cpu", "xgboost": "xgboost-cpu"}
# What a plugin imports only for a user who has it, and does without otherwise.
OPTIONAL = {
    "tables": {"pytest"},
    "lightgbm": {"sklearn"},
    "map": {"distributed"},
    "loader": {"keras", "tensorflow"},
    "mpi": {"hdf5plugin"},
}
USE = """
    import importlib, pandas as pd
    name = sys.argv[2]
    assert {plugin.name for plugin in cd.plugins()} == {name, "tables"}, cd.plugins()
    package = importlib.import_module(f"crossdock_{name}")
    for public in getattr(package, "__all__", ()):
        getattr(package, public)
    cd.put(pd.DataFrame({"x": [1.0, 2.0], "y": [0, 1]}), name="table")
    cd.put(np.ones((2, 2), np.float32), name="tensor")
    with cd.for_framework(name):
        for stored in ("table", "tensor"):
            cd.get(stored)
    print([plugin.state for plugin in cd.plugins() if plugin.name == name])
"""
ONLY_THERE = """import os, site, sys
sys.path[:] = [*(each for each in sys.path if each not in site.getsitepackages()), sys.argv[1]]
import warnings; warnings.simplefilter("ignore")
import numpy as np
import crossdock as cd
"""


def installed_by(*extras):
    """The distributions that `pip install crossdock[extras]` brings."""
    found, seen, waiting = {}, set(), [("crossdock", extra) for extra in ("", *extras)]
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted not in seen:
            seen.add(wanted)
            found[name] = metadata.distribution(CPU_BUILDS.get(name, name))
            for need in map(Requirement, found[name].requires or ()):
                if not need.marker or need.marker.evaluate({"extra": extra}):
                    waiting += [(canonicalize_name(need.name), each) for each in ("", *need.extras)]
    return found.values()


def top_level(distributions):
    return {file.parts[0] for each in distributions for file in each.files} - {"..", "__pycache__"}


def imported_by(plugin):
    for file in ROOT.glob(f"plugins/{plugin}/src/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


@pytest.mark.parametrize("plugin", PLUGINS)
def test_plugin(plugin, tmp_path):
    own_extras = metadata.metadata(f"crossdock-{plugin}").get_all("Provides-Extra", [])
    declared = {name.partition(".")[0] for name in top_level(installed_by(plugin, *own_extras))}
    assert set(imported_by(plugin)) - sys.stdlib_module_names - declared == OPTIONAL.get(plugin, set())

    # A folder of links takes no time to make, where a new environment would take a minute.
    (site := tmp_path / "site").mkdir()
    for name in top_level(installed_by(plugin)):
        (site / name).symlink_to(f"{sysconfig.get_path('platlib')}/{name}")
    assert run(USE, site, plugin, prelude=ONLY_THERE, quiet=False) == "['loaded']"
