"""What `ls` gives as the size of an object with all that it holds."""

import os

import numpy as np
import pandas as pd

from support.pieces import assembled
from support.processes import bytes_in


def test_a_part_that_several_ways_lead_to_counts_once(store):
    parts = [store.stage(pd.DataFrame({"n": [at]})) for at in range(12)]
    whole = store.assemble(parts * 2)
    view = store.view(store.view(whole, add={"m": range(24)}), rows=[3, 1], name="view")
    files = [
        f"{store.path}/{each}/{name}"
        for each in ("objects", "retired")
        for name in os.listdir(f"{store.path}/{each}")
    ]
    assert store.ls("view")[0].total_nbytes == sum(map(os.path.getsize, files)) <= bytes_in(store.path)
    assert store.get(view)["m"].tolist() == [3, 1]


def test_the_partitions_of_many_views_are_looked_at_once(store, monkeypatch):
    whole = assembled([np.ones(1)] * 30)
    for at in range(30):
        store.view(whole, rows=[at], name=f"view {at}")
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))
    first, *views = store.ls()
    assert len(listed) < 5 * 30  # not 30 * 30
    assert [view.total_nbytes - view.nbytes for view in views] == [first.total_nbytes] * 30
