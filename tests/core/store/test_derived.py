import contextlib

import numpy as np
import pytest

import crossdock as cd
from support.processes import bytes_in, files_in, started

MIB = 1 << 20


def blob(size=10, byte=b"x"):
    return cd.Node("test::Blob", buffers={"data": byte * size})


def never():
    raise AssertionError("built again")


BUILDER = """
    import time, warnings
    warnings.simplefilter("ignore", DeprecationWarning)
    def build():
        if sys.argv[2:] and os.fork() == 0:  # a worker that outlives a kill, until the test's pipe closes
            os.read(0, 1), os._exit(0)
        print("building", flush=True)
        time.sleep(float(sys.argv[1]))
        return cd.Node("test::Pid", {"pid": os.getpid()})
    handle = cd.connect().node("source").handle
    print("ready", flush=True)
    input()
    print(handle.derived("key", build).meta["pid"])
"""


def test_it_is_built_once_for_all_processes(any_store):
    any_store.put(1, name="source")
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(started(BUILDER, 0.3)) for _ in range(4)]
        assert [process.stdout.readline() for process in processes] == ["ready\n"] * 4
        for process in processes:
            process.stdin.write("\n")
        lines = [line for process in processes for line in process.stdout]
    (builder,) = set(lines) - {"building\n"}
    assert sorted(lines) == [builder] * 4 + ["building\n"]


def test_a_killed_builder_blocks_nobody_even_if_its_child_lives(any_store):
    any_store.put(1, name="source")
    with started(BUILDER, 600, "fork") as builder:
        builder.stdin.write("\n")
        assert [builder.stdout.readline() for _ in range(2)] == ["ready\n", "building\n"]
        builder.kill()
        assert any_store.node("source").handle.derived("key", blob).typename == "test::Blob"
    assert [file for file in files_in(any_store.path) if file.startswith("staging")] == []


def test_each_key_and_each_member_has_its_own(store):
    first, second = store.node(store.put([1, 2])).members.values()
    cases = [(first, "a", b"1"), (first, "b", b"2"), (second, "a", b"3")]
    for node, key, byte in cases:
        node.handle.derived(key, lambda byte=byte: blob(1, byte))
    assert [bytes(node.handle.derived(key, never).buffers["data"]) for node, key, _ in cases] == [
        b"1",
        b"2",
        b"3",
    ]
    assert len(store.ls()) == 1


def test_a_failed_build_leaves_nothing(store):
    handle = store.node(store.put(1)).handle
    before = files_in(store.path)
    with pytest.raises(AssertionError, match="built again"):
        handle.derived("key", never)
    with pytest.raises(cd.ConversionError, match="returned a int"):
        handle.derived("key", int)
    assert files_in(store.path) == before


def test_it_gives_way_to_a_put_unless_it_is_in_use(memory_path):
    store = cd.connect(memory_path, limit="3MiB")
    handle = store.node(store.put(1)).handle
    in_use = handle.derived("key", lambda: blob(2 * MIB))
    with pytest.raises(cd.StoreFull):
        store.put(np.zeros(2 * MIB, "u1"))
    assert handle.derived("key", never).handle == in_use.handle
    del in_use
    store.put(np.zeros(2 * MIB, "u1"))
    private = handle.derived("key", lambda: blob(2 * MIB))
    assert (private.handle, len(private.buffers["data"])) == (None, 2 * MIB)
    assert bytes_in(store.path) < 3 * MIB


def test_one_that_refers_to_its_source_does_not_keep_it(store):
    handle = store.node(store.put("text", name="source")).handle
    node = handle.derived("key", lambda handle=handle: cd.Node("crossdock::List", members={"0": handle}))
    assert cd.default_resolver_context(node) == ["text"]
    del handle, node
    store.delete("source")
    assert files_in(store.path) == []


def test_a_damaged_one_is_built_again(store):
    handle = store.node(store.put(1)).handle
    with open(f"{store.path}/retired/{handle.derived('key', blob).handle.id}", "r+b") as file:
        file.truncate(70)
    handle.derived("key", lambda: blob(1, b"y"))
    assert (bytes(handle.derived("key", never).buffers["data"]), store.verify()) == (b"y", [])
