"""Epochs: a table larger than memory, the shuffle by blocks, ranks, and other libraries' loaders.

Name parts (disk, start, ranks, peers) to run only those. `disk` needs 4 GB under build/.
"""

import contextlib
import ctypes
import functools
import mmap
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pyarrow as pa
import xgboost
from measure import MIB, Median, duration, medians, private_bytes, report, scratch_store, seconds
from peers import environments, isolation
from pyarrow import parquet

import crossdock as cd
import crossdock_files

BUILD = Path(__file__).resolve().parents[2] / "build"
ROWS, WIDTH, CLASSES, BATCH = 12_000_000, 32, 10, 1024
EVICT_EVERY = 64 * MIB
LIBC, MADV_PAGEOUT = ctypes.CDLL(None), 21
PEERS = {  # a client, and its number of rows
    "datasets": ("datasets:Rows", 200_000),
    "ray": ("ray:Objects", 200_000),
    "mosaic": ("mosaic:Shards", 20_000),  # it reads row by row, and would take minutes for as many
}


def pieces(rows, size=200_000):
    """A table that is sorted by its label, in which the classes overlap."""
    random = np.random.default_rng(0)
    centres = random.normal(0, 0.4, (WIDTH, CLASSES)).astype("f4")
    for start in range(0, rows, size):
        y = np.arange(start, min(start + size, rows)) * CLASSES // rows
        x = random.standard_normal((WIDTH, len(y)), "f4") + centres[:, y]
        yield pa.table({f"x{at}": column for at, column in enumerate(x)} | {"y": y})


@contextlib.contextmanager
def watched(work, detail="", **target):
    """Report the most private memory that the block adds."""
    before, found, done, began = private_bytes(), [0], threading.Event(), time.perf_counter()

    def watch():
        while not done.wait(0.02):
            found.append(private_bytes() - before)

    (thread := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    detail = detail or f"in {time.perf_counter() - began:.1f} s"
    detail += f"; the process had {before / 1e6:.0f} MB before"
    report(f"private memory that {work} adds", max(found) / 1e6, " MB", detail, **target)


def mapped(folder):
    """The address, size and file of each mapping under `folder`."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        if (path := line.split(maxsplit=5)[-1]).startswith(folder) and os.path.exists(path):
            start, stop = (int(number, 16) for number in line.split()[0].split("-"))
            yield start, stop - start, path


def evict(folder):
    """Drop the mapped files from the page cache."""
    for address, size, path in list(mapped(folder)):
        LIBC.madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
        with open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cached_bytes(array):
    """How much of a mapped array is in the page cache."""
    pages = np.zeros(array.nbytes // mmap.PAGESIZE, np.uint8)
    start = ctypes.c_void_p(array.ctypes.data // mmap.PAGESIZE * mmap.PAGESIZE)
    assert LIBC.mincore(start, ctypes.c_size_t(len(pages) * mmap.PAGESIZE), pages.ctypes) == 0
    return int(np.count_nonzero(pages & 1)) * mmap.PAGESIZE


def spans_by_turn(samples, which):
    """For each stretch of an epoch, the addresses of the features that it uses first (min) or last (max)."""
    x, group = samples.arrays[0], mmap.PAGESIZE // (4 * WIDTH)
    when = np.empty(len(x), np.int32)
    when[samples.order()] = np.arange(len(x)) // (EVICT_EVERY // x[0].nbytes)
    use, spans = which(when.reshape(-1, group), 1), []
    for turn in range(when.max() + 1):
        edges = np.flatnonzero(np.diff(use == turn, prepend=False, append=False))
        pages = x.ctypes.data // mmap.PAGESIZE + edges.reshape(-1, 2) + [1, 0]
        spans.append((pages * mmap.PAGESIZE).tolist())
    return spans


def advise(spans, advice):
    for start, stop in spans:
        LIBC.madvise(ctypes.c_void_p(start), ctypes.c_size_t(stop - start), advice)


def bare_blocks(samples):
    """The least for an epoch by blocks: a thread asks for them, and each is copied whole and evicted."""
    first, last = (spans_by_turn(samples, which) for which in (np.min, np.max))

    def epoch():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(advise, first[0], mmap.MADV_WILLNEED).result()
            for turn, spans in enumerate(first):
                asked = [pool.submit(advise, each, mmap.MADV_WILLNEED) for each in first[turn + 1 : turn + 2]]
                for start, stop in spans:
                    ctypes.string_at(start, stop - start)
                advise(last[turn], MADV_PAGEOUT)
                wait(asked)

    return epoch


def evicting_epoch(samples):
    """A function that reads an epoch, and evicts the features that it has used, as a cap on memory would.

    It returns the most bytes that were in the page cache, if it is asked to look.
    """
    (x, y), spans = samples.arrays, spans_by_turn(samples, np.max)
    every = EVICT_EVERY // x[:BATCH].nbytes

    def epoch(looks=False):
        most = 0
        for number, _ in enumerate(samples.batches(), 1):
            if number % every == 0:
                most = max(most, looks and cached_bytes(x) + cached_bytes(y))
                advise(spans[number // every - 1], MADV_PAGEOUT)
        return most

    return epoch


def read_file(path):
    buffer = bytearray(MIB)
    with open(path, "rb", buffering=0) as file:
        while file.readinto(buffer):
            if file.tell() % EVICT_EVERY == 0:
                os.posix_fadvise(file.fileno(), 0, file.tell(), os.POSIX_FADV_DONTNEED)


def cold_epochs(store, folder):
    how = {"label": "y", "batch_size": BATCH}
    both = [
        cd.tabular.samples(store.node("table"), cd.default_resolver_context, shuffle=each, **how)
        for each in ("blocks", False)
    ]
    blocks, in_order = map(evicting_epoch, both)
    _, size, matrix = max(mapped(folder), key=lambda each: each[1])
    os.sync()
    evict(folder)
    with watched('an epoch with `shuffle="blocks"`', f"{size / 1e9:.1f} GB on disk", at_most=300):
        cached = blocks(looks=True)
    report(
        "that table, over the most of it in the page cache",
        size / cached,
        "x",
        "evicted as it goes",
        at_least=3,
    )
    evict(folder)
    works = blocks, in_order, lambda: read_file(matrix), bare_blocks(both[0])
    ours, unshuffled, plain, bare = medians(*works, rounds=3, after=lambda: evict(folder))
    for work, one, other, target in (
        ("that epoch from disk, over an unshuffled epoch", ours, unshuffled, 0.6),
        ("that epoch from disk, over `read()` of the file", ours, plain, None),
        ("its limit: the same blocks copied whole, over an unshuffled epoch", bare, unshuffled, None),
    ):
        detail = f"{size / one / 1e9:.2f} and {size / other / 1e9:.2f} GB/s"
        report(work, other / one, "x", detail, at_least=target)


def accuracy(batches, valid):
    """Of softmax regression after one epoch of SGD, in percent."""
    weights, bias = np.zeros((WIDTH, CLASSES), "f4"), np.zeros(CLASSES, "f4")
    for x, y in batches:
        error = np.exp(x @ weights + bias)
        error /= error.sum(1, keepdims=True)
        error[np.arange(len(y)), y] -= 1
        weights -= 0.1 / len(y) * (x.T @ error)
        bias -= 0.1 * error.mean(0)
    return 100 * np.mean(np.concatenate([(x @ weights + bias).argmax(1) == y for x, y in valid]))


def disk():
    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="crossdock-bench-", dir=BUILD) as folder:
        store, file = cd.connect(f"{folder}/store"), f"{folder}/table.parquet"
        plain = {"compression": None, "use_dictionary": False, "write_statistics": False}
        with parquet.ParquetWriter(file, next(pieces(10)).schema, **plain) as writer:
            for piece in pieces(ROWS):
                writer.write(piece)
        with watched(f"`ingest` of {os.path.getsize(file) / 1e9:.1f} GB"):
            crossdock_files.ingest(file, store=store, name="table", progress=False)
        os.remove(file)
        get = functools.partial(store.get, framework="numpy", label="y")
        with watched("building its matrix"):
            get("table", batch_size=BATCH)
        cold_epochs(store, folder)
        with watched("`split` of it"):
            train, valid = store.split("table", [0.8, 0.2])
        with watched("`coding` with `scale=True`"):
            cd.tabular.coding(train, label="y", scale=True)
        full, blocks, none = (
            accuracy(get(train, batch_size=BATCH, shuffle=shuffle, seed=0), get(valid, batch_size=BATCH))
            for shuffle in (True, "blocks", False)
        )
        report(
            'accuracy that `shuffle="blocks"` loses to a full shuffle, on a table sorted by its label',
            full - blocks,
            " points",
            f"{blocks:.2f}% and {full:.2f}%; unshuffled {none:.2f}%",
            at_most=1,
        )
        with watched(f"XGBoost with `external_memory=` on {ROWS // 5 * WIDTH * 4 / 1e6:.0f} MB of it"):
            how = {"framework": "xgboost", "quantile": True, "external_memory": folder, "max_bin": 32}
            xgboost.train({"max_bin": 32, "max_depth": 3}, get(valid, **how), 1)


def start():
    with scratch_store() as store:
        for name, rows in {"large": 500_000_000, "small": 10_000}.items():
            column = np.broadcast_to(np.int8(1), rows).copy()
            store.put(pa.table({"x": column, "y": column}), name=name)
        del column
        get = functools.partial(store.get, framework="numpy", batch_size=BATCH, shuffle="blocks")
        middle = get("large").state_dict() | {"rows": 300_000 * BATCH, "batches": 300_000}

        def first_batch(name, state=None):
            batches = get(name)
            if state is not None:
                batches.load_state_dict(state)
            return next(iter(batches))

        works = [("small",), ("large",), ("large", middle)]
        small, *large = medians(*(functools.partial(first_batch, *work) for work in works), rounds=25)
        for when, taken in zip(("", " after a resume"), large, strict=True):
            work = f"get and first batch of 500M rows by blocks{when}, over that of 10,000 rows"
            report(work, taken / small, "x", f"{duration(taken)} and {duration(small)}", at_most=10)


def as_rank(rank, world_size, together):
    how = {"label": "y", "batch_size": BATCH, "shuffle": True, "rank": rank, "world_size": world_size}
    together.wait()
    return seconds(lambda: next(iter(cd.get("table", framework="numpy", **how))))


def ranks():
    table, times, added = pa.concat_tables(pieces(2_000_000)).combine_chunks(), {1: [], 2: []}, {}
    spawn = multiprocessing.get_context("spawn")
    with scratch_store() as store, spawn.Manager() as manager, spawn.Pool(2) as pool:
        for world_size in (2, 1) * 6:
            store.put(table, name="table")
            store.gc()
            before, together = used(store), manager.Barrier(world_size)
            jobs = [(rank, world_size, together) for rank in range(world_size)]
            times[world_size].append(max(pool.starmap(as_rank, jobs, chunksize=1)))
            added[world_size] = used(store) - before
    one, two = (Median(times[world_size][1:]) for world_size in (1, 2))
    sizes = f"{added[2] / 1e6:.0f} and {added[1] / 1e6:.0f} MB"
    report("what two ranks add to the store, over one process", added[2] / added[1], "x", sizes, at_most=1)
    work = "the slower of two ranks' time to its first batch of a new table, over one process's"
    report(work, two / one, "x", f"{duration(two)} and {duration(one)}", at_most=1)


def used(store):
    files = [file.stat() for file in Path(store.path).rglob("*") if file.is_file()]
    return sum({file.st_ino: file.st_size for file in files}.values())


def peers():
    folder, sessions = Path(os.environ.get("BENCH_PEERS_ENVIRONMENTS") or BUILD / "peers"), {}
    for system, (client, rows) in ({"crossdock": ("crossdock:Store", 200_000)} | PEERS).items():
        try:
            python = environments.python(system, folder)
        except subprocess.CalledProcessError:
            print(f"| a shuffled epoch in {system} | absent | | it does not install |", flush=True)
            continue
        sessions[system, rows] = python, client, [f"epoch of {rows}"]
    speeds = {}
    for (system, rows), results in zip(sessions, isolation.run_sessions(sessions.values()), strict=True):
        [(times, _)] = results.values()
        speeds[system] = rows / Median(times["epoch"])
    detail = ", ".join(f"{system} {speed:,.0f}" for system, speed in speeds.items()) + " rows/s"
    ours = speeds.pop("crossdock")
    if speeds:
        work = "shuffled torch epoch, 32 floats, over the best of `datasets`, Ray Data and MosaicML streaming"
        report(work, ours / max(speeds.values()), "x", detail, at_least=10)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("disk", "start", "ranks", "peers"):
        {"disk": disk, "start": start, "ranks": ranks, "peers": peers}[part]()
