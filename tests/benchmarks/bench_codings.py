"""Learning a Coding, serving one row, and batches with learned steps or padding, on nycflights13."""

import sys
import timeit
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from measure import duration, medians, report, scratch_store
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from torch.nn.utils.rnn import pad_sequence

import crossdock as cd

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import flights

STEPS = {"label": "late", "missing": "median", "scale": True, "rare": 20}
TEXT = ["carrier", "tailnum", "origin", "dest"]
BATCH = 1024


def table():
    """1M rows of 13 numbers and 4 columns of text, and a label."""
    frame = flights.read()
    frame = frame.assign(late=(frame.arr_delay > 15).astype(int)).drop(columns=["year", "time_hour"])
    return pd.concat([frame] * 3, ignore_index=True)


def peer(frame):
    numbers = [name for name in frame if name not in (*TEXT, "late")]
    codes = OrdinalEncoder(
        min_frequency=20, handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
    )
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return ColumnTransformer([("numbers", scaled, numbers), ("text", codes, TEXT)])


def learning(store, frame):
    theirs = peer(frame)
    ours, other = medians(
        lambda: store.get("flights", framework="numpy", **STEPS),
        lambda: theirs.fit_transform(frame).astype("float32"),
        rounds=2,
        after=store.gc,  # which drops the matrix
    )
    detail = f"{duration(ours)} against {duration(other)}"
    report("learn and build the matrix, over `ColumnTransformer`", other / ours, "x", detail, at_least=20)
    return theirs


def serving(frame, theirs):
    def each(work, calls):
        return lambda: timeit.timeit(work, number=calls)

    coding, row = cd.tabular.coding("flights", **STEPS), frame[:1].to_dict("records")[0]
    tails = [row["tailnum"], *(f"T{at}" for at in range(99_999))]
    many = cd.tabular.coding(frame[:100_000].assign(tailnum=tails), **STEPS | {"rare": 1})
    ours, large, other = medians(
        each(lambda: coding.transform(row), 5000),
        each(lambda: many.transform(row), 5000),
        each(lambda: theirs.transform(pd.DataFrame([row])), 10),
    )
    ours, large, other = ours / 5000, large / 5000, other / 10
    detail = f"{duration(ours)} against {duration(other)}"
    report("`transform` of one dict, over `ColumnTransformer`", other / ours, "x", detail, at_least=500)
    report("its time with 100,000 categories, over that", large / ours, "x", duration(large), at_most=1.1)


def epoch(store):
    batches = store.get("flights", framework="numpy", batch_size=BATCH, shuffle=True, **STEPS)
    x, y = map(np.array, store.get("flights", framework="numpy", **STEPS))

    def take():
        order = np.random.default_rng().permutation(len(x))
        for start in range(0, len(x), BATCH):
            rows = order[start : start + BATCH]
            _ = x.take(rows, axis=0), y.take(rows)

    ours, bare = medians(lambda: sum(1 for _ in batches), take, rounds=9)
    detail = f"{len(x) / ours / 1e6:.1f} against {len(x) / bare / 1e6:.1f} M rows/s"
    report("a shuffled epoch with learned steps, over bare `take`", bare / ours, "x", detail, at_least=0.85)


def padding(store, rows=32_000):
    random = np.random.default_rng(0)
    offsets = np.append(0, random.integers(8, 129, rows).cumsum())
    tokens = pa.table(
        {"ids": pa.ListArray.from_arrays(offsets, random.integers(1, 30_000, offsets[-1], "int32"))}
    )
    batches = store.get(store.put(tokens), framework="torch", pad=0, batch_size=64, shuffle=True)
    theirs = torch.utils.data.DataLoader(
        datasets.Dataset(tokens).with_format("torch"),
        64,
        shuffle=True,
        collate_fn=lambda samples: pad_sequence([each["ids"] for each in samples], batch_first=True),
    )
    ours, other = medians(lambda: sum(1 for _ in batches), lambda: sum(1 for _ in theirs), rounds=3)
    detail = f"{rows / ours / 1e6:.2f} against {rows / other / 1e6:.3f} M rows/s"
    report("padded batches of 64 token lists, over `datasets`", other / ours, "x", detail, at_least=40)


if __name__ == "__main__":
    with scratch_store() as scratch:
        data = table()
        scratch.put(data, name="flights")
        serving(data, learning(scratch, data))
        epoch(scratch)
        padding(scratch)
