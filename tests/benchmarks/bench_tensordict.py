"""A shuffled torch epoch, beside TensorDict on mapped files in shared memory.

TensorDict is indexed with the rows of a whole batch, which is its quickest way to shuffle.
"""

import tempfile

import numpy as np
import pandas as pd
import torch
from measure import medians, report, scratch_store
from tensordict import TensorDict

ROWS, FEATURES, BATCH = 1_000_000, 32, 1024


def epoch(batches):
    return [y for _, y in batches]


def main():
    x, y = np.random.default_rng(0).random((ROWS, FEATURES), "f4"), np.arange(ROWS)
    with scratch_store() as store, tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        store.put(pd.DataFrame(x).add_prefix("x").assign(y=y), name="rows")
        ours = store.get("rows", framework="torch", label="y", batch_size=BATCH, shuffle=True)
        TensorDict(x=torch.from_numpy(x), y=torch.from_numpy(y), batch_size=[ROWS]).memmap(folder)
        mapped = TensorDict.load_memmap(folder)

        def theirs():
            for rows in torch.randperm(ROWS).split(BATCH):
                batch = mapped[rows]
                yield batch["x"], batch["y"]

        for batches in (ours, theirs()):
            features, labels = (torch.cat(each).numpy() for each in zip(*batches, strict=True))
            assert (np.sort(labels) == y).all()
            assert (labels != y).any()
            assert (features == x[labels]).all()
        own, other = medians(lambda: epoch(ours), lambda: epoch(theirs()))
    detail = f"{ROWS / own / 1e6:.1f} and {ROWS / other / 1e6:.1f} M rows/s"
    report("shuffled torch epoch, 32 floats, over TensorDict on mapped files", other / own, "x", detail)


if __name__ == "__main__":
    main()
