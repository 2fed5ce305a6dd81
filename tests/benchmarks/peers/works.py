"""The timed work, the same for every system. Each gives its samples, in seconds, and its data's digest."""

import collections
import contextlib
import mmap
import os
import time

import numpy as np

from peers import values

EPOCHS, BATCH = 3, 1024
TOUCH = os.environ.get("BENCH_PEERS_TOUCH") != "0"


def start(client, began):
    """Ends with a first put and get, so that what a system loads lazily is counted too."""
    value = values.small()
    keys = [client.put(value)]
    result = client.get(keys[0])
    elapsed = time.perf_counter() - began
    assert values.digest(result) == values.digest(value), "the value differs from the one put"
    del result
    client.delete(keys)
    return {"start": [elapsed]}, values.digest(value)


def transfer(client, value, *, objects=1, read=False):
    """Put `objects` copies of the value in each round, and get each of them once in another process.

    The cold rounds keep all that they put, so each takes memory that the store has never used. The warm
    rounds begin with a delete, so each can take the memory of the last. With `read`, every round has a new
    reader, and its get includes a read of all the data.
    """
    expected, size = values.digest(value), values.size(value)
    samples = collections.defaultdict(list)
    keys = []

    def one_round(reader, memory=None):
        with reader as call:
            call(_wake)
            if memory == "warm":
                client.delete(keys)
            elif memory == "cold" and TOUCH:
                _touch(size * objects)
            puts = [_put(client, value, keys) for _ in range(objects)]
            return puts, call(_get, keys[-objects:], expected, read)

    with contextlib.nullcontext() if read else client.reader() as lasting:
        reader = client.reader if read else lambda: contextlib.nullcontext(lasting)
        one_round(reader())  # pays for imports and connections
        for memory in ("cold", "warm"):
            for _ in _rounds():
                puts, gets = one_round(reader(), memory)
                samples[f"{memory} put"] += puts
                samples[f"{memory} get"] += gets
                samples[f"{memory} both"] += map(sum, zip(puts, gets, strict=True))
    return samples, expected


def _rounds():
    """Five rounds, or three if they are slow."""
    began = time.monotonic()
    yield from range(3)
    if time.monotonic() - began < 6:
        yield from range(2)


def _touch(size):
    """Write and free private memory, so that the kernel's next free pages are real ones.

    A virtual machine may hand free pages back to its host. Fetching them again can take ten times as long
    as a put, and which system pays for it depends on what ran just before.
    """
    with contextlib.ExitStack() as held:
        # Small and huge pages come from different free lists, and the systems differ in which they take.
        for pages in (mmap.MADV_NOHUGEPAGE, mmap.MADV_HUGEPAGE):
            memory = held.enter_context(mmap.mmap(-1, size * 5 // 4, mmap.MAP_PRIVATE))
            with contextlib.suppress(OSError):  # a kernel without huge pages
                memory.madvise(pages)
            np.frombuffer(memory, np.uint8)[:: mmap.PAGESIZE] = 1


def _wake(client):
    """Returns once the reader has started, so that its start takes no processor from a put."""


def _put(client, value, keys):
    began = time.perf_counter()
    keys.append(client.put(value))
    return time.perf_counter() - began


def _get(client, keys, expected, read):
    times = []
    for key in keys:
        began = time.perf_counter()
        value = client.get(key)
        if read:
            value.sum()
        times.append(time.perf_counter() - began)
        assert values.digest(value) == expected, "the reader's value differs from the writer's"
        del value
    return times


def epoch(client, rows=None):
    x, y = (array[:rows] for array in values.samples())
    expected = values.digest({"x": x, "y": y})
    key = client.put_samples(x, y)
    with client.reader() as call:
        return {"epoch": call(_train, key, expected)}, expected


def _train(client, key, expected):
    import torch

    one_pass = client.epochs(key, BATCH)
    # The first pass is checked, and not counted.
    x, y = (torch.cat(field).numpy() for field in zip(*one_pass(), strict=True))
    order = np.argsort(y)
    assert values.digest({"x": x[order], "y": y[order]}) == expected, "the epoch's rows differ from those put"
    assert np.abs(np.diff(y)).mean() > 0.3 * len(y), (
        "a full shuffle puts neighbours a third of all rows apart"
    )
    del x, order
    times = []
    for _ in range(EPOCHS):
        began = time.perf_counter()
        sizes = [len(labels) for _, labels in one_pass()]
        times.append(time.perf_counter() - began)
        assert (sum(sizes), max(sizes)) == (len(y), BATCH)
    return times


WORKS = {
    "small": lambda client: transfer(client, values.small(), objects=100),
    "large": lambda client: transfer(client, values.large(), read=True),
    "long": lambda client: transfer(client, values.long_frame()),
    "wide": lambda client: transfer(client, values.wide_frame()),
    "dict": lambda client: transfer(client, values.arrays()),
    "epoch": epoch,
    "epoch of 200000": lambda client: epoch(client, 200_000),
    "epoch of 20000": lambda client: epoch(client, 20_000),
}
