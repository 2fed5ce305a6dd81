"""What a released version stored opens in every later one. Never replace or remove an archive here."""

import tarfile
from pathlib import Path

import pytest

import crossdock as cd
from support import exchange
from support.processes import files_in

VALUES_BY_ARCHIVE = {"version-1.tar.xz": 284}


@pytest.mark.parametrize("archive", VALUES_BY_ARCHIVE)
def test_a_released_store_opens_whole_and_can_be_changed(archive, tmp_path):
    with tarfile.open(Path(__file__).with_name(archive)) as packed:
        packed.extractall(tmp_path, filter="tar")
    assert len(exchange.check(tmp_path / "store")) == VALUES_BY_ARCHIVE[archive]
    store = cd.connect(tmp_path / "store")
    store.put(1, name="parent")
    for entry in store.ls():
        store.delete(entry.id)
    assert files_in(store.path) == []
