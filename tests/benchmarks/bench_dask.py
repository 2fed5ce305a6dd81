"""Handing 1 GB from a Dask job to a trainer process, beside Parquet files that are also in shared memory."""

import multiprocessing
import shutil
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
from measure import MIB, Median, duration, medians, private_bytes, report, scratch_store, seconds

import crossdock as cd

ROWS, WIDTH, PARTITIONS = 8_000_000, 32, 16
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


def make_partition(number):
    rows = ROWS // PARTITIONS
    rng = np.random.default_rng(number)
    columns = {f"f{at}": rng.random(rows, np.float32) for at in range(WIDTH)}
    return pd.DataFrame(columns, pd.RangeIndex(number * rows, (number + 1) * rows))


def read_all(frame):
    """What the trainer does either way: it has one pandas DataFrame, and reads every value of it."""
    return len(frame), [int(frame[name].to_numpy().view(np.uint32).sum(dtype=np.uint32)) for name in frame]


def train_from_store():
    return read_all(cd.get("table"))


def train_from_parquet(folder):
    return read_all(pd.read_parquet(folder))


def peak_growth(work):
    """The most that this process's private memory grows during `work()`."""
    start, samples, done = private_bytes(), [], threading.Event()

    def watch():
        while not done.wait(0.002):
            samples.append(private_bytes())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return max([*samples, private_bytes()]) - start


def hand_over(store, trainer):
    table = dd.from_map(make_partition, range(PARTITIONS), meta=make_partition(0).iloc[:0].copy()).persist()
    distributed.wait(table)
    folder, results = Path(store.path).with_name("parquet"), []

    def ours():
        store.put(table, name="table")
        results.append(trainer.submit(train_from_store).result())

    def theirs():
        table.to_parquet(folder, write_index=False)
        results.append(trainer.submit(train_from_parquet, folder).result())

    def clear():
        shutil.rmtree(folder, ignore_errors=True)
        if store.exists("table"):
            store.delete("table")

    def clear_and_touch():
        """A virtual machine may give free pages back to its host, and is then slow to use them again."""
        clear()
        np.ones(3 << 30, np.uint8)

    grown = peak_growth(ours)
    for when, after in (("", clear), (", free memory touched before either", clear_and_touch)):
        after()
        through_store, through_parquet = medians(ours, theirs, rounds=3, after=after)
        # The files are read in the order of their names, which a sum of bits does not depend on.
        assert all(result == (ROWS, results[0][1]) for result in results)
        report(
            f"1 GB from Dask to a trainer, over the speed through Parquet{when}",
            through_parquet / through_store,
            "x",
            f"{duration(through_store)} and {duration(through_parquet)}",
            at_least=5,
        )
    report(
        "growth of the client's memory meanwhile, of the data",
        100 * grown / (ROWS * WIDTH * 4),
        "%",
        f"{grown / MIB:.1f} MiB",
        at_most=2,
    )


def many_partitions(store):
    def put_and_get(count):
        store.put(da.ones((count, 8), chunks=(1, 8)), name="many")
        assert store.get("many", framework="dask").npartitions == count

    def timed(count):
        taken = seconds(lambda: put_and_get(count))
        assert store.get("many").sum() == count * 8
        store.delete("many")
        time.sleep(1)  # the scheduler is still forgetting tasks
        return taken

    timed(100)
    few, many = map(Median, zip(*[(timed(1_000), timed(10_000)) for _ in range(3)], strict=True))
    report(
        "put and get of 10,000 Dask partitions, over the time of 1,000",
        many / few,
        "x",
        f"{duration(many)} and {duration(few)}",
        at_most=10,
    )


def main():
    with (
        scratch_store() as store,
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as trainer,
    ):
        hand_over(store, trainer)
        many_partitions(store)


if __name__ == "__main__":
    main()
