"""A shuffled epoch of 1M rows of 32 floats, and the memory of several trainers on that table."""

import multiprocessing

import numpy as np
import pandas as pd
import torch
from measure import medians, private_bytes, report, scratch_store
from torch.utils.data import DataLoader, TensorDataset

import crossdock as cd

ROWS, WIDTH, BATCH, TRAINERS = 1_000_000, 32, 1024, 4


def epoch(batches):
    assert sum(len(y) for _, y in batches) == ROWS


def rates(*times):
    return " and ".join(f"{ROWS / taken / 1e6:.2f}" for taken in times) + " M rows/s"


def bare(x, y):
    order = np.random.default_rng().permutation(ROWS)
    for start in range(0, ROWS, BATCH):
        rows = order[start : start + BATCH]
        yield x.take(rows, axis=0), y.take(rows)


def epochs(store, x, y):
    with cd.for_torch():
        batches = store.get("table", label="y", batch_size=BATCH, shuffle=True)
        rows = store.get("table", label="y")
    assert torch.equal(rows.tensors[0], torch.from_numpy(x))
    ours, theirs = medians(lambda: epoch(batches), lambda: epoch(bare(x, y)), rounds=15)
    report(
        "shuffled epoch with `batch_size=`, over bare `take`",
        theirs / ours,
        "x",
        rates(ours, theirs),
        at_least=1,
    )
    plain = TensorDataset(torch.from_numpy(x), torch.from_numpy(y))
    loaders = [DataLoader(dataset, batch_size=BATCH, shuffle=True) for dataset in (rows, plain)]
    ours, theirs = medians(*(lambda loader=loader: epoch(loader) for loader in loaders), rounds=3)
    report(
        "the same in a stock `DataLoader`, over `TensorDataset`",
        theirs / ours,
        "x",
        rates(ours, theirs),
        at_least=15,
    )


def train(ready, results):
    epoch_of = {"framework": "torch", "label": "y", "batch_size": BATCH, "shuffle": True}
    list(cd.get("warm-up", **epoch_of))  # imports are not the table's cost
    ready.wait()
    before = private_bytes()
    dataset = cd.get("table", **epoch_of)
    epoch(dataset)
    results.put(private_bytes() - before)
    ready.wait()


def shared_bytes():
    with open("/proc/meminfo") as info:
        return next(int(line.split()[1]) for line in info if line.startswith("Shmem:")) * 1024


def trainers(store, matrix_bytes):
    spawn = multiprocessing.get_context("spawn")
    ready, results = spawn.Barrier(TRAINERS + 1), spawn.SimpleQueue()
    processes = [spawn.Process(target=train, args=(ready, results)) for _ in range(TRAINERS)]
    for process in processes:
        process.start()
    before = shared_bytes()
    ready.wait(timeout=300)
    private = sum(results.get() for _ in processes)
    shared = shared_bytes() - before
    ready.wait()
    for process in processes:
        process.join()
    detail = (
        f"{shared / 1e6:.0f} MB shared, {private / 1e6:.0f} MB private in all; the matrix and labels are "
    )
    report(
        "memory that 4 trainers add, in feature matrices",
        (shared + private) / matrix_bytes,
        "x",
        detail + f"{matrix_bytes / 1e6:.0f} MB",
    )


if __name__ == "__main__":
    random = np.random.default_rng(0)
    x, y = random.random((ROWS, WIDTH), np.float32), random.integers(0, 10, ROWS)
    frame = pd.DataFrame({f"c{at}": x[:, at].copy() for at in range(WIDTH)} | {"y": y})
    with scratch_store() as store:
        store.put(frame, name="table")
        store.put(frame[:10], name="warm-up")
        trainers(store, x.nbytes + y.nbytes)

        def build():
            return store.get("table", framework="torch", label="y")

        store.gc()
        ours, theirs = medians(
            build, lambda: np.column_stack([frame[c] for c in frame.columns[:-1]]), after=store.gc
        )
        report("first get: the row-major build, over `column_stack`", theirs / ours, "x", rates(ours, theirs))
        epochs(store, x, y)
