"""Held data never changes, and its space returns when the last holder lets go."""

import os
import pickle
import time

import numpy as np
import pytest

import crossdock as cd
from crossdock._store import system
from support.processes import bytes_in, files_in, holding, is_mapped, locks_on, run

LARGE = np.arange(500_000)


@pytest.mark.parametrize("array", [LARGE, LARGE[:100]], ids=["mapped", "copied"])
def test_a_slice_keeps_its_values_whatever_happens_to_the_store(any_store, array):
    part = any_store.get(any_store.put(array, name="x"))[50:60]
    run("cd.delete('x'); cd.connect().gc(); [cd.put(np.zeros(500_000, int), name='x') for _ in range(3)]")
    assert part.tolist() == list(range(50, 60))
    del part
    assert bytes_in(any_store.path) == any_store.ls()[0].nbytes


@pytest.mark.parametrize("array", [LARGE, LARGE[:100]], ids=["mapped", "copied"])
def test_writes_are_private(any_store, array):
    oid = any_store.put(array)
    first, second = any_store.get(oid), any_store.get(oid)
    first *= 2
    assert (first[7], second[7], any_store.get(oid)[7]) == (14, 7, 7)
    assert is_mapped(second.ctypes.data) == (array is LARGE)


def test_a_holder_that_exits_frees_the_space(any_store):
    any_store.put(LARGE, name="x")
    with holding("x") as holder:
        any_store.delete("x")
        assert (any_store.gc(), bytes_in(any_store.path) > LARGE.nbytes) == (0, True)
        holder.communicate("\n")
    assert files_in(any_store.path) == []


@pytest.mark.parametrize("by", ["gc", "put"])
def test_what_a_killed_holder_held_is_freed_later(any_store, by):
    any_store.put(LARGE, name="x")
    with holding("x"):
        any_store.delete("x")
    assert bytes_in(any_store.path) > LARGE.nbytes
    if by == "gc":
        assert any_store.gc() > LARGE.nbytes
    for _ in range(600):  # puts sweep about once a second
        if bytes_in(any_store.path) < 1000:
            break
        any_store.put(1, name="small")
        time.sleep(0.1)
    assert bytes_in(any_store.path) < 1000


@pytest.mark.parametrize("array", [LARGE, LARGE[:100]], ids=["mapped", "copied"])
def test_a_handle_holds_its_object_and_opens_in_another_process(any_store, array):
    oid = any_store.put({"deep": (0, array)}, name="x")
    handle = any_store.node("x").members["deep"].members["1"].handle
    any_store.put(0, name="x")
    any_store.gc()
    pickled = pickle.dumps(handle)
    assert (handle.id, len(pickled) < 500) == (oid, True)
    code = "import pickle; print(cd.default_resolver_context(pickle.loads(bytes.fromhex(sys.argv[1])))[99])"
    assert run(code, pickled.hex()) == "99"
    copy = pickle.loads(pickled)
    del handle
    assert copy.open().meta["shape"] == [len(array)]
    del copy
    assert len(files_in(any_store.path)) == 2
    with pytest.raises(cd.ObjectNotFound, match=f"{oid}.*deleted while nothing held it"):
        pickle.loads(pickled).open()


def test_a_handle_opens_the_stored_values_read_only_if_asked(store):
    node = store.node(store.put(LARGE[:10]))
    node.buffers["data"][0] = 9
    data = node.handle.open(readonly=True).buffers["data"]
    assert (data.readonly, data[0], node.handle.open().buffers["data"].readonly) == (True, 0, False)


def test_a_parent_holds_its_children_without_copying_them(any_store):
    child = any_store.node(any_store.put(LARGE, name="child")).handle
    middle = any_store.node(
        any_store.put(cd.Node("crossdock::List", members={"0": child}), name="middle")
    ).handle
    any_store.put(cd.Node("crossdock::Tuple", members={"0": middle, "1": child}), name="parent")
    del child, middle
    any_store.delete("child")
    any_store.delete("middle")
    any_store.gc()
    assert LARGE.nbytes < bytes_in(any_store.path) < LARGE.nbytes + 2000
    assert run("[first], second = cd.get('parent'); print(first[-1], second[-1])") == "499999 499999"
    held = any_store.get("parent")[1]
    any_store.delete("parent")
    assert len(files_in(any_store.path)) == 1
    del held
    assert (files_in(any_store.path), os.listdir(f"{any_store.path}/kids")) == ([], [])


def test_a_handle_into_another_store_is_copied(store, tmp_path):
    other = cd.connect(tmp_path)
    oid = store.put(cd.Node("crossdock::List", members={"0": other.node(other.put("far", name="x")).handle}))
    other.delete("x")
    assert (store.get(oid), files_in(other.path)) == (["far"], [])


def test_a_buffer_that_occurs_twice_is_written_once(store):
    oid = store.put([LARGE, LARGE.reshape(2, -1).T, LARGE + 1])
    assert 2 * LARGE.nbytes < store.ls()[0].nbytes < 2 * LARGE.nbytes + 1000
    assert [array.ravel()[-1] for array in store.get(oid)] == [499_999, 499_999, 500_000]


@pytest.mark.parametrize("mode", ["memory", "disk"])
def test_few_descriptors_are_enough(mode, memory_path, tmp_path):
    if mode == "disk" and system.file_system(tmp_path) == "overlay":
        pytest.skip("the temporary directory is in a container")
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        many = cd.get(cd.put({str(at): np.full(100, at) for at in range(5000)}))
        ids = [cd.put(np.full(9000 if at % 2 else 10, at)) for at in range(500)]
        held = [(cd.get(oid), cd.connect().node(oid).handle) for oid in ids]
        print(sum(array[0] for array in many.values()), sum(array[-1] for array, _ in held))
    """
    folder = memory_path if mode == "memory" else tmp_path
    assert run(code, env={"CROSSDOCK_STORE": f"{folder}/store"}) == "12497500 124750"


@pytest.mark.parametrize("array", [LARGE, LARGE[:100]], ids=["mapped", "copied"])
def test_the_gets_of_one_object_share_a_lock_and_the_last_one_still_holds_it(any_store, array):
    oid = any_store.put(array)
    descriptors = len(os.listdir("/proc/self/fd"))
    nodes = [any_store.node(oid) for _ in range(50)]
    assert 1 <= locks_on(f"{any_store.path}/objects/{oid}") <= 2
    assert len(os.listdir("/proc/self/fd")) <= descriptors + 1
    any_store.delete(oid)
    del nodes[:25], nodes[1:]
    run("cd.connect().gc()")
    assert any_store.get(nodes[0].handle)[99] == 99
    del nodes
    assert (files_in(any_store.path), len(os.listdir("/proc/self/fd"))) == ([], descriptors)


def test_what_is_staged_lasts_until_it_is_assembled(any_store):
    parts = [any_store.stage(LARGE[start : start + 20_000]) for start in (0, 20_000, 40_000)]
    run("cd.connect().gc()")
    assert any_store.get(any_store.assemble(parts)).tolist() == list(range(60_000))


def test_small_values_keep_no_mapping(store):
    oid = store.put(np.ones(10))
    held = [store.get(oid) for _ in range(100)]
    with open("/proc/self/maps") as maps:
        assert (oid in maps.read(), len(held)) == (False, 100)


def test_a_value_released_in_the_middle_of_a_change_is_freed_after_it(store, monkeypatch):
    held = [store.get(store.put(LARGE, name="old"))]
    store.delete("old")
    symlink = os.symlink
    monkeypatch.setattr(
        os, "symlink", lambda *paths: held.clear() or symlink(*paths)
    )  # as the collector might
    store.put(1, name="new")
    assert (held, bytes_in(store.path) < 1000) == ([], True)
