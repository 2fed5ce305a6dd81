"""The timed work, the same for every system. Each gives the seconds of its rounds, and its data's digest."""

import collections
import contextlib
import itertools
import mmap
import os
import statistics
import time

import numpy as np

from peers import values
from peers.turns import wait_for_turn

EPOCHS, BATCH = 7, 1024
ROUNDS = {"cold": 4, "warm": 9, "new": 5}  # all systems keep what the cold ones put
NEW_LAYOUTS = 10  # at most, in a round. Each small array is one value longer than the last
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
    """Put `objects` copies of the value in each round, and get each of them in another process.

    The cold rounds keep all that they put, so each takes memory that the store has never used. The warm
    rounds begin with a delete, so each can take the memory of the last. With `read`, every round has a new
    reader, and its get includes a read of all the data. Without, last rounds put values of new layouts.
    """
    samples = collections.defaultdict(list)
    keys, numbers = [], itertools.count(1)
    expected, size = values.digest(value), values.size(value)

    def one_round(reader, phase=None):
        puts = [(value, expected)] * objects
        if phase == "new":
            others = [values.reshaped(value, next(numbers)) for _ in range(min(objects, NEW_LAYOUTS))]
            puts = [(other, values.digest(other)) for other in others]
        with reader as call:
            call(_wake)
            if phase in ("warm", "new"):
                client.delete(keys)
            elif phase == "cold" and TOUCH:
                _touch(size * objects)
            times = {"put": [_put(client, each, keys) for each, _ in puts]}
            asked = list(zip(keys[-len(puts) :], [digest for _, digest in puts], strict=True))
            times["get"] = call(_get, asked, read)
            times["both"] = list(map(sum, zip(times["put"], times["get"], strict=True)))
            if phase == "warm" and not read:
                times["again"] = call(_get, asked, read)
        for kind, each in times.items():
            samples[f"{phase} {kind}"].append(statistics.median(each))

    with contextlib.nullcontext() if read else client.reader() as lasting:
        reader = client.reader if read else lambda: contextlib.nullcontext(lasting)
        one_round(reader())  # pays for imports and connections
        for phase, rounds in ROUNDS.items():
            for _ in range(0 if read and phase == "new" else rounds):
                wait_for_turn()
                if client.cold or phase != "cold":
                    one_round(reader(), phase)
    return samples, expected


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


def _get(client, asked, read):
    times = []
    for key, expected in asked:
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
        call(_check_first_pass, key, expected)
        times = []
        for _ in range(EPOCHS):
            wait_for_turn()
            times.append(call(_timed_pass, len(y)))
    return {"epoch": times}, expected


def _check_first_pass(client, key, expected):
    import torch

    client.one_pass = client.epochs(key, BATCH)
    x, y = (torch.cat(field).numpy() for field in zip(*client.one_pass(), strict=True))
    order = np.argsort(y)
    assert values.digest({"x": x[order], "y": y[order]}) == expected, "the epoch's rows differ from those put"
    assert np.abs(np.diff(y)).mean() > 0.3 * len(y), (
        "a full shuffle puts neighbours a third of all rows apart"
    )


def _timed_pass(client, rows):
    collections.deque(client.one_pass(), 0)  # or what was made ahead during others' turns would be free
    began = time.perf_counter()
    sizes = [len(labels) for _, labels in client.one_pass()]
    elapsed = time.perf_counter() - began
    assert (sum(sizes), max(sizes)) == (rows, BATCH)
    return elapsed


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
