"""Processes race on one store, and each is killed in the middle of a call. Run it in a process of its own.

A worker is forked from this warm process, and has the kernel send it SIGKILL after a random time. Before and
after each change it notes in shared memory what it is doing. Its successor starts by checking those notes.
"""

import collections
import contextlib
import ctypes
import gc
import itertools
import mmap
import os
import random
import signal
import struct
import sys
import time
import traceback
import warnings

import numpy as np

import crossdock as cd
from crossdock._store import mutex
from support.processes import files_in

WORKERS = 3
ROUND = 1000  # kills, after which everything is audited and the store emptied
LASTING, FLEETING = ["a", "b"], ["c", "d"]  # all workers race on these. The lasting ones are never deleted
OWN = 2  # names that only one worker changes, so that their values are known
SIZES = [10] * 30 + [9000] * 19 + [270_000]  # copied, mapped, and on huge pages
ABSENT = 0

_timers = ctypes.CDLL("librt.so.1")


def kill_me_in(seconds):
    """A timer is more precise than another process, which would have to be given a core first."""
    timer, event = ctypes.c_void_p(), struct.pack("Pii", 0, signal.SIGKILL, 0).ljust(64, b"\0")
    assert _timers.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
    when = struct.pack("4l", 0, 0, *divmod(int(seconds * 1e9) + 1, 10**9))
    assert _timers.timer_settime(timer, 0, when, None) == 0


def array_of(mark):
    return np.full(SIZES[mark % len(SIZES)], mark)


def mark_of(value):
    """Of a whole value, which is such an array or a list that refers to one."""
    array = value[0] if isinstance(value, list) else value
    mark = int(array[0])
    assert mark != ABSENT, "wrong: an unwritten value"
    assert array.tobytes() == array_of(mark).tobytes(), "wrong: a torn value"
    return mark


class Worker:
    """What lives on from one process to its successor."""

    def __init__(self, number, stores):
        self.number, self.stores, self.store = number, stores, stores[0]
        notes = np.frombuffer(mmap.mmap(-1, 4096), np.int64)
        self.done, self.meant = notes[:OWN], notes[OWN : 2 * OWN]  # for each own name: marks
        self.stream = notes[16:19]  # the mark of its first chunk; chunks written; and whether it was closed
        self.state = notes[32:34]  # which step it is in, and how many it has finished
        self.chance = random.Random()

    def live(self, seed, seconds):
        self.chance.seed(seed)
        self.check()
        self.state[0] = -1
        steps = self.chance.choices(range(len(STEPS)), list(STEPS.values()), k=50)
        kill_me_in(seconds * self.chance.random())
        while True:
            for step in steps:
                self.state[0] = step
                _STEPS[step](self)
                self.state[1] += 1

    def check(self):
        """What a call had returned from is there. What it was killed in is there whole, or not at all."""
        for at in range(OWN):
            name = self.own(at)
            found = mark_of(self.store.get(name)) if self.store.exists(name) else ABSENT
            assert found in (self.done[at], self.meant[at]), f"lost: {name}"
            if found != self.meant[at] and found == ABSENT:
                continue  # a first put that had linked its file appears whole with the next repair
            self.done[at] = self.meant[at] = found
        first, written, closed = self.stream.tolist()
        if first:
            marks, ended = [], False
            with contextlib.suppress(cd.StreamError):
                marks.extend(map(mark_of, self.store.get(self.own("stream"))))
                ended = True
            assert marks == list(range(first, first + len(marks))), "wrong: chunks"
            assert written <= len(marks) <= written + 1, "lost: chunks"
            assert ended if closed else len(marks) == 2 or not ended, "wrong: the end of a stream"
            self.stream[0] = 0

    def own(self, at):
        return f"{self.number}/{at}"

    def mark(self):
        return self.chance.getrandbits(40) + 1

    def any_store(self):
        return self.chance.choice(self.stores)

    def change(self, write, mark=None):
        """`write(store, name, mark)` changes one of the own names, or one that all race on."""
        mark = self.mark() if mark is None else mark
        if self.chance.random() < 0.4:
            write(self.any_store(), self.chance.choice(FLEETING + LASTING * (mark != ABSENT)), mark)
            return
        at = self.chance.randrange(OWN)
        if self.done[at] != self.meant[at]:  # still undecided, until a change has repaired the store
            self.store.gc()
            name = self.own(at)
            found = mark_of(self.store.get(name)) if self.store.exists(name) else ABSENT
            assert found in (self.done[at], self.meant[at]), f"wrong: {name}"
            self.done[at] = found
        self.meant[at] = mark
        write(self.any_store(), self.own(at), mark)
        self.done[at] = mark

    def put(self):
        self.change(lambda store, name, mark: store.put(array_of(mark), name=name))

    def create(self):
        def write(store, name, mark):
            with store.create(SIZES[mark % len(SIZES)], np.int64, name) as draft:
                draft.array[:] = mark

        self.change(write)

    def stage(self):
        def write(store, name, mark):
            store.put(cd.Node("crossdock::List", members={"0": store.stage(array_of(mark))}), name=name)

        self.change(write)

    def link(self):
        """A parent of an object that others replace meanwhile."""
        node = self.store.node(self.chance.choice(LASTING))
        child = node.members.get("0") or node.handle
        parent = cd.Node("crossdock::List", members={"0": child})
        self.change(lambda store, name, _: store.put(parent, name=name), mark_of(self.store.get(child)))

    def delete(self):
        self.change(lambda store, name, _: store.delete(name, missing_ok=True), ABSENT)

    def get(self):
        assert self.store.exists(self.chance.choice(LASTING)), "lost: a name that is being replaced"
        mark_of(self.store.get(self.chance.choice(LASTING)))
        try:
            mark_of(self.store.get(self.chance.choice(FLEETING)))
        except cd.ObjectNotFound as error:
            if "no object named" not in str(error):
                raise AssertionError("lost: a child") from error

    def hold(self):
        name = self.chance.choice(LASTING)
        handle = self.store.handle(name)
        held = self.store.get(handle)
        mark = mark_of(held)
        self.any_store().put(array_of(self.mark()), name=name)
        assert mark_of(held) == mark_of(self.store.get(handle)) == mark, "wrong: a held value changed"

    def derive(self):
        node = self.store.node(self.chance.choice(LASTING))
        derived = node.handle.derived("copy", lambda: node)
        resolve = cd.default_resolver_context
        assert mark_of(resolve(derived)) == mark_of(resolve(node)), "wrong: a derived object"

    def write_stream(self):
        self.stream[:] = 0
        first = self.mark()
        with self.any_store().stream(self.own("stream")) as writer:
            self.stream[0] = first
            for at in range(2):
                writer.write(array_of(first + at))
                self.stream[1] += 1
        self.stream[2] = 1

    def recycle(self):
        """Large values in place of each other, each in a file that the pool has kept, if it can."""
        for _ in range(3):
            mark = self.mark() * len(SIZES) + len(SIZES) - 1
            self.change(lambda _, name, mark: self.stores[1].put(array_of(mark), name=name), mark)

    def collect(self):
        self.stores[-1].gc()


STEPS = {"put": 8, "create": 2, "stage": 2, "link": 2, "delete": 3, "get": 2, "hold": 2, "derive": 2}
STEPS |= {"write_stream": 1, "recycle": 1, "collect": 0.5}
_STEPS = [getattr(Worker, name) for name in STEPS]


def start(worker, seed, seconds):
    if pid := os.fork():
        return pid
    try:
        worker.live(seed, seconds)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    os._exit(1)


def _audit(stores, workers, spill):
    """With every worker dead: all is whole."""
    store = stores[-1]
    store.put(array_of(1), name="repairs")
    for worker in workers:
        worker.check()
        worker.done[:] = worker.meant[:] = ABSENT
    assert store.verify() == [], "wrong: a damaged object"
    for name in LASTING:
        mark_of(store.get(name))
    assert_nothing_is_left(store, spill)


def assert_nothing_is_left(store, spill):
    """The ledger is right, and deleting every object leaves no file."""
    with open(f"{store.path}/ledger", "rb") as ledger:
        (counted,) = struct.unpack_from("<q", ledger.read(), 16)
    files = [
        f"{store.path}/{file}" for file in files_in(store.path) if file.startswith(("objects", "retired"))
    ]
    pages = sum(-(-os.path.getsize(file) // mmap.PAGESIZE) for file in files if not os.path.islink(file))
    assert counted == pages * mmap.PAGESIZE, "wrong: the ledger"
    for entry in store.ls():
        store.delete(entry.id)
    store.gc()
    assert files_in(store.path) == files_in(spill) == [], "wrong: files are left"


def _count_repairs():
    """A repair follows a kill that fell under the store's lock, which is the worst place for one."""
    count, repair = np.frombuffer(mmap.mmap(-1, 8), np.int64), mutex.repair

    def counted(*args):
        count[0] += 1
        repair(*args)

    mutex.repair = counted
    return count


def main(kills, spill):
    """Storm the default store. Returns the kills by step, and the counts of finished steps and repairs."""
    warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside numpy's idle threads
    stores = [cd.connect(), cd.connect(pool="8MiB"), cd.connect(pool="8MiB")]
    stores += [cd.connect(limit=limit, spill=spill) for limit in (0, "300KiB")]
    workers, hits = [Worker(number, stores) for number in range(WORKERS)], collections.Counter()
    seeds, seconds, repairs = itertools.count(), 0.003, _count_repairs()
    for first in range(0, kills, ROUND):
        for name in LASTING:
            stores[0].put(array_of(1), name=name)
        for step in _STEPS:  # so that no worker has to import
            step(workers[0])
        gc.freeze()
        witness = stores[0].stage(array_of(2))  # only this Handle keeps it
        left, running, failed = min(ROUND, kills - first), {}, False
        idle = list(workers)
        while running or (left and not failed):
            while idle and left > len(running) and not failed:
                worker = idle.pop()
                running[start(worker, next(seeds), seconds)] = worker, int(worker.state[1])
            pid, status = os.wait()
            worker, finished = running.pop(pid)
            idle.append(worker)
            failed |= status != signal.SIGKILL
            if worker.state[0] >= 0:  # or it was killed before its first call, which does not count
                hits[list(STEPS)[worker.state[0]]] += 1
                left -= 1
            # Whatever the speed of the machine, half of the workers are to finish a step before they die.
            pace = 1.02 + 3 / (hits.total() + 6)
            seconds *= 1 / pace if worker.state[1] > finished else pace
        assert not failed, "a worker found a fault"
        assert mark_of(stores[0].get(witness)) == 2, "wrong: a held value changed"
        del witness
        _audit(stores, workers, spill)
    return dict(hits.most_common()), sum(int(worker.state[1]) for worker in workers), int(repairs[0])
