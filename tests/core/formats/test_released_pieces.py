"""Streams and partitions that were stored in format version 1 open in this release."""

import tarfile
from pathlib import Path

import pytest

import crossdock as cd


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("pieces-version-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="tar")
    return cd.connect(tmp_path / "store")


def test_streams(released):
    assert released.verify() == []
    assert [chunk.tolist() for chunk in released.get("ended")] == [[1, 2], [3]]
    assert [len(list(stream)) for stream in released.get("parallel")] == [2, 0]
    for name, message in (("failed", "failed after 1 chunks: KeyError"), ("unclosed", "died")):
        chunks = iter(released.get(name))
        assert next(chunks) == b"only"
        with pytest.raises(cd.StreamError, match=message):
            next(chunks)
    with pytest.raises(cd.StreamError, match="dropped"):
        list(released.get("bounded"))


def test_partitions(released):
    assert released.get("grid").tolist() == [[0, 0, 1, 1], [2, 2, 3, 3]]
    assert released.get("table").to_pydict() == {"n": [1, None, 3]}
    assert released.get("spread", local=True).town.tolist() == ["m", "z"]
    rows = cd.tabular.samples(released.node("spread"), cd.default_resolver_context, stack=True, local=True)
    assert (rows.coding.categories, rows.arrays[0].tolist()) == ({"town": ["a", "m", "z"]}, [[1], [2]])
    with pytest.warns(RuntimeWarning, match="no plugin named 'elsewhere'"):
        released.delete("spread")
