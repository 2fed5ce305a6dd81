"""The store's directory is removed under a running job, as systemd does to /dev/shm at logout."""

import os
import shutil
import stat

import numpy as np
import pytest

import crossdock as cd
from support.processes import files_in, run

GONE = r"this stream is gone: the store .* was removed"


def drafted(store):
    with store.create(3, "f8", "x") as draft:
        draft.array[:] = 1


def streamed(store):
    with store.stream("chunks") as writer:
        writer.write(np.ones(3))
    store.put(*store.get("chunks"), name="x")


WRITES = {
    "put": lambda store: store.put(np.ones(3), name="x"),
    "large": lambda store: store.put(store.get(store.put(np.ones(300_000)))[:3], name="x"),
    "stage": lambda store: store.assemble([store.stage(np.ones(3))], name="x"),
    "create": drafted,
    "stream": streamed,
}


@pytest.mark.parametrize("write", WRITES)
def test_an_open_store_makes_its_directory_again(any_store, write):
    held = any_store.get(any_store.put(np.zeros(100_000), name="x"))
    shutil.rmtree(any_store.path)
    WRITES[write](any_store)
    assert (cd.connect().get("x").tolist(), held.sum(), any_store.verify()) == ([1, 1, 1], 0, [])
    assert stat.S_IMODE(os.stat(any_store.path).st_mode) == 0o700


@pytest.mark.parametrize("folder", ["objects", "retired", "names", "kids", "staging"])
def test_one_missing_folder_is_made_again(store, folder):
    shutil.rmtree(f"{store.path}/{folder}")
    WRITES["stage"](store)
    assert store.get("x").tolist() == [1, 1, 1]


def test_a_wiped_store_is_empty_and_reading_does_not_make_it(store):
    store.put(1, name="x")
    shutil.rmtree(store.path)
    with pytest.raises(cd.ObjectNotFound):
        store.get("x")
    assert (store.ls(), store.ls("x"), store.verify(), os.path.exists(store.path)) == ([], [], [], False)
    with pytest.raises(cd.ObjectNotFound):
        store.delete("x")
    shutil.rmtree(store.path)
    assert store.gc() == 0


def test_a_draft_that_was_being_filled_is_stored(any_store):
    with any_store.create(100_000, "i4", "x") as draft:
        draft.array[:] = 2
        shutil.rmtree(any_store.path)
    draft.array[:] = 3
    assert any_store.get(draft.id).sum() == 200_000


def test_an_id_that_is_published_again_is_held_anew(any_store):
    node, oid = cd.default_builder_context("kept"), "o" + "1" * 32
    earlier = any_store.handle(any_store.publish(node, id=oid))
    shutil.rmtree(any_store.path)
    later = any_store.handle(any_store.publish(node, id=oid))
    any_store.delete(oid)
    assert any_store.get(later) == "kept"
    del earlier, later
    assert files_in(any_store.path) == []


@pytest.mark.parametrize("limit", [None, 100])
@pytest.mark.parametrize("call", [lambda writer: writer.write(np.ones(3)), cd.StreamWriter.close])
def test_the_writer_of_a_stream_is_told(any_store, call, limit):
    writer = any_store.stream(limit=limit)
    writer.write(np.ones(3))
    shutil.rmtree(any_store.path)
    with pytest.raises(cd.StreamError, match=GONE):
        call(writer)


@pytest.mark.parametrize("limit", [None, "1MiB"])
def test_the_reader_of_a_stream_is_told(store, limit):
    with store.stream("x", limit=limit) as writer:
        writer.write(np.ones(3))
        writer.write(np.ones(3))
    begun, fresh = iter(store.get("x")), iter(store.get("x"))
    next(begun)
    shutil.rmtree(store.path)
    for reader in (begun, fresh):
        with pytest.raises(cd.StreamError, match=GONE):
            next(reader)


def test_the_exception_of_a_streams_block_reaches_the_caller(store):
    def fail():
        with store.stream():
            shutil.rmtree(store.path)
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as raised:
        fail()
    assert "was removed" in raised.value.__notes__[0]


@pytest.mark.parametrize("again", [lambda store: store.put(1), cd.Store.gc])
def test_what_a_wiped_store_had_spilled_is_removed(store, tmp_path, again):
    spilling = cd.connect(limit="16KiB", spill=tmp_path)
    held = spilling.get(spilling.put(np.ones(100_000)))
    assert len(files_in(tmp_path)) == 1
    shutil.rmtree(store.path)
    again(spilling)
    assert (files_in(tmp_path), held.sum()) == ([], 100_000)


def test_a_store_that_was_only_renamed_keeps_what_it_has_spilled(any_store, tmp_path):
    cd.connect(limit=0, spill=tmp_path / "spill").put("kept", name="x")
    os.rename(any_store.path, f"{any_store.path}.old")
    cd.connect(limit=0, spill=tmp_path / "spill").gc()
    assert cd.connect(f"{any_store.path}.old").get("x") == "kept"


def test_a_job_with_shared_memory_of_its_own_leaves_the_spills_of_others(store, mounting, tmp_path):
    cd.connect(limit=0, spill=tmp_path).put("kept", name="x")
    wrapper = mounting('mkdir "$0/job" && mount --bind "$0/job" "$0"', os.path.dirname(store.path))
    assert (
        run("print(cd.connect(limit=0, spill=sys.argv[1]).gc(), len(cd.ls()))", tmp_path, wrapper=wrapper)
        == "0 0"
    )
    assert store.get("x") == "kept"
