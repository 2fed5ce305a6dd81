"""Feeding one GPU: a pinned tensor, shuffled epochs, and a state dict. It needs 8 GiB in /dev/shm."""

import importlib.util
import os
import sys

import numpy as np
import pandas as pd
import torch
from measure import MIB, duration, medians, report, scratch_store
from torch.utils.data import DataLoader, TensorDataset

from crossdock_torch import pinned

GPU = "cuda:0"
TENSOR_BYTES = 1024 * MIB
ROWS, WIDTH, BATCH = 4_000_000, 64, 4096
WEIGHTS, WEIGHT_BYTES = 256, 8 * MIB


def finished(work):
    """`work`, and then a wait for the GPU."""

    def run():
        result = work()
        torch.cuda.synchronize()
        return result

    return run


def transfers(store):
    pageable = torch.rand(TENSOR_BYTES // 4)
    locked, oid = pageable.pin_memory(), store.put(pageable)
    with pinned(oid) as registered:
        ours = finished(lambda: store.get(oid, framework="torch", device=GPU))
        assert torch.equal(ours().cpu(), pageable)
        taken, *theirs = medians(
            ours,
            finished(lambda: locked.to(GPU, non_blocking=True)),
            finished(lambda: pageable.to(GPU)),
            rounds=9,
        )
    store.delete(oid)
    for kind, other, target in zip(("`cudaHostAlloc`", "pageable"), theirs, (0.9, 7), strict=True):
        detail = f"{TENSOR_BYTES / taken / 1e9:.1f} and {TENSOR_BYTES / other / 1e9:.1f} GB/s"
        detail += "" if registered else "; CUDA refused to register the store"
        report(f"a pinned tensor to the GPU, over {kind} memory", other / taken, "x", detail, at_least=target)


def epoch(batches):
    assert sum(len(y) for _, y in batches) == ROWS


def check(batches, x):
    """The labels are the row numbers."""
    seen = []
    for rows, y in batches:
        assert rows.device == y.device == torch.device(GPU)
        seen.append(y.cpu())
        assert torch.equal(rows.cpu(), x[seen[-1]])
    order = torch.cat(seen)
    assert torch.equal(order.sort().values, torch.arange(ROWS))
    assert not torch.equal(order, torch.arange(ROWS))


def epochs(store):
    x, y = torch.rand(ROWS, WIDTH), torch.arange(ROWS)
    columns = {f"c{at}": np.array(x[:, at].numpy()) for at in range(WIDTH)}
    oid = store.put(pd.DataFrame(columns | {"y": y.numpy()}, copy=False))
    loader = DataLoader(TensorDataset(x, y), BATCH, shuffle=True, num_workers=8, pin_memory=True)

    def loaded():
        return ([each.to(GPU, non_blocking=True) for each in batch] for batch in loader)

    def fed(**options):
        batches = store.get(
            oid, framework="torch", label="y", batch_size=BATCH, shuffle=True, device=GPU, **options
        )
        check(batches, x)
        return finished(lambda: epoch(batches))

    ways = {
        "from the store": (fed(resident=False), 40),
        "resident": (fed(resident=True), 150),
        "resident, with `seed=`": (fed(resident=True, seed=0), None),
    }
    theirs, *ours = medians(finished(lambda: epoch(loaded())), *(work for work, _ in ways.values()), rounds=3)
    store.delete(oid)
    for (way, (_, target)), taken in zip(ways.items(), ours, strict=True):
        detail = f"{ROWS / taken / 1e6:.1f} and {ROWS / theirs / 1e6:.2f} M rows/s"
        work = f"shuffled epoch on the GPU, {way}, over a `DataLoader` with 8 workers"
        report(work, theirs / taken, "x", detail, at_least=target)


def state_dict(store):
    state = {f"layer{at}.weight": torch.rand(WEIGHT_BYTES // 4096, 1024) for at in range(WEIGHTS)}
    oid, path = store.put(state), f"{os.path.dirname(store.path)}/weights"
    if importlib.util.find_spec("safetensors"):
        import safetensors.torch

        safetensors.torch.save_file(state, path)
        rival, load = "safetensors", lambda: safetensors.torch.load_file(path, device=GPU)
    else:
        print("safetensors is not installed, so torch.load stands in for it.", file=sys.stderr)
        torch.save(state, path)
        rival, load = "`torch.load(mmap=True)`", lambda: torch.load(path, map_location=GPU, mmap=True)
    works = finished(lambda: store.get(oid, framework="torch", device=GPU)), finished(load)
    for work in works:
        torch.testing.assert_close(work(), state, rtol=0, atol=0, check_device=False)
    ours, theirs = medians(*works)
    report(
        f"a 2 GiB state dict to the GPU, registration included, over {rival}",
        theirs / ours,
        "x",
        f"{duration(ours)} and {duration(theirs)}",
        at_least=1 if rival == "safetensors" else None,
    )


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("The GPU benchmark needs a GPU, and torch finds none. Nothing was measured.", file=sys.stderr)
        sys.exit()
    print(f"{torch.cuda.get_device_name(GPU)}, torch {torch.__version__}", file=sys.stderr)
    torch.manual_seed(0)
    with scratch_store() as store:
        for benchmark in (transfers, epochs, state_dict):
            benchmark(store)
