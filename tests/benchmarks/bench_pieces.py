"""Streams beside multiprocessing.Queue, and the cost of many partitions."""

import functools
import multiprocessing
import time

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import Median, duration, medians, report, scratch_store

import crossdock as cd

BATCHES = 250
FRAME = pd.DataFrame({"x": np.ones(100), "town": "a", "y": 1})


def batch():
    return pa.record_batch({f"c{at}": np.full(1 << 17, float(at)) for at in range(8)})  # 8 MiB


def produce(go, store, queue, count):
    chunk = batch()
    go.wait()
    go.wait()
    if queue is not None:
        for _ in range(count):
            queue.put(chunk)
        queue.put(None)
        return
    with store.stream("batches", limit="64MiB") as writer:
        for _ in range(count):
            writer.write(chunk)


def flow(store, *, by_queue, count=BATCHES):
    """Seconds until this process has read every value that another wrote."""
    context = multiprocessing.get_context("spawn")
    go, queue = context.Barrier(2), context.Queue(8) if by_queue else None
    producer = context.Process(target=produce, args=(go, store, queue, count))
    producer.start()
    go.wait()
    start = time.perf_counter()
    go.wait()
    chunks = iter(queue.get, None) if by_queue else store.get("batches", timeout=60)
    total = sum(column.to_numpy().sum() for chunk in chunks for column in chunk.columns)
    seconds = time.perf_counter() - start
    producer.join()
    assert total == count * 28 * (1 << 17)
    if not by_queue:
        store.delete("batches")
    return seconds


def partitions(store, count):
    store.assemble([store.stage(FRAME) for _ in range(count)], name="parts")
    assert len(cd.tabular.samples(store.node("parts"), cd.default_resolver_context, label="y")) == 100 * count
    assert len(store.get("parts")) == 100 * count
    store.delete("parts")


def round_trip(store, parts):
    store.assemble([store.stage(part) for part in parts], name="parts")
    assert len(store.get("parts")) == sum(map(len, parts))
    store.delete("parts")


def beside_puts(store, count):
    """The puts are unnamed, and are deleted untimed. Like real partitions, the frames differ in layout."""
    rows = np.arange(100 * count)
    table = pd.DataFrame({"x": rows / 2, "town": [f"town {row % 1013}" for row in rows], "y": rows % 2})
    frames, arrays = [table[start : start + 100] for start in rows[::100]], [np.ones(128)] * count
    made = []

    def puts(values):
        made.extend(store.put(value) for value in values * 3)

    def tidy():
        while made:
            store.delete(made.pop())

    works = [functools.partial(round_trip, store, parts) for parts in (arrays, frames)]
    works += [functools.partial(puts, values) for values in (arrays, frames)]
    of_arrays, of_frames, array_puts, frame_puts = medians(*works, rounds=3, after=tidy)
    for parts, ours, values, theirs in (
        ("arrays of 1 KiB", of_arrays, "the same arrays", array_puts),
        ("frames of 100 rows and 3 columns", of_frames, "the same frames", frame_puts),
        ("frames of 100 rows and 3 columns", of_frames, "arrays of 1 KiB", array_puts),
    ):
        work = f"stage, assemble, get and delete {count:,} {parts}, over {3 * count:,} puts of {values}"
        report(work, ours / theirs, "x", f"{duration(ours)} against {duration(theirs)}", at_most=1)


def main():
    with scratch_store() as store:
        rounds = [[flow(store, by_queue=way) for way in (False, True)] for _ in range(3)]
        ours, theirs = (BATCHES * 2**23 / Median(times) / 1e9 for times in zip(*rounds, strict=True))
        rates = f"{ours:.2f} against {theirs:.2f} GB/s"
        report("stream of 8 MiB batches, over `multiprocessing.Queue`", ours / theirs, "x", rates, at_least=3)
    with scratch_store(limit="100MB") as store:
        seconds = flow(store, by_queue=False, count=1280)
        report(
            "10 GiB through a store limited to 100 MB",
            1280 * 2**23 / seconds / 1e9,
            " GB/s",
            duration(seconds),
        )
    with scratch_store() as store:
        few, many = medians(lambda: partitions(store, 1000), lambda: partitions(store, 10_000), rounds=3)
        work = "stage, assemble, get and delete 10,000 partitions, over 1,000"
        report(work, many / few, "x", f"{duration(many)} against {duration(few)}", at_most=10)
        beside_puts(store, 10_000)


if __name__ == "__main__":
    main()
