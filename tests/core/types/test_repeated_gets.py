"""A layout that has been got before is got by a shortcut. Nothing but the time shows it."""

import gc
import os
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock._client import getting, shortcut_cache
from crossdock._store import manifest
from support.forgery import ObjectFile
from support.processes import calls_of, files_in, run
from support.sameness import assert_same


@pytest.fixture(autouse=True)
def no_shortcuts_yet(monkeypatch):
    monkeypatch.setattr(getting, "_shortcuts", shortcut_cache.ShortcutCache())


def repeated(store, value):
    """Its id, once there is a shortcut."""
    oid = store.put(value)
    store.get(oid), store.get(oid)
    return oid


def frame(labels="ab", rows=20_000, first=0):
    numbers = np.arange(first, first + rows)
    columns = {labels[0]: numbers, labels[1]: numbers / 2, "text": [str(n % 10) for n in numbers]}
    return pd.DataFrame(columns).assign(kind=pd.Categorical(numbers % 2))


@pytest.mark.parametrize(
    "make",
    [
        lambda n: np.arange(n, n + 9),
        lambda n: {"w": np.full((300, 200), n).T, "more": [np.full(2, n), ("step", 1)]},
        lambda n: frame(first=n),
        lambda n: frame("ab" if n else "cd", rows=3, first=n),
        lambda n: frame(rows=3).set_index(pd.Index([n, 5, 6], name="id")),
        lambda n: pd.DataFrame(
            {"text": [None, f"é{n}"], "other": pd.array([f"{n}", None], "string[pyarrow]")}
        ),
        lambda n: pd.Series([1.0, 2.0], [f"x{n}", "y"]),
        lambda n: pa.table({f"x{n}": [n, None]}),
    ],
)
def test_another_object_of_the_same_layout_has_its_own_values_and_labels(store, monkeypatch, make):
    first, second = repeated(store, make(0)), store.put(make(1))
    decoded = calls_of(monkeypatch, manifest, "decode")
    for oid, number in [(first, 0), (second, 1), (first, 0), (first, 0)]:
        assert_same(store.get(oid), make(number))
    assert decoded == []


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]"])
def test_what_is_done_to_one_result_does_not_reach_the_next(store, dtype):
    value = {"table": frame(), "record": np.zeros(2, [("x", int)]), "names": {(1, 2): [3]}}
    value["table"].columns = value["table"].columns.astype(dtype)
    oid = repeated(store, value)
    for _ in range(2):
        got = store.get(oid)
        assert_same(got, value)
        table = got["table"]
        table.iloc[0, 0] = table.index.name = table.columns.name = 7
        table.columns._data[0] = "z"
        table.insert(0, "new", 1)
        del table["new"]
        got["record"].dtype.names = ("y",)
        got["names"][1, 2].append(4)


def test_a_resolver_that_comes_later_is_asked(store):
    oid = repeated(store, {"x": np.arange(3)})
    with cd.resolver_context({"crossdock::Tensor": lambda node, _: node.meta["shape"]}):
        assert [store.get(oid) for _ in range(3)] == [{"x": [3]}] * 3
    assert store.get(oid)["x"].tolist() == [0, 1, 2]
    code = """
        oid = cd.put([np.arange(3)])
        print([cd.get(oid)[0][2].item() for _ in range(3)], end=" ")
        cd.default_resolver_context.register("crossdock::Tensor", lambda node, _: "mine")
        print([cd.get(oid)[0] for _ in range(3)])
    """
    assert run(code) == "[2, 2, 2] ['mine', 'mine', 'mine']"


def test_a_pickle_needs_its_permission_every_time(store):
    oid = store.put([os.stat_result(range(10))], allow_pickle=True)
    assert [store.get(oid, allow_pickle=True)[0].st_ino for _ in range(3)] == [1, 1, 1]
    with pytest.raises(cd.ConversionError, match="allow_pickle"):
        store.get(oid)


def test_damage_is_found_as_it_is_by_a_first_get(store):
    table = pa.table({"x": [str(n) for n in range(20_000)]})
    oid = repeated(store, table)
    with open(f"{store.path}/objects/{oid}", "r+b") as file:
        last_offset = np.int32(sum(len(str(n)) for n in range(20_000))).tobytes()
        file.seek(file.read().rindex(last_offset))
        file.write(np.int32(10**9).tobytes())
    with pytest.raises(cd.CorruptObject, match=f"{oid}.*Table is malformed"):
        store.get(oid)


def test_a_shortcut_holds_no_object(store, no_cycle_collector):
    oid = repeated(store, frame())
    held = store.get(oid)
    store.delete(oid)
    assert len(files_in(store.path)) == 1
    del held
    assert files_in(store.path) == []


def test_the_shortcuts_are_bounded(store, monkeypatch):
    monkeypatch.setattr(shortcut_cache, "_ROOM", 10_000)
    for length in range(50):
        assert len(store.get(repeated(store, np.zeros(length)))) == length
        assert 0 < len(getting._shortcuts._known) < 10


def test_a_small_object_that_is_deleted_during_its_get_is_freed_or_held(any_store):
    def resolve(keep):
        with cd.resolver_context({"crossdock::Tensor": lambda node, _: any_store.delete("x") or keep(node)}):
            any_store.put(np.arange(3), name="x")
            return any_store.get("x")

    assert (resolve(lambda node: node.meta["shape"]), files_in(any_store.path)) == ([3], [])
    handle = resolve(lambda node: node.handle)
    run("cd.connect().gc()")
    assert any_store.get(handle).tolist() == [0, 1, 2]
    del handle
    assert files_in(any_store.path) == []


@pytest.mark.parametrize(
    "value",
    [{str(n): np.zeros(1) for n in range(5000)}, pa.table({str(n): [n] for n in range(5000)})],
    ids=["arrays", "columns"],
)
def test_bulk_work_starts_few_collections(store, value):
    store.get(store.put(value))
    passes = []
    gc.callbacks.append(lambda phase, _: phase == "start" and passes.append(phase))
    try:
        store.get(store.put(value))
    finally:
        gc.callbacks.pop()
    assert (len(passes) < 20, gc.isenabled()) == (True, True)


def test_the_collector_is_left_as_it_was_found(store, no_cycle_collector):
    oid = store.put([np.zeros(1) for _ in range(500)])
    assert (len(store.get(oid)), gc.isenabled()) == (500, False)
    gc.enable()
    with cd.resolver_context({"crossdock::Tensor": lambda *_: 1 / 0}), pytest.raises(ZeroDivisionError):
        store.get(oid)
    assert gc.isenabled()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_that_is_forked_during_bulk_work_collects(store):
    oid = store.put([np.zeros(1) for _ in range(500)])
    inside, forked = threading.Event(), threading.Event()

    def get():
        with cd.resolver_context({"crossdock::Tensor": lambda *_: inside.set() or forked.wait()}):
            store.get(oid)

    (thread := threading.Thread(target=get)).start()
    inside.wait()
    paused = not gc.isenabled()
    if not (child := os.fork()):
        os._exit(gc.isenabled())
    forked.set()
    thread.join()
    assert (paused, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) == (True, 1)


def test_a_dict_of_plain_arrays_needs_no_nodes_unless_a_resolver_asks(store, monkeypatch):
    value = {f"w{n}": np.full((n, 3), n, ">f4" if n % 2 else "M8[s]", "CF"[n % 3 == 0]) for n in range(30)}
    decoded = calls_of(monkeypatch, manifest, "decode")
    assert_same(store.get(store.put(value)), value)
    assert decoded == []
    with cd.resolver_context({"crossdock::Tensor": lambda node, _: node.meta["shape"][0]}):
        assert list(store.get(store.put(value)).values()) == list(range(30))
    value["odd"] = np.zeros(2, [("x", int)]).view(np.recarray)
    assert_same(store.get(store.put(value)), value)


@pytest.mark.parametrize(
    "change",
    [
        {"buffers": {"data": [8, 8]}},
        {"buffers": {"data": [-64, 8]}},
        {"buffers": {"data": [64 * 29, 16]}},
        {"meta": {"dtype": "<f8", "shape": [-1], "order": "C"}},
        {"meta": {"dtype": "object", "shape": [1], "order": "C"}},
    ],
)
def test_such_a_dict_is_checked_like_any_other(store, change):
    file = ObjectFile(store, oid := store.put({f"w{n}": np.zeros(1) for n in range(30)}))
    file.manifest["members"]["w7"] |= change
    file.write()
    with pytest.raises(cd.CorruptObject):
        store.get(oid)
