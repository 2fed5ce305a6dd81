"""With `pool=`, a put writes over a file that was deleted, once nobody can see that file any more."""

import os
import pickle

import numpy as np
import pytest

import crossdock as cd
from crossdock._store import mapping, system, writing
from support.processes import bytes_in, files_in, holding, run

MIB = 1 << 20


def array(mark, mib=4):
    return np.full(int(mib * MIB) // 8, mark)


@pytest.fixture
def pooled():
    return cd.connect(pool="20MiB")


def inode(store, oid):
    return os.stat(f"{store.path}/objects/{oid}").st_ino


def test_replacing_a_name_takes_turns_with_two_files(pooled):
    inodes = {inode(pooled, pooled.put(array(mark), name="x")) for mark in range(6)}
    assert (len(inodes), run("print(set(cd.get('x').tolist()))"), pooled.verify()) == (2, "{5}", [])
    assert [entry.name for entry in pooled.ls()] == ["x"]
    assert "4.0 MiB of it in the pool" in pooled._table().text()


@pytest.mark.parametrize(("mib", "reused"), [(2.1, True), (3, True), (7.9, True), (1, False), (9, False)])
def test_a_file_serves_an_object_of_about_its_size_and_shows_nothing_of_the_last(pooled, mib, reused):
    old = inode(pooled, pooled.put(array(-1), name="x"))
    pooled.delete("x")
    value = {"odd": np.ones(3, "u1"), "bulk": array(0, mib)}
    oid = pooled.put(value)
    with open(f"{pooled.path}/objects/{oid}", "rb") as file:
        assert b"\xff" * 8 not in file.read()
    assert (inode(pooled, oid) == old, pooled.get(oid)["bulk"].shape) == (reused, value["bulk"].shape)


@pytest.mark.parametrize("refused", [(), ("populate",), ("populate", "collapse")])
def test_long_copies_into_a_file_of_the_pool(pooled, monkeypatch, refused):
    for call in refused:  # as on an old kernel
        monkeypatch.setattr(mapping.Mapping, call, lambda *_: False)
    monkeypatch.setattr(writing, "_LONG_COPY", 8 * MIB)
    pooled.delete(pooled.put(array(-1, 15)))
    value = [np.arange(11 * MIB // 8), np.arange(999_999)]
    oid = pooled.put(value)
    assert all(map(np.array_equal, pooled.get(oid), value))
    assert pooled.get(oid)[0].ctypes.data % mapping.PAGE == 0


def test_a_draft_starts_as_zeros(pooled):
    pooled.delete(pooled.put(array(-1)))
    with pooled.create(4 * MIB, "u1") as draft:
        assert not draft.array.any()


def test_a_file_that_is_held_waits_for_a_reader_that_knows_no_pool(pooled):
    old = inode(pooled, pooled.put(array(1), name="x"))
    with holding("x") as holder:
        pooled.delete("x")
        assert inode(pooled, pooled.put(array(2))) != old
        holder.communicate("\n")
    assert inode(pooled, pooled.put(array(3))) == old


@pytest.mark.parametrize("holder", ["value", "handle", "parent", "descriptor", "backup"])
def test_whatever_still_sees_a_file_sees_it_unchanged(pooled, memory_path, holder):
    oid = pooled.put(array(1), name="x")
    path = f"{pooled.path}/objects/{oid}"
    if holder == "descriptor":  # as a reader has, between its open and its lock
        file = open(path, "rb")  # noqa: SIM115
    elif holder == "backup":
        os.link(path, f"{memory_path}/backup")
        file = open(f"{memory_path}/backup", "rb")  # noqa: SIM115
    else:
        held = pooled.get(oid) if holder == "value" else pooled.handle(oid)
    pooled.delete("x")
    if holder == "parent":
        held = pooled.put(cd.Node("crossdock::List", members={"0": held}))
    for mark in (2, 3, 4):
        pooled.put(array(mark), name="x")
    if holder in ("descriptor", "backup"):
        with file:
            assert file.read().endswith(array(1).tobytes())
    else:
        assert np.array_equal(np.ravel(held if holder == "value" else pooled.get(held)), array(1))


def test_a_reader_whose_open_ends_after_the_reuse_gets_the_new_version(pooled, monkeypatch):
    old, real = inode(pooled, pooled.put(array(1), name="x")), system.open_descriptor

    def overtaken(path, *args, **options):
        monkeypatch.setattr(system, "open_descriptor", real)
        pooled.put(array(2), name="x")
        reuser = pooled.put(array(3), name="y")
        assert inode(pooled, reuser) == old
        return real(f"{pooled.path}/objects/{reuser}", *args, **options)

    monkeypatch.setattr(system, "open_descriptor", overtaken)
    assert pooled.get("x")[0] == 2


def test_the_pool_is_bounded_and_keeps_the_newest(pooled):
    ids = [pooled.put(array(0, mib)) for mib in (8, 8, 8, 30)]
    newest = {inode(pooled, oid) for oid in ids[1:3]}
    for oid in ids:
        pooled.delete(oid)
    assert 16 * MIB < bytes_in(pooled.path) < 17 * MIB
    assert {inode(pooled, pooled.put(array(0, 8))) for _ in range(2)} == newest


def test_gc_empties_it_from_any_connection(pooled):
    pooled.delete(pooled.put(array(1)))
    assert (cd.connect().gc() > 4 * MIB, files_in(pooled.path)) == (True, [])


def test_it_counts_against_the_limit_and_gives_way(pooled):
    limited = cd.connect(limit="9MiB", pool="9MiB")
    inodes = {inode(limited, limited.put(array(mark), name="x")) for mark in range(4)}
    assert len(inodes) == 2
    cd.connect(limit="9MiB").put(array(7, 1.5), name="y")
    assert bytes_in(limited.path) < 6 * MIB
    limited.delete("x")
    with pytest.raises(cd.StoreFull):
        limited.put(array(8, 7.9))
    assert (limited.get("y")[0], bytes_in(limited.path) < 2 * MIB) == (7, True)


def test_it_keeps_no_derived_object(pooled):
    pooled.handle(pooled.put(array(1), name="x")).derived("key", lambda: cd.Node("test::D"))
    pooled.delete("x")
    assert files_in(pooled.path) == []


def test_a_bounded_stream_writes_over_the_chunks_that_were_read(pooled):
    with pooled.stream("s", limit="9MiB") as writer:
        writer.write(array(0))
        chunks, inodes = iter(pooled.get("s")), set()
        for mark in range(1, 9):
            assert set(next(chunks).tolist()) == {mark - 1}
            writer.write(array(mark))
            inodes |= {entry.inode() for entry in os.scandir(f"{pooled.path}/retired")}
    assert len(inodes) <= 4


def test_a_store_on_a_disk_keeps_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "file_system", lambda path: "ext4")  # the temporary directory may be a tmpfs
    store = cd.connect(tmp_path, pool="1GiB")
    store.delete(store.put(array(1)))
    assert files_in(store.path) == []


def test_the_setting_travels_with_a_store_and_is_checked(pooled):
    copy = pickle.loads(pickle.dumps(pooled))
    copy.delete(copy.put(array(1)))
    assert bytes_in(copy.path) > 4 * MIB
    with pytest.raises(cd.ArgumentValueError, match=r"pool= takes a number of bytes.*True"):
        cd.connect(pool=True)
    with pytest.raises(cd.ArgumentValueError, match=r"pool='1MiB' could keep nothing"):
        cd.connect(pool="1MiB")
    pooled.gc()
    (without := cd.connect(pool=False)).delete(without.put(array(1)))
    assert files_in(pooled.path) == []


def test_what_a_reader_still_holds_is_listed_as_held(pooled):
    held = pooled.get(pooled.put(array(1, 3), name="x"))
    pooled.put(array(2, 8), name="x")
    pooled.delete("x")
    assert "(3.0 MiB of it deleted but still held, 8.0 MiB of it in the pool)" in pooled._table().text()
    del held
    assert "(11.0 MiB of it in the pool)" in pooled._table().text()


@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_death_at_every_step_of_a_reuse(how):
    code = """
        import fcntl, signal, warnings
        from support.processes import files_in
        warnings.simplefilter("ignore", DeprecationWarning)
        store = cd.connect(pool="5MiB")
        for last in range(1, 200):
            for mark in (1, 2):
                store.put(np.full(300_000, mark), name="x")
            if (pid := os.fork()) == 0:
                steps = iter(range(1, 1000))
                def dying(call):
                    def step(*args, **options):
                        if next(steps) == last:
                            os.kill(os.getpid(), getattr(signal, sys.argv[1]))
                        return call(*args, **options)
                    return step
                for name in "link symlink rename unlink mkdir pwrite pwritev ftruncate".split():
                    setattr(os, name, dying(getattr(os, name)))
                try:
                    store.put(np.full(300_000, 3), name="x")
                except KeyboardInterrupt:
                    os._exit(1)
                os._exit(0)
            finished = os.waitpid(pid, 0)[1] == 0
            seen = np.unique(store.get("x")).tolist()
            assert seen == [3] or (seen == [2] and not finished), (last, seen)
            store.put(np.full(300_000, 4), name="y")
            assert np.unique(store.get("x")).tolist() == seen and store.verify() == [], last
            store.delete("x"), store.delete("y"), store.gc()
            assert files_in(store.path) == [], (last, files_in(store.path))
            if finished:
                break
        print(last > 12 and finished)
    """
    assert run(code, how) == "True"
