"""A follower of a replay buffer reads only the pieces that are new, and holds none that have gone."""

import os

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from crossdock_tables._frames.columns.stored import StoredTable

DRAWN = {"batch_size": 64, "sample": "uniform", "stack": False}
HOW = {"framework": "numpy", **DRAWN}


def steps(start, count):
    at = np.arange(start, start + count)
    return {"at": at, "seen": at[:, None] * np.ones(40, "f4")}


def frame(start, count):
    return pd.DataFrame({"at": range(start, start + count), "seen": np.arange(start, start + count) * 1.0})


@pytest.mark.parametrize("rows", [steps, frame])
@pytest.mark.parametrize("count", [10, 500])
def test_a_refresh_reads_only_new_pieces_and_draws_from_the_newest_rows(rows, count, monkeypatch):
    read, reading = [], StoredTable._array
    monkeypatch.setattr(StoredTable, "_array", lambda table, at: read.append(at) or reading(table, at))
    most = 32 * count + 3
    for at in range(40):
        cd.append("buffer", rows(at * count, count), max_rows=most)
    follower = cd.follow("buffer", **HOW)
    for at in range(40, 50):
        cd.append("buffer", rows(at * count, count), max_rows=most)
        read.clear()
        assert follower.refresh()
        assert read == [0, 1]
        batch, end = next(iter(follower.value)), (at + 1) * count
        assert end - most <= batch["at"].min() < batch["at"].max() < end
        assert (batch["at"] == batch["seen"].T).all()
        batch["seen"][:] = -1


@pytest.mark.parametrize("count", [10, 500])
def test_a_follower_holds_only_the_pieces_of_its_version(store, count):
    cd.append("buffer", steps(0, count), max_rows=6 * count)
    follower = cd.follow("buffer", **HOW)
    for at in range(1, 20):
        cd.append("buffer", steps(at * count, count), max_rows=6 * count)
        follower.refresh()
    retired = f"{store.path}/retired"
    assert sorted(os.listdir(retired)) == sorted(cd.Partitions(store.node("buffer")).ids)


def test_a_write_to_a_plain_get_reaches_no_drawn_batch():
    for at in range(3):
        cd.append("buffer", steps(at * 500, 500))
    drawn = cd.get("buffer", **HOW)
    for batch in cd.get("buffer", framework="numpy", batch_size=500, stack=False):
        batch["seen"][:] = -1
    cd.tabular.samples(cd.connect().node("buffer"), cd.default_resolver_context, **DRAWN).arrays["seen"][
        :
    ] = -1
    assert all((batch["seen"] >= 0).all() for batch in drawn)


def test_a_version_with_other_codes_is_refused_after_some_with_the_same():
    cd.put(pd.DataFrame({"town": ["b", "c"], "y": [0, 1]}), name="towns")
    follower = cd.follow("towns", framework="numpy", label="y")
    cd.append("towns", [{"town": "c", "y": 0}])
    assert follower.refresh()
    cd.append("towns", [{"town": "a", "y": 0}])
    with pytest.raises(cd.ConversionError, match="an earlier one that was followed"):
        follower.refresh()
