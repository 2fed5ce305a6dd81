"""The memory that the matrix of a part takes: in four workers, and in the store for 98 MB of embeddings."""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import MIB, report, scratch_store

import crossdock as cd

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.processes import bytes_in

ROWS, WIDTH, WORKERS = 1_000_000, 32, 4
X_BYTES = int(0.8 * ROWS) * WIDTH * 4


def proportional_bytes():
    with open("/proc/self/smaps_rollup") as rollup:
        sizes = (int(line.split()[1]) for line in rollup if line.startswith(("Pss_Anon", "Pss_Shmem")))
        return sum(sizes) << 10


def work(small, part, together, results):
    cd.get(small, framework="numpy", label="y")  # which imports all that a get needs
    together.wait()
    before = proportional_bytes()
    together.wait()
    x, _ = cd.get(part, framework="numpy", label="y")
    total = float(x.sum(dtype=np.float64))
    together.wait()
    results.put((proportional_bytes() - before, total))
    together.wait()


def in_workers(rng):
    frame = pd.DataFrame(rng.random((ROWS, WIDTH), np.float32)).add_prefix("f").assign(y=1)
    context = multiprocessing.get_context("spawn")
    together, results = context.Barrier(WORKERS, timeout=120), context.Queue()
    with scratch_store(limit=400 * MIB) as store:
        small, train = (store.split(store.stage(each), [0.8, 0.2])[0] for each in (frame[:100], frame))
        before = bytes_in(store.path)
        workers = [context.Process(target=work, args=(small, train, together, results)) for _ in range(4)]
        for worker in workers:
            worker.start()
        added, totals = zip(*(results.get(timeout=120) for _ in workers), strict=True)
        for worker in workers:
            worker.join()
        assert np.allclose(totals, store.get(train).drop(columns="y").to_numpy().sum(dtype=np.float64))
        stored = bytes_in(store.path) - before
        detail = (
            f"{sum(added) / MIB:.0f} MiB of PSS for {X_BYTES / MIB:.0f}, and {stored / MIB:.0f} in the store"
        )
        what = f"`X` of a training part in each of {WORKERS} workers"
        report(what, sum(added) / X_BYTES, " copies", detail, at_most=1.5)
        large = store.stage(np.zeros(390 * MIB - before, np.uint8))
        left = bytes_in(store.path) - before - large.open().nbytes
        detail = f"{left / MIB:.1f} of {stored / MIB:.0f} MiB"
        report(
            "What is left of that once a put needs its space", left / X_BYTES, " copies", detail, at_most=0.01
        )


def embeddings(rng):
    vectors, labels = rng.random((32_000, 768), np.float32), pa.table({"y": rng.integers(0, 3, 32_000)})
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 768)
    for way, source in (
        ("`add=`", lambda store: store.view(store.stage(labels), add={"e": vectors})),
        ("a put of their table", lambda store: store.stage(labels.append_column("e", column))),
    ):
        with scratch_store() as store:
            train, _ = store.split(source(store), [0.8, 0.2])
            x, _ = store.get(train, framework="numpy", label="y")
            stored, least = bytes_in(store.path), vectors.nbytes + x.nbytes
            what = f"98 MB of embeddings after {way}, a split and a get, over the source and the part's rows"
            report(what, stored / least, "x", f"{stored / 1e6:.0f} and {least / 1e6:.0f} MB", at_most=1.01)


if __name__ == "__main__":
    in_workers(np.random.default_rng(0))
    embeddings(np.random.default_rng(0))
