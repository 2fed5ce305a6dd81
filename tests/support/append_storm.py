"""Processes append to the same names, and are killed while they do. Run it in a process of its own.

An append has rows `(worker, number, place, length)`, so that any version shows a lost, doubled or torn one.
"""

import gc
import itertools
import mmap
import os
import random
import signal
import warnings

import numpy as np
import pandas as pd

import crossdock as cd
from support.storm import assert_nothing_is_left, kill_me_in, start

WORKERS = 3
ROUND = 300  # kills, after which everything is audited and the store emptied
COLUMNS = ["worker", "number", "place", "length"]
BUFFER = 40
NAMES = {  # with what each is given, whether that has a key, and its max_rows
    "tensor": (lambda rows: rows, False, None),
    "arrow": (lambda rows: dict(zip(COLUMNS, rows.T, strict=True)), True, None),
    "buffer": (lambda rows: pd.DataFrame(rows, columns=COLUMNS), True, BUFFER),
}


def rows_of(worker, number):
    length = 2500 if number % 11 == 5 else 1 + number % 3  # mapped, or copied
    return np.array([[worker, number, 0, length]]) + np.outer(np.arange(length), [0, 0, 1, 0])


def counts_in(store, name):
    """For each worker, the number that its next append has, as far as the version shows it."""
    try:
        value = store.get(name)
    except cd.ObjectNotFound as error:
        assert "no object named" in str(error), "lost: a piece"  # noqa: PT017
        return {}
    rows = np.asarray(value) if name != "arrow" else np.column_stack(value.columns)
    is_cut = name == "buffer" and len(rows) == BUFFER
    assert name != "buffer" or len(rows) <= BUFFER, "wrong: too many rows"
    counts, at = {}, 0
    while at < len(rows):
        worker, number, place, _ = rows[at].tolist()
        assert number == counts.get(worker, number if is_cut else 0), f"lost or doubled: rows of {name}"
        expected = rows_of(worker, number)[place if is_cut and not at else 0 :]
        assert np.array_equal(rows[at : at + len(expected)], expected), f"wrong: a torn append to {name}"
        counts[worker], at = number + 1, at + len(expected)
    return counts


class Worker:
    """What lives on from one process to its successor."""

    def __init__(self, number, stores):
        self.number, self.stores = number, stores
        notes = np.frombuffer(mmap.mmap(-1, 4096), np.int64)
        self.done, self.tally = notes[: len(NAMES)], notes[8:10]  # appends that returned; all, and refused

    def settle(self):
        """Without a key, only a look tells whether the append that was killed is there."""
        self.stores[0].delete("nothing", missing_ok=True)  # a first version may wait for a repair
        for at, name in enumerate(NAMES):
            found = counts_in(self.stores[0], name).get(self.number, None if name == "buffer" else 0)
            assert found in (None, self.done[at], self.done[at] + 1), f"lost: an append to {name}"
            if name == "tensor":
                self.done[at] = found

    def append(self, at, store):
        name, (form, has_key, most) = list(NAMES.items())[at]
        number = int(self.done[at])
        key = (self.number, number) if has_key else None
        try:
            store.append(name, form(rows_of(self.number, number)), key=key, max_rows=most)
        except cd.StoreFull:
            self.tally[1] += 1
        else:
            self.done[at] += 1
            self.tally[0] += 1

    def live(self, seed, seconds):
        chance = random.Random(seed)
        self.settle()
        kill_me_in(seconds * chance.random())
        while True:
            self.append(chance.randrange(len(NAMES)), chance.choice(self.stores))
            if chance.random() < 0.05:
                self.stores[0].gc()


def _audit(store, workers, spill):
    """With every worker dead: each append is there once after a retry, and deleting leaves nothing."""
    for worker in workers:
        worker.settle()
        for at in range(len(NAMES)):
            worker.append(at, store)
    for at, name in enumerate(NAMES):
        found, expected = counts_in(store, name), {each.number: each.done[at] for each in workers}
        assert found.items() <= expected.items() if name == "buffer" else found == expected, f"lost: {name}"
    assert store.verify() == [], "wrong: a damaged object"
    assert_nothing_is_left(store, spill)
    for worker in workers:
        worker.done[:] = 0


def main(kills, spill):
    """Storm the default store. Returns how many appends returned, and how many a full store refused."""
    warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside idle threads
    stores = [cd.connect(), cd.connect(), cd.connect(limit="200KiB", spill=spill)]
    stores.append(cd.connect(limit="100KiB", spill=False))
    workers = [Worker(number, stores) for number in range(WORKERS)]
    seeds, seconds = itertools.count(), 0.03
    for at in list(range(len(NAMES))) * 9:  # so that no worker has to import
        workers[0].append(at, stores[0])
    _audit(stores[0], workers, spill)
    for worker in workers:
        worker.tally[:] = 0
    gc.freeze()
    for first in range(0, kills, ROUND):
        left, idle, running, failed = min(ROUND, kills - first), list(workers), {}, False
        while running or (left and not failed):
            while idle and left and not failed:
                worker, left = idle.pop(), left - 1
                running[start(worker, next(seeds), seconds)] = worker, int(worker.tally[0])
            pid, status = os.wait()
            worker, finished = running.pop(pid)
            idle.append(worker)
            failed |= status != signal.SIGKILL
            # Whatever the speed of the machine, half of the workers are to finish an append before they die.
            seconds *= 1 / 1.2 if worker.tally[0] > finished else 1.2
        assert not failed, "a worker found a fault"
        _audit(stores[0], workers, spill)
    return sum(worker.tally for worker in workers).tolist()
