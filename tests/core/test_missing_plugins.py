"""What a user is told to install. tests/install runs such commands."""

import json
import shlex

import pytest

import crossdock as cd
from crossdock.extend import install_hint
from support.processes import ROOT


def test_a_value_whose_plugin_is_missing_says_what_to_install(monkeypatch):
    from crossdock._kernel.active import registry

    monkeypatch.setattr(registry, "knows", lambda name: name != "lightgbm")
    monkeypatch.setattr(registry, "_installed", {})
    booster = type("Booster", (), {"__module__": "lightgbm.basic"})
    with pytest.raises(cd.ConversionError) as raised:
        cd.convert({"model": type("Mine", (booster,), {})()})
    assert str(raised.value).endswith(
        f"'lightgbm' may store it, but is not installed. {install_hint('lightgbm')}"
    )
    with pytest.raises(cd.ConversionError, match=r"save and load\.$"):
        cd.convert(object())


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": (ROOT / "core").as_uri(), "dir_info": {}}, f" @ {(ROOT / 'plugins/xgboost').as_uri()}"),
        (
            {"url": "ssh://host/r", "vcs_info": {"commit_id": "c"}},
            " @ git+ssh://host/r@c#subdirectory=plugins/xgboost",
        ),
        ({}, "==1"),
    ],
)
def test_a_hint_leaves_a_cpu_build_in_place(tmp_path, monkeypatch, origin, wanted):
    for name in ("crossdock_core", "xgboost_cpu"):
        (record := tmp_path / f"{name}-1.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    assert shlex.split(install_hint("xgboost").partition(": ")[2])[-1] == f"crossdock-xgboost{wanted}"
