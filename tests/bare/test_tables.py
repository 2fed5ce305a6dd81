"""What the core alone does with tables that others have stored. tests/install runs the command it names."""

import re
import subprocess
import sys
import tarfile

import numpy as np
import pytest

import crossdock as cd
from support.processes import ROOT, files_in

HINT = r"needs the plugin 'tables', which is not installed\. Run this: .* -m pip install 'crossdock @ file:"


@pytest.fixture
def store(tmp_path, monkeypatch):
    """The default store holds tables, views and Codings, and saved ones lie beside it."""
    with tarfile.open(ROOT / "tests/core/formats/tables-version-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    monkeypatch.setenv("CROSSDOCK_STORE", str(tmp_path / "store"))
    return cd.connect()


def cli(*words):
    return subprocess.run([sys.executable, "-m", "crossdock", *words], capture_output=True, text=True)


def test_they_are_listed(store):
    typenames = {entry.name: entry.typename for entry in store.ls()}
    assert (typenames["trips"], typenames["train"]) == ("crossdock::DataFrame", "crossdock::View")
    listed = cli("ls")
    assert (listed.returncode, listed.stderr) == (0, "")
    for row in (
        r"trips +DataFrame",
        r"train +View",
        r"frames +GlobalDataFrame +30 x 9",
        r"tokens +Tensor +40",
    ):
        assert re.search(f"(?m)^{row} ", listed.stdout), listed.stdout


@pytest.mark.parametrize("name", ["trips", "arrow", "frames", "train", "windows", "codings"])
def test_a_get_says_what_to_install(store, name):
    with pytest.raises(cd.PluginError, match=HINT):
        store.get(name)


@pytest.mark.parametrize(
    "call",
    [
        "cd.split('tokens', [0.5, 0.5])",
        "cd.folds('tokens')",
        "cd.connect().view('tokens', window=2)",
        "cd.tabular.coding('trips')",
        "cd.get('tokens', framework='numpy')",
        "cd.for_numpy().__enter__()",
        "cd.load(folder / 'valid.crossdock')",
        "cd.load(folder / 'frames.crossdock')",
        "cd.connect().assemble(['trips', 'trips'])",
    ],
)
def test_a_call_says_what_to_install(store, tmp_path, call):
    with pytest.raises(cd.PluginError, match=HINT):
        eval(call, {"cd": cd, "folder": tmp_path})


def test_info_shows_their_members(store):
    shown = cli("info", "trips")
    assert shown.returncode == 0
    assert re.search(r"DataFrame .trips..*block0 +\w+\d+ +1 x 30", shown.stdout, re.DOTALL)


def test_verify_says_what_went_unchecked(store, tmp_path):
    remark = r"'crossdock::DataFrame'.* only checksums and members were checked: the plugin 'tables'"
    with pytest.warns(RuntimeWarning, match=remark):
        assert store.verify() == []
    for done in (cli("verify"), cli("verify", tmp_path / "valid.crossdock")):
        assert done.returncode == 0
        assert re.search(remark, done.stdout + done.stderr), done.stdout


def test_a_view_is_not_saved_with_the_rows_that_it_hides(store, tmp_path):
    with pytest.raises(cd.PluginError, match=HINT):
        cd.save(store.handle("train"), tmp_path / "saved")
    assert not (tmp_path / "saved").exists()


def test_tensors_beside_them_are_read_and_all_can_be_deleted(store):
    np.testing.assert_array_equal(store.get("pieces"), store.get("tokens"))
    for entry in store.ls():
        store.delete(entry.id)
    assert files_in(store.path) == []
