"""A Follower has one whole version of a name, and sleeps until there is another."""

import ctypes
import os
import pickle
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from crossdock._store import names, system, watching
from support.processes import bytes_in, calls_of, eventually, run, started

MIB = 1 << 20


class Counter:
    def __init__(self, count=0):
        self.count = count

    def state_dict(self):
        return {"count": self.count}

    def load_state_dict(self, state):
        self.count = state["count"]


@pytest.fixture
def only_events(monkeypatch):
    """Nothing but the kernel wakes a follower. The list grows with each of its sleeps."""
    monkeypatch.setattr(watching, "_LONGEST_SLEEP", 1000)
    return calls_of(monkeypatch, watching._Inotify, "sleep")


def in_a_thread(work, *arguments):
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, *arguments)
    pool.shutdown(wait=False)
    return future


def test_refresh_gets_the_newest_version_once(any_store):
    first = any_store.put(1, name="step")
    step = cd.follow("step")
    assert (step.refresh(), step.refresh(timeout=0.01), step.value, step.id) == (False, False, 1, first)
    *_, last = (any_store.put(number, name="step") for number in (2, 3))
    assert step.value == 1
    assert (step.refresh(), step.refresh(), step.value, step.id) == (True, False, 3, last)
    assert repr(step) == f"<Follower of 'step', at {last}>"


def test_another_process_wakes_a_follower(any_store):
    code = """
    step = cd.follow("step", timeout=None)
    while print(step.value, flush=True) or step.refresh(timeout=None): pass
    """
    with started(code) as follower:
        for number in range(3):
            any_store.put(number, name="step")
            assert follower.stdout.readline() == f"{number}\n"


def test_it_sleeps_in_the_kernel_through_a_delete_and_other_names(store, only_events):
    store.put(1, name="step")
    step = store.follow("step")
    waiting = in_a_thread(step.refresh, 60)
    eventually(lambda: only_events)
    store.delete("step")
    store.put(0, name="another")
    eventually(lambda: len(only_events) == 2)
    assert (step.refresh(), step.value, waiting.done()) == (False, 1, False)
    store.put(2, name="step")
    assert (waiting.result(30), step.value, len(only_events)) == (True, 2, 2)


def test_it_outlasts_the_removal_of_its_store(store, only_events):
    store.put(1, name="step")
    step = store.follow("step")
    waiting = in_a_thread(step.refresh, 60)
    eventually(lambda: only_events)
    shutil.rmtree(store.path)
    store.put(2, name="step")
    assert (waiting.result(30), step.value) == (True, 2)


def test_it_polls_where_the_user_has_no_inotify_left(store, monkeypatch):
    monkeypatch.setattr(
        system.libc, "inotify_init1", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda _: -1)
    )
    store.put(1, name="step")
    step, looks = store.follow("step"), calls_of(monkeypatch, names, "linked_id")
    waiting = in_a_thread(step.refresh, 60)
    eventually(lambda: len(looks) > 3)
    store.put(2, name="step")
    assert (waiting.result(30), step.value) == (True, 2)


def test_a_forked_child_takes_no_event_from_its_parent(store):
    code = """
    import time
    from crossdock._store import watching
    watching._LONGEST_SLEEP = 1000
    cd.put(0, name="step")
    step = cd.follow("step")
    step.refresh(timeout=0.001)
    children = [pid for _ in range(3) if (pid := os.fork()) or os._exit(not step.refresh(timeout=60))]
    time.sleep(0.2)
    cd.put(1, name="step")
    print([os.waitpid(pid, 0)[1] for pid in children], step.refresh())
    """
    assert run(code) == "[0, 0, 0] True"


def test_ctrl_c_ends_the_sleep_and_leaves_it_usable(store):
    store.put(1, name="step")
    code = """
    step = cd.follow("step")
    try:
        print("waiting", flush=True)
        step.refresh(timeout=None)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
    print(step.refresh(timeout=60), step.value)
    """
    with started(code) as follower:
        assert follower.stdout.readline() == "waiting\n"
        eventually(lambda: Path(f"/proc/{follower.pid}/stat").read_text().split()[2] == "S")
        follower.send_signal(signal.SIGINT)
        assert follower.stdout.readline() == "interrupted\n"
        store.put(2, name="step")
        assert follower.stdout.readline() == "True 2\n"


def test_publishers_that_are_killed_leave_it_with_whole_versions(store):
    code = """
    store = cd.connect(pool="64MiB")
    for step in range(int(sys.argv[1]), 10**9):
        store.put({"a": np.full(200_000, step), "b": np.full(200_000, step)}, name="weights")
    """
    weights, seen = None, []
    for first in range(0, 3 * 10**6, 10**6):
        with started(code, first):
            weights = weights or store.follow("weights", timeout=60)
            while sum(step >= first for step in seen) < 10:
                assert weights.refresh(timeout=60)
                (step,) = np.unique(list(weights.value.values()))
                seen.append(step)
    assert seen == sorted(set(seen))


def test_it_holds_one_version_and_no_descriptor_once_it_is_gone(store, no_cycle_collector):
    store.put(np.zeros(MIB, "u1"), name="weights")
    descriptors, weights = os.listdir("/proc/self/fd"), store.follow("weights")
    for step in range(3):
        store.put(np.full(MIB, step, "u1"), name="weights")
        assert (weights.refresh(), weights.refresh(timeout=0.001)) == (True, False)
        assert MIB < bytes_in(store.path) < 2 * MIB
    store.delete("weights")
    del weights
    assert (bytes_in(store.path), os.listdir("/proc/self/fd")) == (0, descriptors)


def test_a_slow_thread_brings_back_no_older_version(store):
    def resolve(node, resolvers):
        if (step := node.meta["value"]) == 1:
            slow.set()
            assert go_on.wait(60)
        return step

    slow, go_on = threading.Event(), threading.Event()
    store.put(0, name="step")
    with cd.resolver_context({"crossdock::Scalar": resolve}):
        step = store.follow("step")
    store.put(1, name="step")
    first = in_a_thread(step.refresh)
    assert slow.wait(60)
    last, second = store.put(2, name="step"), in_a_thread(step.refresh)
    assert step.value == 0
    threading.Timer(0.1, go_on.set).start()
    assert (first.result(), second.result(), step.value, step.id) == (True, True, 2, last)


def test_into_has_all_of_a_version_or_keeps_the_last(store):
    first, job = store.put({"a": Counter(1), "b": Counter(1)}, name="job"), {"a": Counter(), "b": Counter()}
    following = store.follow("job", into=job)
    store.put({"a": Counter(2), "b": 2}, name="job")
    with pytest.raises(cd.ConversionError, match=r"'job'.*into\['b'\]"):
        following.refresh()
    assert (following.id, job["a"].count, job["b"].count) == (first, 1, 1)
    store.put({"a": Counter(3), "b": Counter(3)}, name="job")
    assert (following.refresh(), following.value, job["a"].count, job["b"].count) == (True, job, 3, 3)


@pytest.mark.parametrize("member", [False, True])
def test_followed_batches_go_on_with_the_next_epoch(store, member):
    def epoch(batches):
        return [y.tolist() for _, y in (batches["train"] if member else batches)]

    table = pd.DataFrame({"x": np.arange(20.0), "y": np.arange(20.0)})
    store.put(value := {"train": table} if member else table, name="rows")
    options = {"framework": "numpy", "label": "y", "batch_size": 5, "shuffle": True, "seed": 1}
    unbroken, followed = store.get("rows", **options), store.follow("rows", **options)
    for passes in (1, 0, 2, 1):
        for _ in range(passes):
            assert epoch(followed.value) == epoch(unbroken)
        store.put(value, name="rows")
        assert followed.refresh()


@pytest.mark.parametrize("batch_size", [None, 3])
@pytest.mark.parametrize("column", ["kind", "y"])
def test_no_version_gives_a_value_another_number(store, column, batch_size):
    def put(values):
        return store.put(
            pd.DataFrame({"kind": list("bcb"), "y": list("bcb"), column: list(values)}), name="rows"
        )

    put("bcb")
    options = {"framework": "numpy", "label": "y", "batch_size": batch_size}
    followed = store.follow("rows", **options)
    put("bcd")
    assert followed.refresh()
    pinned = store.follow("rows", like=cd.tabular.coding("rows", label="y"), **options)
    last = put("bcc")
    assert followed.refresh()
    for values, fault in [("bce", "2 stands for 'e' here, and for 'd'"), ("cdc", "0 stands for 'c' here")]:
        put(values)
        with pytest.raises(cd.ConversionError, match=f"{fault}.*like="):
            followed.refresh()
    assert (followed.id, pinned.refresh()) == (last, True)
    x, y = next(iter(pinned.value)) if batch_size else pinned.value
    assert (y if column == "y" else x[:, 0]).tolist() == [1, 2, 1]


@pytest.mark.parametrize("step", [{"scale": True}, {"missing": "median"}])
def test_no_appended_version_learns_other_means(store, step):
    store.append("rows", pd.DataFrame({"x": [1.0, 2.0], "y": 0.5}))
    followed = store.follow("rows", framework="numpy", label="y", **step)
    store.append("rows", pd.DataFrame({"x": [9.0], "y": 0.5}))
    with pytest.raises(cd.ConversionError, match=r"'x' has .* here, and .* there.*like="):
        followed.refresh()


def test_mistakes_name_their_cause(store):
    oid = store.put(1, name="step")
    for work, error, message in [
        (lambda: store.follow("stpe", timeout=0.01), cd.ObjectNotFound, "after 0.01 s. Did you mean 'step'"),
        (lambda: store.follow(oid), cd.ArgumentValueError, "Only a name gets new versions"),
        (lambda: store.follow(store.handle("step")), cd.ArgumentTypeError, "Only a name gets new versions"),
        (lambda: store.follow("step", lable="y"), cd.ArgumentTypeError, "lable"),
        (lambda: store.follow("step").refresh(timeout=-1), cd.ArgumentValueError, "timeout= takes seconds"),
        (lambda: pickle.dumps(store.follow("step")), cd.ArgumentTypeError, "follow.. in each process"),
    ]:
        with pytest.raises(error, match=message):
            work()
