"""A Coding is learned from the partitions of all hosts, each read where it lies."""

import dataclasses

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import crossdock as cd

ROWS = np.arange(60)
FRAME = pd.DataFrame(
    {
        "mass": np.where(ROWS % 7, ROWS**2 / 10, np.nan),
        "user": ROWS // 9,
        "town": pd.array([f"t{row // 11}" for row in ROWS], "string"),
        "when": pd.date_range("2020", periods=60, freq="5h", tz="Europe/Prague"),
        "y": pd.Categorical(np.where(ROWS < 50, "n", "p")),
    }
)
STEPS = {"label": "y", "missing": "median", "scale": True, "rare": 7, "categorical": "user", "times": "hour"}


def assert_learned_alike(got, expected):
    assert dataclasses.replace(got, scales=expected.scales) == expected
    np.testing.assert_allclose(list(got.scales.values()), list(expected.scales.values()), rtol=1e-12)


def test_all_hosts_together_learn_what_one_would(hosts):
    cd.put(hosts.spread(dd.from_pandas(FRAME, npartitions=4), ["a0", "b0", "c0", "a1"]), name="table")
    with cd.for_dask():
        coding = cd.tabular.coding("table", **STEPS)
    assert_learned_alike(coding, cd.tabular.coding(FRAME, **STEPS))
    host = hosts.store("b")
    x, _ = host.get("table", framework="numpy", label="y", like=coding, local=True)
    np.testing.assert_array_equal(x, coding.transform(FRAME[15:30]))
    with pytest.raises(cd.ConversionError, match=r"other hosts have some.*for_dask"):
        host.get("table", framework="numpy", local=True, **STEPS)


def test_a_training_part_learns_from_its_own_rows_on_all_hosts(hosts):
    cd.put(hosts.spread(dd.from_pandas(FRAME, npartitions=4), ["a0", "b0", "c0", "a1"]), name="table")
    train, valid = cd.split("table", [0.6, 0.4])
    with cd.for_dask():
        coding = cd.tabular.coding(train, **STEPS)
        with pytest.raises(cd.ConversionError, match="like="):
            cd.tabular.coding(valid, **STEPS)
    assert_learned_alike(coding, cd.tabular.coding(cd.split(FRAME, [0.6, 0.4])[0], **STEPS))
