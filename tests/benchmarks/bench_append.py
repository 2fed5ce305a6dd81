"""Appends to names of every size, and a replay buffer. Name some of the functions to run only those."""

import importlib.util
import sys
import tempfile
import time

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import duration, medians, report, scratch_store

ROW = {"n": 1, "x": 0.5, "town": "a"}


def repeated(count, work):
    def run():
        for _ in range(count):
            work()

    return run


def beside_puts(store):
    """Each put replaces a name, as an append does. The names hold 2,000 rows at first."""
    array, frame = np.ones((1, 4)), pd.DataFrame([ROW])
    table = pa.Table.from_pylist([ROW])
    for what, rows, value, of in (
        ("an array", array, array, "it"),
        ("an Arrow table", table, table, "it"),
        ("a DataFrame", frame, frame, "it"),
        ("a list of one dict", [ROW], table, "its Arrow table"),
    ):
        repeated(2000, lambda: store.append(what, rows))()  # noqa: B023
        ours, same, least, staged = medians(
            repeated(128, lambda: store.append(what, rows)),  # noqa: B023
            repeated(128, lambda: store.put(value, name="put")),  # noqa: B023
            repeated(128, lambda: store.put(array, name="put")),
            repeated(128, lambda: store.put({"rows": store.stage(value)}, name="put")),  # noqa: B023
        )
        detail = f"{duration(ours / 128)}, which is {ours / least:.1f}x a put of a small array"
        detail += f"; storing the row and a version that links it alone take {staged / least:.1f}x"
        report(f"append one row as {what}, over a put of {of}", ours / same, "x", detail, at_most=10)


def many_rows(store):
    row, start, times = np.ones((1, 4)), time.perf_counter(), []
    for count in (10_000, 90_000):
        repeated(count, lambda: store.append("rows", row))()
        times.append(time.perf_counter() - start)
    assert len(store.get("rows")) == 100_000
    detail = f"{times[1]:.1f} s against {times[0]:.1f} s"
    report("100,000 appends of one row, over 10,000", times[1] / times[0], "x", detail, at_most=13)


def large_table(store):
    """Both tables have grown by appends. A round has the merges of 512 appends."""

    def rows(count):
        return pa.table({"n": np.arange(count, dtype="i4"), "x": np.ones(count, "f4")})

    for name, count in (("large", 1_000_000), ("small", 1000)):
        repeated(100, lambda: store.append(name, rows(count)))()  # noqa: B023
    new, small = rows(1000), store.handle("small")

    def to_small():
        store.put(small, name="small")
        repeated(512, lambda: store.append("small", new))()

    large, few = medians(repeated(512, lambda: store.append("large", new)), to_small, rounds=3)
    detail = f"{duration(large / 512)} against {duration(few / 512)}"
    report("append 1,000 rows to 100M, over to 100,000", large / few, "x", detail, at_most=3)


def steps(count):
    vectors = np.ones((count, 16), "f4")
    return {"seen": vectors, "next": vectors, "action": np.ones(count, "i8"), "reward": np.ones(count, "f4")}


def ours(store, size):
    """With a size of 1,000, each version is one new piece."""
    name, new = f"replay {size}", steps(1000)
    repeated(size // 1000, lambda: store.append(name, new, max_rows=size))()
    follower = store.follow(name, framework="numpy", stack=False, batch_size=256, sample="uniform")

    def turn():
        store.append(name, new, max_rows=size)
        assert follower.refresh()
        assert len(next(iter(follower.value))["seen"]) == 256

    return repeated(64, turn)


def of_torchrl(folder, size):
    import torch
    from tensordict import TensorDict
    from torchrl.data import LazyMemmapStorage, ReplayBuffer

    buffer = ReplayBuffer(storage=LazyMemmapStorage(size, scratch_dir=folder), batch_size=256)
    new = TensorDict({name: torch.from_numpy(each) for name, each in steps(1000).items()}, [1000])
    repeated(size // 1000, lambda: buffer.extend(new))()
    return repeated(64, lambda: (buffer.extend(new), buffer.sample()))


def replay(store):
    work = "append 1,000 steps to a full buffer of 1M, refresh, and draw a batch"
    works = [ours(store, 1_000_000), ours(store, 10_000), ours(store, 1000)]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        if importlib.util.find_spec("torchrl"):
            works.append(of_torchrl(folder, 1_000_000))
        large, small, least, *peer = medians(*works, rounds=3)
    detail = f"{duration(large / 64)} against {duration(small / 64)}"
    report(f"{work}, over a buffer of 10,000", large / small, "x", detail, at_most=3)
    detail = f"{duration(large / 64)} against {duration(least / 64)}"
    report(f"{work}, over its limit: a buffer of only those steps", large / least, "x", detail)
    for theirs in peer:
        detail = f"{duration(large / 64)} against {duration(theirs / 64)}"
        report(f"{work}, over torchrl's `ReplayBuffer` on mapped files", large / theirs, "x", detail)


def main():
    for each in (beside_puts, many_rows, large_table, replay):
        if each.__name__ in sys.argv or len(sys.argv) == 1:
            with scratch_store() as store:
                each(store)


if __name__ == "__main__":
    main()
