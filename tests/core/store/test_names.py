"""put, get, ls, exists and delete, by id and by name."""

import datetime as dt
import os
import pickle
import re
import time

import numpy as np
import pytest

import crossdock as cd
from support.processes import bytes_in, files_in, run, started


def test_an_object_outlives_its_producer(any_store):
    oid = run("print(cd.put(np.arange(100_000), name='numbers'))")
    assert re.fullmatch("o[0-9a-f]{32}", oid)
    assert any_store.get("numbers").sum() == any_store.get(oid).sum() == 4_999_950_000


@pytest.mark.parametrize(
    "name",
    ["../x", "a/b", "/etc/passwd", "données", "n" * 1000, "", ".", "a\0b", "\udc80", "*", "o123", "ledger"],
)
def test_a_name_is_plain_text(any_store, name):
    oid = any_store.put(1, name=name)
    assert (any_store.get(name), [entry.name for entry in any_store.ls()]) == (1, [name])
    assert os.listdir(os.path.dirname(any_store.path)) == ["store"]
    assert [re.sub("[0-9a-f]{64}", "HASH", file) for file in files_in(any_store.path)] == [
        "names/HASH",
        f"objects/{oid}",
    ]
    any_store.delete(name)
    assert files_in(any_store.path) == []


def test_a_replaced_or_deleted_id_is_no_longer_seen(any_store):
    old = any_store.put(np.ones(100_000), name="x")
    held = any_store.get(old)
    new = any_store.put(2, name="x")
    assert (any_store.exists(old), any_store.exists(new), [e.id for e in any_store.ls()]) == (
        False,
        True,
        [new],
    )
    any_store.delete(new)
    for reference in (old, new, "x"):
        assert not any_store.exists(reference)
        for call in (any_store.get, any_store.node, any_store.delete):
            with pytest.raises(cd.ObjectNotFound, match="named 'x'" if reference == "x" else reference):
                call(reference)
    assert held.sum() == 100_000


def test_one_producer_run_many_times_uses_the_space_of_one_version(any_store):
    for version in range(100):
        any_store.put(np.full(20_000, version), name="x")
    assert bytes_in(any_store.path) == any_store.ls()[0].nbytes < 161_000


def test_ls(store):
    ids = [store.put(np.ones(1000), name="train"), store.put("x"), store.put([1], name="test")]
    entries = store.ls()
    assert [(e.id, e.name, e.typename) for e in entries] == [
        (ids[0], "train", "crossdock::Tensor"),
        (ids[1], None, "crossdock::Scalar"),
        (ids[2], "test", "crossdock::List"),
    ]
    assert 8000 < entries[0].nbytes < 8400
    assert abs(entries[0].created - dt.datetime.now(dt.UTC)) < dt.timedelta(minutes=10)
    assert [e.name for e in store.ls("t*")] == ["train", "test"]
    assert [e.id for e in store.ls(ids[1][:9] + "*")] == [ids[1]]


def test_an_unknown_name_is_a_key_error_that_offers_the_nearest(store):
    store.put(1, name="train")
    with pytest.raises(KeyError) as raised:
        store.get("trian")
    assert re.match(r"there is no object named 'trian'.*Did you mean 'train'\?.*timeout=", str(raised.value))
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_a_file_given_for_a_name_is_told_the_way_into_the_store(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trips.csv").touch()
    with pytest.raises(cd.ObjectNotFound, match=r"A file has that name.*ingest"):
        store.get("trips.csv")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda store: store.put(1, name="o" + "0" * 32), ValueError, "looks like an id"),
        (lambda store: store.put(1, name=3), TypeError, "text, not a int"),
        (lambda store: store.put(1, name="n" * 200_000), ValueError, "at most 100,000 characters"),
        (lambda store: store.put(1, nmae="x"), TypeError, "unknown option 'nmae'"),
        (lambda store: store.put(object()), ValueError, "builder.*allow_pickle=True"),
        (lambda store: store.put(1, allow_pickle="no"), TypeError, "True or False"),
        (lambda store: store.get(None), TypeError, "text, not a NoneType"),
        (lambda store: store.get("x", timeout=-1), ValueError, "timeout= takes seconds"),
        (lambda store: store.ls(1), TypeError, "a pattern is text"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(store, call, error, message):
    with pytest.raises(error, match=message) as raised:
        call(store)
    assert isinstance(raised.value, cd.CrossdockError)
    assert files_in(store.path) == []


@pytest.mark.parametrize("timeout", [60, None])
def test_get_waits_for_a_name(store, timeout):
    with started(f"print('waiting', flush=True); print(cd.get('late', timeout={timeout}))") as reader:
        assert reader.stdout.readline() == "waiting\n"
        time.sleep(0.2)
        store.put("here", name="late")
        assert reader.stdout.readline() == "here\n"


def test_waiting_ends(store):
    with pytest.raises(cd.ObjectNotFound, match=r"after 0\.05 s"):
        store.get("never", timeout=0.05)


def test_the_functions_of_the_default_store_follow_the_variable(store, tmp_path, monkeypatch):
    oid = cd.put(1, name="x")
    assert (store.get(oid), cd.get("x"), cd.exists("x"), cd.ls()) == (1, 1, True, store.ls())
    with monkeypatch.context() as patch:
        patch.setenv("CROSSDOCK_STORE", str(tmp_path))
        assert cd.ls() == []
    cd.delete("x")
    assert store.ls() == []


def test_a_pickled_store_keeps_its_settings(memory_path):
    copy = pickle.loads(pickle.dumps(cd.connect(memory_path, limit="64KiB", allow_pickle=True)))
    assert copy.get(copy.put(slice(1))) == slice(1)
    with pytest.raises(cd.StoreFull):
        copy.put(np.ones(10_000))


def test_a_node_can_be_copied_to_another_store(store, tmp_path):
    other = cd.connect(tmp_path)
    node = store.node(store.put({"a": np.arange(3)}))
    assert other.get(other.put(node))["a"].tolist() == [0, 1, 2]


def test_whatever_takes_a_name_takes_a_handle(store):
    handle = store.handle(store.put(np.arange(3), name="x"))
    assert (store.handle(handle), store.node(handle).handle) == (handle, handle)
    assert (cd.get(handle).tolist(), cd.exists(handle)) == ([0, 1, 2], True)
    cd.delete(handle)
    assert (cd.get(handle).tolist(), cd.exists(handle), cd.exists("x")) == ([0, 1, 2], False, False)
    for unlisted in (handle, store.stage(1)):
        with pytest.raises(cd.ObjectNotFound, match="goes by itself"):
            cd.delete(unlisted)
        cd.delete(unlisted, missing_ok=True)


@pytest.mark.parametrize("call", [cd.exists, cd.delete, lambda handle: cd.delete(handle, missing_ok=True)])
def test_the_handle_of_a_member_does_not_stand_for_its_parent(store, call):
    member = store.node(store.put({"a": np.ones(3)}, name="x")).members["a"].handle
    with pytest.raises(cd.ArgumentValueError, match=r"\['a'\], 3 rows> is a member"):
        call(member)
    assert store.exists("x")


def test_delete_takes_an_entry_and_leaves_a_newer_object_of_its_name(store):
    for name in ("a", "b", None):
        store.put(1, name=name)
    entries = store.ls()
    store.put(2, name="b")
    with pytest.raises(cd.ObjectNotFound, match=entries[1].id):
        cd.delete(entries[1])
    for entry in entries:
        cd.delete(entry, missing_ok=True)
    assert [(entry.name, store.get(entry.id)) for entry in store.ls()] == [("b", 2)]


def test_missing_ok_passes_over_what_is_not_there(store):
    store.put(1, name="x")
    for _ in range(2):
        store.delete("x", missing_ok=True)
    assert files_in(store.path) == []
    with pytest.raises(cd.ArgumentTypeError, match="missing_ok= takes True or False"):
        store.delete("x", missing_ok="no")
