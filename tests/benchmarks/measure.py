"""Timing and reporting for the benchmarks. Every figure is a ratio or a size, measured in one run."""

import contextlib
import os
import statistics
import tempfile
import time

import crossdock as cd

MIB = 1 << 20


@contextlib.contextmanager
def scratch_store(**settings):
    """A store of its own in shared memory, which is also the default store of the processes it starts."""
    with tempfile.TemporaryDirectory(prefix="crossdock-bench-", dir="/dev/shm") as folder:
        os.environ["CROSSDOCK_STORE"] = f"{folder}/store"
        yield cd.connect(**settings)


def seconds(work):
    """How long `work()` takes. Freeing its result is not counted."""
    start = time.perf_counter()
    result = work()
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def medians(*works, rounds=5, after=None):
    """The median seconds of each work. They take turns, so that a slow spell of the machine hits all alike.

    A first round is not counted, and `after()` runs untimed after every call.
    """
    times = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, taken in zip(works, times, strict=True):
            taken.append(seconds(work))
            if after is not None:
                after()
    return [statistics.median(taken[1:]) for taken in times]


def private_bytes():
    """The memory of this process that no other can share."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("RssAnon")) * 1024


def duration(time_taken):
    return f"{time_taken * 1e6:.0f} µs" if time_taken < 1e-3 else f"{time_taken * 1e3:,.1f} ms"


def report(work, figure, unit, detail, *, at_least=None, at_most=None):
    """Print one figure beside its target. docs/performance.md gives the figures without the targets."""
    target, missed = "", False
    if at_least is not None:
        target, missed = f"at least {at_least}{unit}", figure < at_least
    elif at_most is not None:
        target, missed = f"at most {at_most}{unit}", figure > at_most
    print(f"| {work} | {figure:.2f}{unit}{' (missed)' if missed else ''} | {target} | {detail} |", flush=True)
