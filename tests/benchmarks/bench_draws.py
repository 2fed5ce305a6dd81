"""Drawing rows: each kind of draw beside a full shuffle, and batches from many pieces beside one.

Name parts (kinds, buffer, lengths, pieces, peer) to run only those.
"""

import collections
import functools
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from measure import duration, medians, report, scratch_store
from numpy.lib.stride_tricks import sliding_window_view

import crossdock as cd
from crossdock_tables._frames.columns.strewn import Strewn

ROWS, WIDTH, BATCH = 1_000_000, 32, 1024
RANDOM = np.random.default_rng(0)
get = functools.partial(cd.get, framework="numpy", seed=0)


def epoch(batches):
    return lambda: collections.deque(batches, maxlen=0)


def compare(base, works, rounds=7):
    """`base` is a name, batches and their rows. `works` has batches and a target for each name."""
    name, batches, rows = base
    usual, *times = medians(epoch(batches), *(epoch(each) for each, _ in works.values()), rounds=rounds)
    for (work, (_, target)), taken in zip(works.items(), times, strict=True):
        detail = f"{rows / taken / 1e6:.1f} and {rows / usual / 1e6:.1f} M rows/s"
        report(f"{work}, over {name}", usual / taken, "x", detail, at_least=target)


def numbers(rows, *, as_vectors):
    x = RANDOM.random((WIDTH, rows), "f4")
    vectors = {"x": pa.FixedSizeListArray.from_arrays(x.ravel(), WIDTH)}
    columns = vectors if as_vectors else {f"x{at}": column for at, column in enumerate(x)}
    return pa.table(
        columns | {"y": RANDOM.geometric(0.5, rows).clip(max=10), "w": RANDOM.lognormal(size=rows)}
    )


def kinds():
    how = {"label": "y", "exclude": "w", "batch_size": BATCH}
    columns, vectors = (
        cd.concat([numbers(ROWS * tenths // 10, as_vectors=each) for tenths in (6, 3, 1)])
        for each in (False, True)
    )
    roots = np.sqrt([6, 3, 1])
    samples = {
        '`sample="uniform"`, 32 columns': "uniform",
        '`sample="balanced"`, 10 classes': "balanced",
        "`sample=[0.5, 0.3, 0.2]`": [0.5, 0.3, 0.2],
        "three shares that are no simple fractions": roots / roots.sum(),
        "`sample=` an expression of weights": pc.field("w"),
    }
    works = {'`sample="uniform"`, 32 floats in one column': (get(vectors, sample="uniform", **how), 0.7)}
    for name, sample in samples.items():
        works[name] = get(columns, sample=sample, **how), 0.4 if "weights" in name else 0.7
    compare(("a full shuffle", get(columns, shuffle=True, **how), ROWS), works)

    def first_epoch(**order):
        """With the get, and with the matrix that an earlier one has stored."""
        return lambda: epoch(get(columns, **order, **how))()

    usual, *times = medians(
        first_epoch(shuffle=True), *(first_epoch(sample=each) for each in samples.values())
    )
    for name, taken in zip(samples, times, strict=True):
        report(
            f"a get and its first epoch, {name}, over a full shuffle's", usual / taken, "x", duration(taken)
        )


def buffer():
    for name, rows in {"large": 100_000, "small": 100}.items():
        for _ in range(12):
            cd.append(name, numbers(rows, as_vectors=True), max_rows=10 * rows)

    def first_batch(name):
        return next(iter(get(name, sample="uniform", label="y", batch_size=256)))

    large, small = medians(*(functools.partial(first_batch, name) for name in ("large", "small")), rounds=15)
    work = "get and first uniform batch of a replay buffer of 1M rows, over that of 1,000"
    report(work, large / small, "x", f"{duration(large)} and {duration(small)}")


def lists(rows):
    lengths = RANDOM.lognormal(4.5, 0.6, rows).astype(int)
    items = RANDOM.integers(50_000, size=lengths.sum(), dtype="i4")
    return pa.table({"ids": pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), items)})


def lengths():
    table = cd.put(lists(200_000))
    full, by_length = (
        get(table, data="ids", pad=-1, batch_size=64, shuffle=each) for each in (True, "length")
    )
    compare(("a full shuffle", full, 200_000), {'`shuffle="length"`': (by_length, 0.7)})

    def padding(batches):
        filled, cells = np.sum([((x < 0).sum(), x.size) for (x,) in batches], axis=0)
        return 100 * filled / cells

    detail = f"{padding(full):.0f}% in a full shuffle"
    report('padding in `shuffle="length"`, of all cells', padding(by_length), "%", detail, at_most=10)


def bare_windows(stored):
    views = [sliding_window_view(cd.get(each), 129)[::128] for each in stored]
    strewn, count = Strewn([views]), sum(map(len, views))
    batches = list(strewn.locate(RANDOM.permutation(count)[: count // 32 * 32]).reshape(-1, 32))
    return lambda: collections.deque(map(strewn.read, batches), maxlen=0)


def windows(count):
    tokens = RANDOM.integers(50_000, size=count, dtype="i4")
    whole, parts = [cd.put(tokens)], [cd.put(each) for each in np.split(tokens, 64)]
    one, many = (
        get(cd.view(each, window=129, step=128), batch_size=32, shuffle=True)
        for each in (whole[0], cd.concat(parts))
    )
    compare(
        ("one piece", one, len(tokens) // 128),
        {f"shuffled windows of 129 tokens in 64 partitions of {tokens.nbytes / 64e6:.1f} MB": (many, 0.8)},
    )
    one, many = medians(bare_windows(whole), bare_windows(parts), rounds=7)
    detail = "only each whole 2 MiB of a partition is a huge page"
    report("its limit: copying those windows from known addresses", one / many, "x", detail)


def pieces():
    windows(25_600_000)
    windows(102_400_000)
    table = lists(204_800)
    one, many = (
        get(each, data="ids", pad=0, batch_size=64, shuffle=True)
        for each in (cd.put(table), cd.concat([table.slice(at, 3200) for at in range(0, len(table), 3200)]))
    )
    compare(("one piece", one, len(table)), {"padded batches of 64 lists in 64 partitions": (many, 0.8)})


def peer():
    import torch

    table = numbers(ROWS, as_vectors=True)
    sampler = torch.utils.data.WeightedRandomSampler(table["w"].to_numpy().copy(), ROWS)
    ours = get(cd.put(table), sample=pc.field("w"), label="y", data="x", batch_size=BATCH)
    compare(
        ("the indices alone of `WeightedRandomSampler`", sampler, ROWS), {"weighted batches": (ours, None)}, 3
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kinds, buffer, lengths, pieces, peer)}
    with scratch_store():
        for name in sys.argv[1:] or parts:
            parts[name]()
