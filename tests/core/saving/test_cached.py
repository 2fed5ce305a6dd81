"""cached builds once for each key, however many ask."""

import datetime as dt
import os
import pathlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import crossdock as cd
from support.processes import files_in, run, started


def never():
    raise AssertionError("it was built again")


def test_it_builds_when_the_name_is_absent_or_has_another_key(any_store):
    assert cd.cached("x", lambda: 1, key="a") == any_store.cached("x", never, key="a") == cd.get("x") == 1
    assert cd.cached("x", lambda: 2, key="b") == 2
    assert cd.cached("x", lambda: 3, key="a") == 3
    assert cd.cached("y", lambda: 4, key="a") == 4
    cd.put(5, name="x")
    assert cd.cached("x", lambda: 6, key="a") == 6
    cd.delete("x")
    assert cd.cached("x", lambda: None, key="a") is cd.cached("x", never, key="a") is None
    assert [entry.name for entry in cd.ls()] == ["y", "x"]
    for entry in cd.ls():
        cd.delete(entry)
    assert files_in(any_store.path) == []


def test_keys_that_differ_are_told_apart(store):
    keys = [
        None,
        "",
        b"",
        0,
        False,
        0.0,
        "0",
        (),
        [],
        {},
        set(),
        (1, 2),
        (2, 1),
        [1, 2],
        {1, 2},
        2**70,
        2**70 + 1,
    ]
    keys += [{"a": 1, "b": 2}, {"a": 2, "b": 1}, {"set": [1, 2]}, {"set": [2, 1]}, "\udc80", float("nan")]
    keys += [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, tzinfo=dt.UTC), pathlib.Path("0"), np.float32(0)]
    for at, key in enumerate(keys):
        for other in keys[max(at - 4, 0) : at]:
            store.cached("x", lambda: "other", key=other)
            assert store.cached("x", lambda at=at: at, key=key) == store.cached("x", never, key=key) == at


def test_equal_sets_and_dicts_are_one_key_in_every_process(store):
    code = """
        seed = os.environ["PYTHONHASHSEED"]
        items = [("columns", set("abcdefgh")), (frozenset("ijklmn"), {"x": 1, "y": [2]})]
        print(cd.cached("x", lambda: seed, key=dict(items if seed == "1" else reversed(items))))
    """
    assert [run(code, env={"PYTHONHASHSEED": seed}) for seed in "12"] == ["1", "1"]


def test_the_key_outlasts_gc_and_a_copy_of_the_store(store, tmp_path):
    store.cached("x", lambda: 1, key=1)
    store.gc()
    shutil.copytree(store.path, tmp_path / "copy")
    assert store.cached("x", never, key=1) == cd.connect(tmp_path / "copy").cached("x", never, key=1) == 1


def test_the_builder_gets_what_a_get_gives(store):
    built = np.arange(3)
    with cd.resolver_context(
        {"crossdock::Tensor": lambda node, resolvers, *, times: times * node.meta["shape"]}
    ):
        assert store.cached("x", lambda: built, key=1, times=2) == [3, 3]
        assert store.cached("x", never, key=1, framework="default").tolist() == [0, 1, 2]
    assert not np.shares_memory(store.cached("x", lambda: built, key=2), built)
    with pytest.raises(cd.ArgumentTypeError, match=r"^'x'.*times"):
        store.cached("x", never, key=2, times=2)


def test_allow_pickle_holds_for_the_put_and_the_get(store):
    assert store.cached("x", lambda: slice(3), key=1, allow_pickle=True) == slice(3)
    with pytest.raises(cd.ConversionError, match="unpickling"):
        store.cached("x", never, key=1)
    assert cd.connect(allow_pickle=True).cached("x", lambda: slice(4), key=2) == slice(4)


def test_a_value_that_stores_itself_keeps_its_key_too(store):
    with cd.builder_context({slice: lambda *_: cd.CustomPut(lambda name: store.put("spread", name=name))}):
        assert store.cached("x", lambda: slice(3), key=1) == store.cached("x", never, key=1) == "spread"


@pytest.mark.parametrize("name", [None, "x"])
def test_an_id_stands_for_its_object_and_no_build_leaves_one_behind(store, name):
    def halves(number):
        return store.assemble([store.stage(np.full(1, number)), store.stage(np.ones(1, int))], name=name)

    for number in range(2):
        assert store.cached("x", lambda n=number: halves(n), key=number).tolist() == [number, 1]
        assert store.cached("x", never, key=number).tolist() == [number, 1]
    assert store.cached("x", lambda: store.put("plain", name=name), key=2) == "plain"
    assert [entry.name for entry in store.ls()] == ["x"]
    store.delete("x")
    assert files_in(store.path) == []


def test_an_object_that_the_build_found_or_named_stays(store):
    earlier = store.put("earlier")
    assert store.cached("x", lambda: earlier, key=1) == store.get(earlier) == "earlier"
    assert store.cached("x", lambda: store.put("named", name="y"), key=2) == store.get("y") == "named"


def test_a_stream_must_be_given_the_name_by_the_build(store):
    def streamed(name):
        with store.stream(name) as writer:
            writer.write(b"chunk")
        return writer.id

    with pytest.raises(cd.ArgumentValueError, match="name='x'"):
        store.cached("x", lambda: streamed(None), key=1)
    assert list(map(bytes, store.cached("x", lambda: streamed("x"), key=1))) == [b"chunk"]


def test_a_failed_build_leaves_the_older_object(store):
    store.cached("x", lambda: "old", key=1)
    with pytest.raises(ZeroDivisionError):
        store.cached("x", lambda: 1 / 0, key=2)
    assert (store.cached("x", never, key=1), store.cached("x", lambda: "new", key=2)) == ("old", "new")


def test_a_damaged_object_is_built_again(store):
    store.cached("x", lambda: "old", key=1)
    os.truncate(f"{store.path}/objects/{store.ls()[0].id}", 80)
    assert (store.cached("x", lambda: "new", key=1), store.verify()) == ("new", [])


def test_a_build_may_ask_for_another_name_but_not_for_its_own(store):
    assert store.cached("outer", lambda: store.cached("inner", lambda: 1, key=1) + 1, key=1) == 2
    with pytest.raises(cd.ArgumentValueError, match="would wait for ever"):
        store.cached("x", lambda: store.cached("y", lambda: cd.cached("x", never, key=1), key=1), key=1)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"name": None}, cd.ArgumentTypeError, "is text"),
        ({"name": "o" + "0" * 32}, cd.ArgumentValueError, "looks like an id"),
        ({"build": [1]}, cd.ArgumentTypeError, "takes a function"),
        ({"key": {"rows": np.ones(3)}}, cd.ArgumentTypeError, "key= takes plain values.*numpy.ndarray"),
        ({"framework": "nosuch"}, cd.PluginError, "nosuch"),
        ({"allow_pickle": "no"}, cd.ArgumentTypeError, "True or False"),
        ({"timeout": 5}, cd.ArgumentTypeError, "no timeout="),
    ],
)
def test_wrong_arguments_are_refused_before_the_build(store, arguments, kind, message):
    with pytest.raises(kind, match=message):
        store.cached(**{"name": "x", "build": never, "key": 1} | arguments)


RACE = """
    import multiprocessing, signal, time
    log, *fates = sys.argv[1:]
    forking = multiprocessing.get_context("fork")
    start, results = forking.Barrier(8), forking.SimpleQueue()

    def waiters():
        with open("/proc/locks") as locks:
            return sum("->" in line and int(line.split()[5]) in racers for line in locks)

    def build():
        with open(log, "a") as file:
            turn = file.tell()
            file.write("b")
        while waiters() < 7 - turn:
            time.sleep(0.03)
        cd.connect().gc()  # which removes the locks that nobody holds
        if fates[turn] == "raises":
            raise LookupError
        if fates[turn] == "orphans" and not os.fork():  # as a pool's worker outlives its parent
            while not cd.exists("x"):
                time.sleep(0.03)
            os._exit(0)
        if fates[turn] != "builds":
            os.kill(os.getpid(), signal.SIGKILL)
        return np.full(100_000, turn)

    def race(at):
        racers[at] = os.getpid()
        start.wait()
        try:
            results.put(str(cd.cached("x", build, key=1)[-1]))
        except LookupError:
            results.put("raised")

    cd.cached("imports", lambda: np.ones(1), key=1)
    racers = forking.RawArray("i", 8)
    processes = [forking.Process(target=race, args=(at,)) for at in range(8)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    print(*sorted(results.get() for process in processes if process.exitcode == 0))
"""


@pytest.mark.parametrize(
    ("fates", "results"),
    [
        (["builds"], "0 0 0 0 0 0 0 0"),
        (["dies", "orphans", "raises", "builds"], "3 3 3 3 3 raised"),
    ],
)
def test_of_eight_racing_processes_one_builds_and_the_next_takes_over(any_store, tmp_path, fates, results):
    assert run(RACE, tmp_path / "log", *fates, env={"OPENBLAS_NUM_THREADS": "1"}) == results
    assert (tmp_path / "log").read_text() == "b" * len(fates)
    assert os.listdir(f"{any_store.path}/staging") == []


def test_racing_threads_each_get_the_value_of_their_own_key(store):
    start = threading.Barrier(4)

    def ask(key):
        start.wait()
        return {store.cached("x", lambda: key, key=key) for _ in range(50)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(4))) == [{0}, {1}, {2}, {3}]


def test_a_build_delays_only_those_who_need_it(store):
    store.cached("x", lambda: "old", key=1)
    with started("cd.cached('x', lambda: print('building', flush=True) or input(), key=2)") as builder:
        assert builder.stdout.readline() == "building\n"
        assert (store.cached("x", never, key=1), store.cached("y", lambda: 1, key=2)) == ("old", 1)
        builder.stdin.write("new\n")
        assert store.cached("x", never, key=2) == "new"
