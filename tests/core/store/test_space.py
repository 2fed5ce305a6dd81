"""Full is an error, never a signal."""

import errno
import os
import pickle
import shutil

import numpy as np
import pytest

import crossdock as cd
from crossdock._store import directory, mapping, system
from support.processes import bytes_in, files_in, holding, run

MIB = 1 << 20
SIXTEEN = np.arange(2 * MIB)


def test_over_the_limit_is_store_full_with_the_figures(any_store):
    store = cd.connect(limit="8MiB")
    store.put("kept", name="x")
    before = files_in(store.path)
    with pytest.raises(
        OSError, match=r"16,781,312 bytes are needed and 8,384,512 are free.*limit=.*spill="
    ) as raised:
        store.put(SIXTEEN, name="x")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.errno, str(copy)) == (cd.StoreFull, errno.ENOSPC, str(raised.value))
    assert (files_in(store.path), store.get("x")) == (before, "kept")


def test_small_objects_count_in_whole_pages_and_deleting_makes_room(any_store):
    store = cd.connect(limit=3 * 4096)
    ids = [store.put(at) for at in range(3)]
    with pytest.raises(cd.StoreFull, match="4,096 bytes are needed and 0 are free"):
        store.put(3)
    store.delete(ids[0])
    assert store.get(store.put(3)) == 3


def test_a_full_store_first_frees_what_the_dead_held(store):
    limited = cd.connect(limit="20MiB")
    limited.put(SIXTEEN, name="x")
    with holding("x"):
        store.delete("x")
    assert limited.get(limited.put(SIXTEEN))[-1] == SIXTEEN[-1]


def test_with_spill_it_succeeds_and_every_promise_holds(any_store, tmp_path):
    spill = tmp_path / "spill"
    store = cd.connect(limit="8MiB", spill=spill)
    store.put(SIXTEEN, name="x")
    assert (bytes_in(store.path), bytes_in(spill)) == (0, store.ls()[0].nbytes)
    assert run("print(cd.get('x')[-1])") == str(SIXTEEN[-1])  # which knows nothing of the spill directory
    store.put(cd.Node("crossdock::List", members={"0": store.node("x").handle}), name="parent")
    store.delete("x")
    assert (store.gc(), store.verify()) == (0, [])
    (held,) = store.get("parent")
    any_store.delete("parent")
    assert (held[-1], len(files_in(spill))) == (SIXTEEN[-1], 1)
    del held
    assert files_in(store.path) == files_in(spill) == []


def test_a_spilled_file_that_is_gone_is_named_and_can_be_deleted(store, tmp_path):
    cd.connect(limit=0, spill=tmp_path).put(1, name="x")
    os.unlink(tmp_path / files_in(tmp_path)[0])
    with pytest.raises(cd.CorruptObject, match=r"'x': its spilled file .* is gone"):
        store.get("x")
    assert len(store.verify()) == 1
    with pytest.warns(RuntimeWarning, match="is not listed: its spilled file"):
        assert store.ls() == []
    store.delete("x")
    assert files_in(store.path) == []


def test_a_spill_that_fails_gives_both_causes(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(cd.StoreFull, match=r"is full.*Spilling to .* failed: .* is not a directory"):
        cd.connect(limit=0, spill=tmp_path / "file").put(1)


def test_what_a_store_in_memory_spilled_before_a_restart_is_removed(store, tmp_path, monkeypatch):
    ours, theirs = cd.connect(limit=0, spill=tmp_path), cd.connect(f"{store.path}2", limit=0, spill=tmp_path)
    ours.put(1)
    theirs.put(2, name="x")
    monkeypatch.setattr(system, "boot_id", lambda: "another")
    ours.gc()
    assert (len(files_in(tmp_path)), theirs.get("x")) == (1, 2)


SMALL_TMPFS = 'mount -t tmpfs -o size=8m none "$0"'
FILL = """
    from support.processes import files_in
    from crossdock._store import space
    if sys.argv[2] == "unforeseen":  # as when another process takes the space while this one writes
        real = space.free_bytes
        space.free_bytes = lambda path: lies.pop() if lies else real(path)
    store = cd.connect(sys.argv[1])
    for attempt in (lambda: store.put(np.ones(2 << 20)), lambda: store.create(2 << 20, "f8").__enter__()):
        lies = [1 << 40] * 2
        try:
            attempt()
        except cd.StoreFull as error:
            status = os.statvfs(store.path)
            print(error, files_in(store.path), status.f_blocks - status.f_bfree)
    print(store.get(store.put(np.ones(900_000))).sum())
"""


@pytest.mark.parametrize("how", ["foreseen", "unforeseen"])
def test_a_small_tmpfs(any_store, mounting, memory_path, how):
    *errors, total = run(FILL, memory_path, how, wrapper=mounting(SMALL_TMPFS, memory_path)).splitlines()
    assert (len(errors), total) == (2, "900000.0")
    for error in errors:
        assert "16,781,312 bytes are needed and 8,384,512 are free on its file system" in error
        assert error.endswith(" [] 1")  # the one page in use is the ledger


def test_a_tmpfs_without_inodes(mounting, memory_path):
    code = """
        store = cd.connect(sys.argv[1])
        try:
            for at in range(100):
                store.put(at, name=str(at))
        except cd.StoreFull as error:
            print("inodes" in str(error), [store.get(entry.name) for entry in store.ls()] == list(range(at)))
        store.delete("0"), store.delete("1")
        print(store.get(store.put("again", name="new")))
    """
    wrapper = mounting('mount -t tmpfs -o nr_inodes=30 none "$0"', memory_path)
    assert run(code, memory_path, wrapper=wrapper).split() == ["True", "True", "again"]


def test_the_default_store_spills_to_the_cache_with_one_warning(mounting, tmp_path):
    code = """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            print([int(cd.get(cd.put(np.ones(2 << 20))).sum()) for _ in range(2)], cd.connect().path)
        print(*[warning.message for warning in caught], sep="\\n")
        try:
            cd.connect(spill=False).put(np.ones(2 << 20))
        except cd.StoreFull:
            print("full")
    """
    output = run(code, wrapper=mounting(SMALL_TMPFS, directory.SHARED_MEMORY), env={"CROSSDOCK_STORE": ""})
    values, warning, full = output.splitlines()
    assert (values, full) == ("[2097152, 2097152] /dev/shm/crossdock-0", "full")
    assert f"objects go to '{tmp_path}/cache/crossdock'" in warning
    assert len(files_in(tmp_path / "cache")) == 2


@pytest.mark.parametrize("collapses", [lambda offset: False, lambda offset: offset % (4 * MIB) == 0])
def test_where_huge_pages_are_refused_the_bytes_are_the_same(store, monkeypatch, collapses):
    collapse = mapping.Mapping.collapse
    monkeypatch.setattr(mapping.Mapping, "collapse", lambda self, at: collapses(at) and collapse(self, at))
    value = [SIXTEEN[:77], SIXTEEN[::-1], SIXTEEN[3:]]
    for got, put in zip(store.get(store.put(value)), value, strict=True):
        np.testing.assert_array_equal(got, put)


def test_a_file_has_no_holes_and_no_slack(store):
    status = os.stat(f"{store.path}/objects/{store.put(np.zeros(5 * MIB + 1, 'u1'))}")
    assert 0 <= status.st_blocks * 512 - status.st_size < 4096


@pytest.mark.parametrize(
    ("text", "size"),
    [("8GiB", 8 << 30), ("1.5 MB", 1_500_000), ("64Mi", 64 * MIB), ("100", 100), (8e9, 8 * 10**9)],
)
def test_sizes(text, size):
    assert directory.parse_size(text) == size


@pytest.mark.parametrize("limit", ["lots", "8 gigs", -1, True, "1,5GB"])
def test_a_limit_that_is_no_size(limit):
    with pytest.raises(ValueError, match="limit= takes a number of bytes or text such as '8GiB'"):
        cd.connect(limit=limit)


def test_an_object_over_4_gib(store):
    if shutil.disk_usage(store.path).free < 5 << 30:
        pytest.skip("needs 5 GiB of shared memory")
    rows = np.broadcast_to(np.arange(MIB, dtype=np.uint32), (1025, MIB))  # which takes no memory itself
    got, after = store.get(store.put((rows, np.arange(3))))
    assert (got.nbytes > 4 << 30, got[-1, -1], got[:, 77].sum(), after.tolist()) == (
        True,
        MIB - 1,
        77 * 1025,
        [0, 1, 2],
    )
