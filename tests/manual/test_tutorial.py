"""The tutorial's plugin, which the test environment has installed with pip."""

import re

import crossdock as cd
from support.processes import ROOT, pytest_passes

EXAMPLE = ROOT / "docs/examples/crossdock-lightgbm"


def test_the_tutorial_shows_the_files_of_the_example():
    shown = re.findall(r"^```(?:py|toml)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.S | re.M)
    assert shown == [
        (EXAMPLE / name).read_text()
        for name in ("crossdock_lightgbm.py", "pyproject.toml", "test_lightgbm.py")
    ]
    assert len([line for line in "".join(shown[:2]).splitlines() if line]) < 30


def test_it_is_found_through_its_entry_point():
    assert ("lightgbm", "crossdock-lightgbm") in [
        (plugin.name, plugin.distribution) for plugin in cd.plugins()
    ]


def test_it_passes_its_conformance_tests_outside_the_checkout(tmp_path):
    (tmp_path / "test_lightgbm.py").write_text((EXAMPLE / "test_lightgbm.py").read_text())
    assert pytest_passes(tmp_path) == 15
