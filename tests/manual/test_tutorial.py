"""The tutorial's plugins, which the test environment has installed with pip."""

import re
import shutil

import crossdock as cd
from support.processes import ROOT, pytest_passes

NAMES = ["mlx", "catboost", "xarray"]
EXAMPLES = ROOT / "docs/examples"


def text(name, file):
    return (EXAMPLES / f"crossdock-{name}" / file.format(name)).read_text()


def test_the_tutorial_shows_the_files_of_the_examples():
    page = (ROOT / "docs/tutorial.md").read_text()
    modules, (whole, entries) = (
        re.findall(rf"^```{kind}\n(.*?)^```", page, re.S | re.M) for kind in ("py", "toml")
    )
    assert modules == [text(name, file) for name in NAMES for file in ("crossdock_{}.py", "test_{}.py")]
    assert whole == text("mlx", "pyproject.toml")
    assert whole.replace("[cpu]", "").replace("mlx", "catboost") == text("catboost", "pyproject.toml")
    assert text("xarray", "pyproject.toml").endswith(entries)
    assert len([line for line in modules[2].splitlines() if line]) < 15


def test_they_are_found_through_their_entry_points():
    found = {(plugin.name, plugin.distribution) for plugin in cd.plugins()}
    assert found >= {(name, f"crossdock-{name}") for name in NAMES}


def test_they_pass_their_conformance_tests_outside_the_checkout(tmp_path):
    for name in NAMES:
        shutil.copy(EXAMPLES / f"crossdock-{name}/test_{name}.py", tmp_path)
    assert pytest_passes(tmp_path) == 46
