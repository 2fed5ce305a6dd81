"""The speed of a shuffled epoch of 1M rows of 32 floats, and the memory of an epoch over 2.5 GiB."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import medians, private_bytes, report, scratch_store

import crossdock as cd

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tensorflow as tf

ROWS, WIDTH, BATCH = 1_000_000, 32, 1024
LARGE_ROWS = int(2.5 * 2**30) // (4 * WIDTH)
SHUFFLED = {"framework": "tensorflow", "label": "y", "batch_size": BATCH, "shuffle": True}


def epoch(batches):
    assert sum(len(y) for _, y in batches) == ROWS


def speed(store):
    random = np.random.default_rng(0)
    x, y = random.random((ROWS, WIDTH), np.float32), random.integers(0, 10, ROWS)
    store.put(pd.DataFrame({f"c{at}": x[:, at].copy() for at in range(WIDTH)} | {"y": y}), name="table")
    ours = store.get("table", stack=True, **SHUFFLED)
    plain = tf.data.Dataset.from_tensor_slices((x, y)).shuffle(ROWS).batch(BATCH)
    times = medians(lambda: epoch(ours), lambda: epoch(plain), rounds=3)
    report(
        "shuffled tf.data epoch with `batch_size=`, over `from_tensor_slices().shuffle().batch()`",
        times[1] / times[0],
        "x",
        " and ".join(f"{ROWS / taken / 1e6:.2f}" for taken in times) + " M rows/s",
        at_least=10,
    )


def put_table(store, name, rows):
    values = np.arange(rows * WIDTH, dtype=np.float32)
    table = pa.table({"x": pa.FixedSizeListArray.from_arrays(values, WIDTH), "y": np.arange(rows) % 10})
    store.put(table, name=name)


def train():
    """In a process of its own, whose heap has no freed memory for the epoch to hide in."""
    list(cd.get("warm-up", data="x", **SHUFFLED))  # TensorFlow's start is not the table's cost
    before = peak = private_bytes()
    rows = 0
    for _, y in cd.get("large", data="x", **SHUFFLED):
        rows += len(y)
        peak = max(peak, private_bytes())
    assert rows == LARGE_ROWS
    work = "private memory that a shuffled tf.data epoch over 2.5 GiB adds"
    report(work, (peak - before) / 1e6, " MB", f"peak over {rows:,} rows of {WIDTH} floats", at_most=300)


if __name__ == "__main__":
    if sys.argv[1:] == ["train"]:
        train()
    else:
        with scratch_store() as store:
            speed(store)
            put_table(store, "warm-up", 10)
            put_table(store, "large", LARGE_ROWS)
            subprocess.run([sys.executable, __file__, "train"], check=True)
