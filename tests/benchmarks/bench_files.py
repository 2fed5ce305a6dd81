"""Ingesting files, beside reading them with pyarrow alone; and the private memory that ingesting takes.

The limit beside each speed is that of pyarrow's read followed by a put, which checks nothing but pays for the
store's pages. With the argument `speed`, only the repeated reads run.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from measure import MIB, Median, duration, medians, private_bytes, report, scratch_store, seconds
from scipy import sparse

import crossdock as cd
import crossdock_files as files
from crossdock_files import _text
from crossdock_files._files import File
from crossdock_files._formats.csv.dialect import Dialect
from crossdock_files._formats.csv.numbers import may_have_codes

ROWS = 2_000_000
SMALL_BYTES = 40 * MIB  # enough for several blocks on every thread
BARE = {"csv": pyarrow.csv.read_csv, "parquet": pyarrow.parquet.read_table}


def make_table(rows):
    rng = np.random.default_rng(0)
    floats = {f"f{at}": rng.random(rows).round(6) for at in range(6)}
    integers = {f"i{at}": rng.integers(0, 10**6, rows) for at in range(3)}
    words = pa.array(["alpha", "beta", "gamma delta"]).take(rng.integers(0, 3, rows))
    return pa.table({**floats, **integers, "word": words})


def in_new_process(*arguments):
    return float(subprocess.check_output([sys.executable, __file__, *arguments]))


def print_time(way, path):
    """Run in a new process: the time of its first large read. A tiny file has loaded the libraries."""
    suffix = path.rpartition(".")[2]
    work = {
        "ingest": lambda path: files.ingest(path, name="table", progress=False),
        "bare": BARE[suffix],
        "put": lambda path: cd.put(BARE[suffix](path), name="table"),
    }[way]
    files.write(make_table(3), tiny := f"{path}.tiny.{suffix}")
    work(tiny)
    print(seconds(lambda: work(path)))
    if way != "bare":
        cd.delete("table")


def compare_speed(store, title, path):
    """The store always pays for new pages. pyarrow pays at first, and then uses those that it has freed."""
    bare = BARE[path.rpartition(".")[2]]

    def ingest():
        files.ingest(path, store=store, name="table", progress=False)

    def forget():
        store.delete("table", missing_ok=True)

    ingest()
    assert store.get("table").equals(bare(path))
    forget()
    ours, theirs, limit = medians(
        ingest, lambda: bare(path), lambda: store.put(bare(path), name="table"), after=forget
    )
    report(
        f"ingest of {os.path.getsize(path) / MIB:.0f} MiB of {title}, speed over pyarrow's repeated read",
        theirs / ours,
        "x",
        beside_limit(ours, theirs, limit),
        at_least=0.8,
    )


def beside_limit(ours, theirs, limit):
    return f"{duration(ours)} and {duration(theirs)}; the limit, a read and a put, is {theirs / limit:.2f}x"


def csv_checks(path):
    """Beside the parser, each byte is looked at for its encoding, for line ends, for quotes and for codes."""

    def check():
        blocks = _text.blocks(File(path, os.path.getsize(path)), 4 * MIB)
        for block in Dialect(",", True).whole_records(blocks):
            may_have_codes(block.data, ",")

    def cpu(work):
        start = time.process_time()
        work()
        return time.process_time() - start

    rounds = [(cpu(check), cpu(lambda: BARE["csv"](path))) for _ in range(3)]
    ours, theirs = (Median(times) for times in zip(*rounds, strict=True))
    detail = f"{duration(ours)} and {duration(theirs)}; alone they allow {1 / (1 + ours / theirs):.2f}x"
    report("CPU time of the checks of that CSV, over that of pyarrow's read", ours / theirs, "x", detail)


def compare_first_read(title, path):
    rounds = [[in_new_process("time", way, path) for way in ("ingest", "bare", "put")] for _ in range(3)]
    ours, theirs, limit = (Median(times) for times in zip(*rounds, strict=True))
    report(
        f"ingest of that {title} in a new process, speed over pyarrow's read",
        theirs / ours,
        "x",
        beside_limit(ours, theirs, limit),
        at_least=0.8,
    )


def print_peak(path):
    """Run in a new process: the most private memory that it has while it ingests."""
    peak, done = 0, threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.002):
            peak = max(peak, private_bytes())

    watcher = threading.Thread(target=watch)
    watcher.start()
    files.ingest(path, name="measured", progress=False)
    done.set()
    watcher.join()
    print(peak)


def compare_memory(title, write, rows_of, rows, suffix, folder):
    """`write(path, times)` writes `rows` rows so many times."""
    peaks = []
    for times in (1, 10):
        path = f"{folder}/memory.{suffix}"
        write(path, times)
        peaks.append(in_new_process("peak", path))
        assert rows_of(cd.get("measured")) == rows * times
        cd.delete("measured")
        size = os.path.getsize(path)
        os.remove(path)
    report(
        f"peak private memory of ingesting {size / MIB:.0f} MiB of {title}, over that for a tenth",
        peaks[1] / peaks[0],
        "x",
        f"{peaks[1] / MIB:.0f} MiB and {peaks[0] / MIB:.0f} MiB",
        at_most=1.1,
    )


def measure_memory(table, folder):
    def write_csv(path, times):
        pyarrow.csv.write_csv(pa.concat_tables([table] * times), path)

    def write_parquet(path, times):
        pyarrow.parquet.write_table(pa.concat_tables([table] * 3 * times), path)  # its blocks are larger

    compare_memory("CSV", write_csv, len, len(table), "csv", folder)
    compare_memory("Parquet", write_parquet, len, 3 * len(table), "parquet", folder)
    array = np.random.default_rng(0).random((SMALL_BYTES // 800, 100))

    def write_hdf5(path, times):
        with h5py.File(path, "w") as file:
            file["x"] = np.tile(array, (times, 1))

    compare_memory("HDF5", write_hdf5, len, len(array), "h5", folder)
    x = sparse.csr_matrix(np.where(array[:8000] < 0.3, array[:8000], 0))

    def write_libsvm(path, times):
        files.write((x, np.ones(x.shape[0])), path)
        with open(path, "r+b") as file:
            file.writelines([file.read()] * (times - 1))

    compare_memory("LIBSVM", write_libsvm, lambda xy: xy[0].shape[0], x.shape[0], "svm", folder)


def main(is_whole=True):
    table = make_table(ROWS)
    with scratch_store() as store, tempfile.TemporaryDirectory() as folder:
        for title, write in (("CSV", pyarrow.csv.write_csv), ("Parquet", pyarrow.parquet.write_table)):
            write(table, path := f"{folder}/table.{title.lower()}")
            compare_speed(store, title, path)
            if title == "CSV":
                csv_checks(path)
            if is_whole:
                compare_first_read(title, path)
        if is_whole:
            measure_memory(table.slice(0, len(table) * SMALL_BYTES // table.nbytes), folder)


if __name__ == "__main__":
    if sys.argv[1:]:
        {"time": print_time, "peak": print_peak, "speed": lambda: main(False)}[sys.argv[1]](*sys.argv[2:])
    else:
        main()
