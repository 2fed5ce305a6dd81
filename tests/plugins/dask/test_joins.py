"""A join under Dask gives what its copy does, also where its left side lies on several hosts."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.chains.values import cells
from support.pieces import assembled

LEFT = pd.DataFrame({"key": pd.Categorical(list("aabbxxcc") * 3), "t": np.arange(24)})
RIGHT = pd.DataFrame(
    {
        "key": list("abca"),
        "t": [0, 0, 0, 10],
        "n": 2**62 + np.arange(4),
        "kind": pd.Categorical(list("wvuw")),
        "note": pd.Series([None, None, "z", None], dtype=object),
    }
)
HOW = {"on": "key", "asof": "t"}
FORMS = pytest.mark.parametrize("form", [pd.DataFrame, pa.table], ids=["pandas", "arrow"])


def assert_gives(collection, expected):
    pieces = [piece.compute() for piece in collection.partitions]
    assert all(piece.dtypes.equals(collection.dtypes) for piece in pieces)
    got = pd.concat(pieces)
    assert {name: cells(got[name]) for name in got} == {name: cells(expected[name]) for name in expected}


@FORMS
@pytest.mark.parametrize("other", [pd.DataFrame, pa.table], ids=["pandas", "arrow"])
def test_each_partition_has_the_same_dtypes_whatever_rows_it_matches(form, other):
    pieces = [
        piece.assign(kind=piece["kind"].cat.remove_unused_categories()) for piece in (RIGHT[:2], RIGHT[2:])
    ]
    if other is pa.table:
        pieces = [pa.table(piece.astype({"note": "string"}).reset_index(drop=True)) for piece in pieces]
    joined = cd.join(form(LEFT), assembled(pieces), **HOW)
    got = cd.get(joined, framework="dask", npartitions=12)
    assert_gives(got, cd.get(cd.join(LEFT, RIGHT, **HOW)))
    assert got["n"].count().compute() == 18


@FORMS
def test_only_the_keys_of_a_table_on_other_hosts_are_fetched_to_join_it(hosts, form):
    cd.put(hosts.spread(dd.from_pandas(LEFT, 3), ["a0", "b0", "c0"]), name="left")
    with pytest.raises(cd.ConversionError, match=r"Join it under crossdock\.for_dask"):
        cd.join("left", form(RIGHT), **HOW)
    for how in ("left", "inner"):
        with cd.for_dask():
            got = cd.get(cd.join("left", form(RIGHT), how=how, **HOW))
        assert_gives(got, cd.get(cd.join(LEFT, RIGHT, how=how, **HOW)))
    with cd.for_dask(), pytest.raises(cd.ConversionError, match="the right side of a join reads every row"):
        cd.join(RIGHT, "left", **HOW)
