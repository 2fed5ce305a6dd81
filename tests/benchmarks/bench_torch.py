"""A shuffled epoch of 1M rows of 32 floats, and the memory of several trainers on that table."""

import functools
import itertools
import multiprocessing
import operator
import threading

import numpy as np
import pandas as pd
import torch
from measure import Median, duration, medians, private_bytes, report, scratch_store
from torch.utils.data import DataLoader, TensorDataset

import crossdock as cd

ROWS, WIDTH, BATCH, TRAINERS = 1_000_000, 32, 1024, 4


def epoch(batches):
    assert sum(len(y) for _, y in batches) == ROWS


def rates(*times):
    return " and ".join(f"{ROWS / taken / 1e6:.2f}" for taken in times) + " M rows/s"


def bare(x, y, order=None, size=BATCH):
    order = np.random.default_rng().permutation(ROWS) if order is None else order
    for start in range(0, ROWS, size):
        rows = order[start : start + size]
        yield x.take(rows, axis=0), y.take(rows)


def matmul(size):
    matrix = torch.rand(size, size)
    return lambda: matrix @ matrix


def python_loop(size):
    return lambda: sum(range(size * 32))


def steps(step, batches):
    for _ in batches:
        step()


def beside_a_thread(step, x, y):
    """The least that a thread can cost: it gathers long runs without a pause, and hands nothing over."""
    thread = threading.Thread(target=epoch, args=(bare(x, y, size=32 * BATCH),))
    thread.start()
    steps(step, range(0, ROWS, BATCH))
    thread.join()


def waiting(store, x, y):
    """All that the data adds to the time of the steps counts, also where it takes their core or the GIL."""
    batches = store.get("table", framework="torch", label="y", batch_size=BATCH, shuffle=True)
    order, threads = np.random.default_rng().permutation(ROWS), torch.get_num_threads()
    torch.set_num_threads(1)
    [gathers] = medians(lambda: epoch(bare(x, y, order)))
    for kind, make, times in [
        ("takes as long as its gather and releases the GIL", matmul, 1),
        ("takes as long as its gather and holds the GIL", python_loop, 1),
        ("takes four times as long and releases the GIL", matmul, 4),
    ]:
        sized = map(make, itertools.count(32, 2))
        step = next(each for each in sized if medians(each, rounds=25)[0] >= times * gathers * BATCH / ROWS)
        loop, beside, alone, theirs = medians(
            functools.partial(steps, step, batches),
            functools.partial(beside_a_thread, step, x, y),
            functools.partial(steps, step, range(0, ROWS, BATCH)),
            lambda: epoch(bare(x, y)),
            rounds=15,
        )
        wait, least = (Median(list(map(operator.sub, each.rounds, alone.rounds))) for each in (loop, beside))
        report(
            f"its wait for data, over bare `take`, if a step {kind}",
            wait / theirs,
            "x",
            f"{duration(wait)} and {duration(theirs)}; the steps take {duration(alone)}",
            at_most=0.33,
        )
        report("the same for a bare thread", least / theirs, "x", f"{duration(least)} and {duration(theirs)}")
    torch.set_num_threads(threads)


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
    waiting(store, x, y)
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
