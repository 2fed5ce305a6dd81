"""The Loader beside torch's DataLoader and dataloader-rs, each with 2 workers that last between epochs.

dataloader-rs needs Python 3.13. It gets an environment beside those of the other peers.
Each ratio is of two loaders in one interpreter.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import loader_work as work
import numpy as np
from measure import medians, report, scratch_store

from crossdock_loader import Files, Loader
from crossdock_loader import transforms as T

WORKERS = 2


def torch_loader(source, batch_size):
    from torch.utils.data import DataLoader

    return DataLoader(source, batch_size, num_workers=WORKERS, persistent_workers=True)


def rust_loader(source, batch_size):
    from dataloader_rs import PyDataloader, PyDataset

    methods = {"__len__": type(source).__len__, "__getitem__": type(source).__getitem__}
    dataset = type("Dataset", (PyDataset,), methods)()
    vars(dataset).update(vars(source))
    return PyDataloader(dataset, batch_size, num_workers=WORKERS, collate_fn=np.stack)


RIVALS = {"torch": (torch_loader, "torch"), "dataloader-rs": (rust_loader, "default")}


def equal(ours, theirs):
    return list(ours) == list(theirs) if isinstance(ours, list) else np.array_equal(ours, theirs)


def within_resize_tolerance(ours, theirs):
    return np.abs(np.asarray(ours) - np.asarray(theirs)).mean() <= 1.5 / 255 / work.STD.min()


def compare(title, rival, source, batch_size, targets, *, alike=equal, our_source=None, transform=None):
    """One row for each mode in `targets`, which gives the least ratio that it should reach."""
    make, framework = RIVALS[rival]
    theirs = make(source, batch_size)
    arguments = {"transform": transform, "num_workers": WORKERS, "framework": framework}
    ours = [Loader(our_source or source, batch_size, mode=mode, **arguments) for mode in targets]
    for their_batch, *our_batches in zip(theirs, *ours, strict=True):
        assert all(alike(batch, their_batch) for batch in our_batches)

    def epoch(loader):
        assert sum(map(len, loader)) == len(source)

    their_time, *times = medians(*(lambda each=each: epoch(each) for each in (theirs, *ours)), rounds=7)
    for (mode, target), loader, taken in zip(targets.items(), ours, times, strict=True):
        loader.close()
        rates = f"{len(source) / taken:,.0f} and {len(source) / their_time:,.0f} items/s"
        name = f"{title}: {'threads' if mode == 'thread' else 'processes'} over {rival}"
        report(name, their_time / taken, "x", rates, at_least=target)


def against(rival):
    is_torch = rival == "torch"
    threads = 1 if is_torch else 1.1
    small, large = work.Arrays(102_400, 102_400, (16,)), work.Arrays(1280, 256, (3, 224, 224))
    compare("16-float items", rival, small, 256, {"thread": threads, "process": None})
    compare("600 KB arrays", rival, large, 32, {"thread": threads, "process": 3 if is_torch else None})
    per_step = min(timeit.repeat(lambda: work.PurePython(1, 10_000)[0], number=1, repeat=30)) / 10_000
    compare(
        "pure Python, 0.4 ms an item",
        rival,
        work.PurePython(3200, round(4e-4 / per_step)),
        32,
        {"process": 1},
    )
    steps = [
        T.Decode(),
        T.ToRgb(),
        T.Resize((224, 224)),
        T.ToFloat(),
        T.Normalize(work.MEAN, work.STD),
        T.ToChw(),
    ]
    with tempfile.TemporaryDirectory() as folder:
        paths = work.write_jpegs(folder, 64) * 8
        compare(
            "JPEG 500x375 to 224x224 float",
            rival,
            work.PillowImages(paths),
            32,
            {"thread": 2.5 if is_torch else None},
            alike=within_resize_tolerance,
            our_source=Files(paths),
            transform=T.Compose(steps),
        )


def against_the_copy():
    """What bounds any loader of large arrays: as many threads that only copy them into batches."""
    source, size = work.Arrays(1280, 256, (3, 224, 224)), 32
    batches = np.ones((WORKERS, size, *source[0].shape), np.float32)

    def copy(worker):
        for start in range(worker * size, len(source), WORKERS * size):
            for row in range(size):
                batches[worker, row] = source[start + row]

    with Loader(source, size, num_workers=WORKERS) as loader, ThreadPoolExecutor(WORKERS) as pool:
        ours, bare = medians(
            lambda: sum(map(len, loader)), lambda: list(pool.map(copy, range(WORKERS))), rounds=7
        )
    rates = " and ".join(f"{len(source) * source[0].nbytes / taken / 1e9:.1f}" for taken in (ours, bare))
    report("600 KB arrays: threads over a bare copy on as many threads", bare / ours, "x", f"{rates} GB/s")


def downloads():
    with subprocess.Popen([sys.executable, work.__file__], stdout=subprocess.PIPE) as server:
        try:
            port, count = int(server.stdout.readline()), 256
            files = Files([f"http://127.0.0.1:{port}/{index}" for index in range(count)])
            source = work.Downloads(port, count)
            compare("HTTP, 20 ms a reply", "torch", source, 32, {"thread": 10}, our_source=files)
        finally:
            server.kill()


def private_bytes_of_workers():
    pids = [pid for task in Path("/proc/self/task").glob("*/children") for pid in task.read_text().split()]
    assert len(pids) == WORKERS
    lines = [line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return max(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) * 1024


def worker_memory(store):
    sizes = []
    for rows in (100_000, 1_000_000):
        store.put(np.ones((rows, 128), np.float32), name="rows")
        with Loader("rows", 1024, shuffle=True, num_workers=WORKERS, mode="process") as loader:
            assert sum(int(batch[:, -1].sum()) for batch in loader) == rows
            sizes.append(private_bytes_of_workers())
    detail = f"{sizes[1] / 1e6:.1f} MB at 512 MB stored, {sizes[0] / 1e6:.1f} MB at 51 MB"
    title = "private memory of a loader's worker, as its stored source grows tenfold"
    report(title, sizes[1] / sizes[0], "x", detail, at_most=1.1)


def against_rust():
    root = Path(__file__).resolve().parents[2]
    home = Path(os.environ.get("BENCH_PEERS_ENVIRONMENTS") or root / "build/peers", "dataloader-rs")
    parts = [root / part for part in ("core", "plugins/tables", "plugins/loader")]
    if not (home / "ready").exists():
        if not shutil.which("python3.13") or subprocess.run(["python3.13", "-m", "venv", home]).returncode:
            sys.exit("dataloader-rs was not measured: it needs python3.13 on the PATH")
        wanted = ["dataloader-rs==0.2.0", "opencv-python-headless", "pillow"]
        wanted += [f"--editable={part}" for part in parts]
        subprocess.run([home / "bin/pip", "install", "-q", *wanted], check=True, stdout=sys.stderr)
        (home / "ready").touch()
    # The environment may have been made from another copy of the repository.
    sources = {"PYTHONPATH": os.pathsep.join(str(part / "src") for part in parts)}
    subprocess.run([home / "bin/python", __file__, "dataloader-rs"], check=True, env=os.environ | sources)


if __name__ == "__main__":
    if sys.argv[1:]:
        against(sys.argv[1])
    else:
        with scratch_store() as store:
            worker_memory(store)
        against("torch")
        against_the_copy()
        downloads()
        against_rust()
