"""Timing and reporting for the benchmarks. Every figure is a ratio or a size, measured in one run."""

import contextlib
import itertools
import operator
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


class Median(float):
    """The median of some rounds. Arithmetic is done round by round, so a ratio has a spread too."""

    def __new__(cls, rounds):
        median = super().__new__(cls, statistics.median(rounds))
        median.rounds = list(rounds)
        return median

    def _with(self, operation, other):
        others = other.rounds if isinstance(other, Median) else itertools.repeat(other)
        return Median(list(map(operation, self.rounds, others)))

    def __truediv__(self, other):
        return self._with(operator.truediv, other)

    def __rtruediv__(self, other):
        return self._with(lambda ours, theirs: theirs / ours, other)

    def __mul__(self, other):
        return self._with(operator.mul, other)

    __rmul__ = __mul__


def middle_half(figure):
    return statistics.quantiles(figure.rounds, method="inclusive")[::2]


def spread(figure):
    """For after a figure: the range of the middle half of its rounds, or nothing if it has none."""
    if len(getattr(figure, "rounds", ())) < 2:
        return ""
    low, high = middle_half(figure)
    digits = 0 if low >= 100 else 1 if low >= 10 else 2
    return f" ({low:,.{digits}f} to {high:,.{digits}f})"


def medians(*works, rounds=5, after=None):
    """The Median seconds of each work. They take turns, so that a slow spell of the machine hits all alike.

    A first round is not counted, and `after()` runs untimed after every call.
    """
    times = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, taken in zip(works, times, strict=True):
            taken.append(seconds(work))
            if after is not None:
                after()
    return [Median(taken[1:]) for taken in times]


def private_bytes():
    """The memory of this process that no other can share."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("RssAnon")) * 1024


def duration(time_taken):
    return f"{time_taken * 1e6:.0f} µs" if time_taken < 1e-3 else f"{time_taken * 1e3:,.1f} ms"


def report(work, figure, unit, detail, *, at_least=None, at_most=None):
    """Print one figure beside its target."""
    target, missed = "", False
    if at_least is not None:
        target, missed = f"at least {at_least}{unit}", figure < at_least
    elif at_most is not None:
        target, missed = f"at most {at_most}{unit}", figure > at_most
    result = f"{figure:.2f}{unit}{spread(figure)}{', missed' if missed else ''}"
    print(f"| {work} | {result} | {target} | {detail} |", flush=True)
