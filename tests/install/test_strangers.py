"""Commands that leave an installer to look for our names. `new_environment` checks that it fetches none."""

import re

import pytest


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_part_without_the_core_is_refused(new_environment, clone, dist, installer):
    environment = new_environment(installer)
    environment.add_libraries()
    (wheel,) = dist.glob("crossdock-*.whl")
    for part in ("./plugins/xgboost", f"./dist/{wheel.name}"):
        assert re.search("crossdock-(core|tables)==", environment.install(part, cwd=clone, fails=True))
    assert environment.ours() == set()


def test_a_name_without_the_version_does_get_a_stranger(new_environment, dist, index):
    """The manual warns of this, and it shows that the other tests have something to resist."""
    environment = new_environment("uv")
    environment.install("--no-cache", "--find-links", dist, "crossdock")
    assert environment.installed()["crossdock"]["version"] == "99"
    assert index.strangers
    index.strangers.clear()
