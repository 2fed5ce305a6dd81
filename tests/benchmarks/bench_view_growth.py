"""The work of views, splits and partitions at one and at ten times the size. Ten times as long is in step.

python bench_view_growth.py [SCALE]
"""

import functools
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import duration, medians, report, scratch_store

import crossdock as cd

SCALE = float(sys.argv[1]) if len(sys.argv) > 1 else 1


def added_columns(store, count, form):
    wide = store.view(form({"a": np.arange(50)}), add={f"n{at}": np.ones(50) for at in range(count)})
    return lambda: store.get(store.view(wide, rows=[1, 3, 2]))


def pieces(store, count, form):
    """Each brings 200 new categories."""
    users = ([f"u{at}-{user}" for user in range(200)] for at in range(count))
    held = [store.stage(form({"user": pd.Categorical(each), "y": np.ones(200)})) for each in users]
    return store.handle(store.assemble(held))


def group_split(store, count, form):
    return functools.partial(store.split, pieces(store, count, form), [0.8, 0.2], group="user")


def joined(store, count, form):
    return functools.partial(store.get, pieces(store, count, form))


def part_of_pieces(store, count, form):
    return functools.partial(store.get, store.split(pieces(store, count, form), [0.8, 0.2])[0])


def matrix_of_pieces(store, count, form):
    whole = pieces(store, count, form)

    def work():
        store.gc()
        like = cd.tabular.coding(whole, store=store, label="y", features=["user"])
        return store.get(whole, framework="numpy", label="y", like=like)[0].shape

    return work


def listing(store, count, form):
    whole = store.assemble([store.stage(form({"n": [at]})) for at in range(count)])
    for at in range(count):
        store.view(whole, rows=[at], name=f"view {at}")
    return store.ls


def oversampled(store, count, form):
    rare = np.arange(count) < count // 10
    view = store.view(form({"rare": rare}), rows=np.r_[np.arange(count), np.tile(np.flatnonzero(rare), 8)])
    return functools.partial(store.split, view, [0.8, 0.2], stratify="rare")


def stratified_groups(store, count, form):
    random = np.random.default_rng(0)
    table = store.stage(
        form({"user": random.integers(0, count // 20, count), "y": random.random(count) < 0.1})
    )
    return functools.partial(store.split, table, [0.8, 0.2], stratify="y", group="user")


WORKS = [
    ("Rows of a view with {:,} added columns", added_columns, 50, (pd.DataFrame, pa.table)),
    ("A group split of {:,} partitions with new categories", group_split, 50, (pd.DataFrame, pa.table)),
    ("A get of {:,} partitions with new categories", joined, 50, (pd.DataFrame,)),
    ("A part of {:,} partitions with new categories", part_of_pieces, 50, (pd.DataFrame, pa.table)),
    ("The matrix of {:,} partitions with new categories", matrix_of_pieces, 50, (pd.DataFrame,)),
    ("`ls` of {0:,} views of {0:,} partitions", listing, 50, (pa.table,)),
    ("A stratified split of {:,} rows, a tenth of them repeated", oversampled, 100_000, (pa.table,)),
    ("A stratified group split of {:,} rows", stratified_groups, 100_000, (pa.table,)),
]

if __name__ == "__main__":
    for title, make, size, forms in WORKS:
        for form in forms:
            with scratch_store() as one, scratch_store() as other:
                count = max(int(size * SCALE), 2)
                small, large = medians(make(one, count, form), make(other, 10 * count, form), rounds=3)
            library = "" if len(forms) == 1 else " in Arrow" if form is pa.table else " in pandas"
            work, detail = (
                f"{title.format(10 * count)}{library}, over a tenth",
                f"{duration(large)} against {duration(small)}",
            )
            report(work, large / small, "x as long", detail, at_most=15)
