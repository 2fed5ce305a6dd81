"""Whole or absent, whoever races, forks, is interrupted or is killed."""

import concurrent.futures
import random

import numpy as np
import pytest

import crossdock as cd
from crossdock._store import system
from support.processes import files_in, run, started


def assert_empties(store, *spills):
    for entry in store.ls():
        store.delete(entry.name or entry.id)
    store.gc()
    assert [file for path in (store.path, *spills) for file in files_in(path)] == []
    cd.connect(store.path, limit=4096).put(1)  # so the ledger is back at zero


# A short storm seldom hits the few microseconds between two steps. This dies at each in turn.
DIE_AT_EACH_STEP = """
    import signal, warnings
    from support.processes import files_in
    warnings.simplefilter("ignore", DeprecationWarning)
    base, spill, how = os.environ["CROSSDOCK_STORE"], sys.argv[1], sys.argv[2]

    def attempt(store, change, last):
        steps = iter(range(1, 1000))
        def dying(call):
            def step(*args, **options):
                if next(steps) == last:
                    os.kill(os.getpid(), signal.SIGKILL if how == "kill" else signal.SIGINT)
                return call(*args, **options)
            return step
        for name in ("link", "symlink", "rename", "unlink", "mkdir", "rmdir", "pwrite", "pwritev", "fsync"):
            setattr(os, name, dying(getattr(os, name)))
        try:
            change(store)
        except KeyboardInterrupt:
            os._exit(1)
        os._exit(0)

    def parent_of(store):
        return cd.Node("crossdock::List", members={"0": store.node("child").handle})

    def create(store):
        with store.create(3, "i8", "x") as draft:
            draft.array[:] = 7

    CHANGES = {
        "replace": (lambda store: store.put("new", name="x"), "new"),
        "spill": (lambda store: cd.connect(store.path, limit=0, spill=spill).put("new", name="x"), "new"),
        "link": (lambda store: store.put(parent_of(store), name="x"), ["other"]),
        "create": (create, [7, 7, 7]),
        "derive": (lambda store: store.node("x").handle.derived("key", lambda: cd.Node("test::D")), ["old"]),
        "delete": (lambda store: store.delete("x"), None),
    }
    for name, (change, new) in CHANGES.items():
        for last in range(1, 100):
            store = cd.connect(f"{base}-{name}-{last}", spill=spill)
            store.put("old", name="child")
            store.put(parent_of(store), name="x")
            store.put("other", name="child")
            if (pid := os.fork()) == 0:
                attempt(store, change, last)
            finished = os.waitpid(pid, 0)[1] == 0
            seen = [np.array(store.get("x")).tolist() if store.exists("x") else None]
            assert seen[0] in ([new] if finished else [new, ["old"]]), (name, last, seen)
            listed = sorted(entry.name for entry in store.ls())
            assert listed == (["child"] if seen == [None] else ["child", "x"]), (name, last)
            store.put("repairs", name="y")
            assert seen == [np.array(store.get("x")).tolist() if store.exists("x") else None], (name, last)
            for entry in store.ls():
                store.delete(entry.id)
            store.gc()
            assert files_in(store.path) == files_in(spill) == [], (name, last, files_in(store.path))
            if finished:
                break
        print(name, last > 4 and finished)
"""


@pytest.mark.parametrize("how", ["kill", "interrupt"])
def test_death_at_every_step_of_every_change(any_store, tmp_path, how):
    assert run(DIE_AT_EACH_STEP, tmp_path / "spill", how).split()[1::2] == ["True"] * 6


def test_ctrl_c_during_a_large_put_leaves_nothing(any_store):
    code = """
        import signal, threading
        from crossdock._kernel.buffers import Joined
        parts = Joined.parts
        def interrupting(self, start, stop):
            if start == 20 << 20:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return parts(self, start, stop)
        Joined.parts = interrupting
        descriptors = os.listdir("/proc/self/fd")
        try:
            cd.put(np.ones(20 << 20), name="x")
        except KeyboardInterrupt as error:
            kept = error  # as a notebook keeps it
        with open("/proc/self/smaps") as maps:
            lines = maps.read().splitlines()
        resident = [lines[at + 4].split()[1] for at, line in enumerate(lines) if "/staging/" in line]
        print(type(kept).__name__, os.listdir("/proc/self/fd") == descriptors, set(resident) <= {"0"})
    """
    assert run(code) == "KeyboardInterrupt True True"
    assert files_in(any_store.path) == []


def test_threads_share_a_store(any_store):
    def work(thread):
        chance = random.Random(thread)
        for step in range(40):
            size = chance.choice([10, 50_000])
            own = any_store.put(np.full(size, step))
            any_store.put(np.full(size, thread), name="shared")
            assert len(set(any_store.get("shared").tolist())) == 1
            assert (any_store.get(own) == step).all()
            any_store.delete(own)

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert [entry.name for entry in any_store.ls()] == ["shared"]
    assert_empties(any_store)


def test_a_fork_during_a_put_or_get_harms_neither_side(any_store):
    code = """
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        from crossdock._store import system
        store, stop = cd.connect(), threading.Event()
        store.get(store.put(np.ones(10), name="x"))
        def busy(size):
            while not stop.is_set():
                store.put(np.ones(size), name="x")
                assert store.get("x").min() == 1
        threads = [threading.Thread(target=busy, args=(size,), daemon=True) for size in (10, 2 << 20)]
        [thread.start() for thread in threads]
        for _ in range(30):
            if (pid := os.fork()) == 0:
                links = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
                # Not the folder itself, which a sweep may be listing. That has neither a lock nor space.
                inherited = [link for link in links if "ledger" in link or "staging/" in link]
                store.put(np.ones(100_000), name="child")
                found = inherited, store.get("x").min(), store.get("child").min()
                os._exit(0 if found == ([], 1, 1) else os.write(2, repr(found).encode()) > 0)
            assert (status := os.waitpid(pid, 0)[1]) == 0, status
        stop.set()
        [thread.join() for thread in threads]
        print(len(store.ls()))
    """
    assert run(code) == "2"
    assert_empties(any_store)


def test_a_suspended_writer_stalls_no_reader_and_is_named_to_writers(store, monkeypatch):
    store.put("old", name="x")
    code = """
        import signal
        os.rename = lambda *paths: print(flush=True) or os.kill(os.getpid(), signal.SIGSTOP)
        cd.put("new", name="x")
    """
    monkeypatch.setattr(system, "PATIENCE", 0.05)
    with started(code) as writer:
        assert writer.stdout.readline() == "\n"
        assert cd.connect().get("x") == "old"
        assert ([entry.name for entry in store.ls()], store.exists("y")) == (["x"], False)
        with pytest.raises(RuntimeWarning, match=r"still waiting for the lock.*suspended"):
            store.put(1)
    assert store.get(store.put(1)) == 1


def test_a_name_is_always_listed_while_it_is_replaced(store):
    store.put(1, name="x")
    versions = set()
    with started("while True: cd.put(1, name='x')") as writer:
        while len(versions) < 300:
            assert writer.poll() is None
            (entry,) = store.ls()
            versions.add(entry.id)


def test_a_fork_while_another_thread_connects():
    code = """
        import signal, threading, warnings
        from crossdock._store import system
        warnings.simplefilter("ignore", DeprecationWarning)
        inside, go_on, real = threading.Event(), threading.Event(), system.file_system
        system.file_system = lambda path: (inside.set(), go_on.wait(), real(path))[-1]
        threading.Thread(target=cd.connect).start()
        inside.wait()
        if os.fork() == 0:
            signal.alarm(20)
            system.file_system = real
            os._exit(cd.get(cd.put(0)))
        go_on.set()
        print(os.wait()[1])
    """
    assert run(code) == "0"


def test_ctrl_c_while_a_value_is_released_is_not_lost(store):
    store.put(np.ones(100_000), name="x")
    code = """
        import signal, time
        held, lstat = cd.get("x"), os.lstat
        cd.delete("x")
        def interrupted(path):
            os.lstat = lstat
            signal.raise_signal(signal.SIGINT)
        try:
            os.lstat = interrupted
            del held
            for _ in range(2000):
                time.sleep(0.01)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert (run(code), files_in(store.path)) == ("interrupted", [])
