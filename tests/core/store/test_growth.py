"""The work of a call does not grow with what else the store holds. Work is counted, never timed."""

import difflib
import os

import numpy as np
import pytest

import crossdock as cd
from crossdock._store import lifetime
from support.processes import calls_of, files_in, holding


@pytest.fixture
def entries_seen(monkeypatch):
    """The directory entries that are listed, apart from those of the sweep that the clock starts."""
    seen, listdir = [], os.listdir
    monkeypatch.setattr(lifetime, "sweep_if_due", lambda *_: None)
    monkeypatch.setattr(os, "listdir", lambda path: seen.extend(found := listdir(path)) or found)
    return seen


def test_a_spilled_stream_looks_at_a_few_entries_for_each_chunk(memory_path, entries_seen):
    store = cd.connect(limit="64KiB", spill=f"{memory_path}/spill")
    with store.stream("x") as writer:
        for at in range(500):
            writer.write(np.full(10, at))
    assert len(entries_seen) < 50 * 500  # a search at each chunk looks at 500,000
    assert [chunk[0] for chunk in store.get("x")] == list(range(500))


def test_a_bounded_stream_does_not_list_the_chunks_that_it_keeps(store, entries_seen):
    with store.stream("x", limit=200 * 400) as writer:
        reader = iter(store.get("x"))
        for at in range(600):
            writer.write(np.full(10, at))
            if at >= 150:
                assert next(reader)[0] == at - 150
    assert len(files_in(f"{store.path}/retired")) < 400
    assert len(entries_seen) < 1000


@pytest.mark.parametrize("spill_works", [True, False])
def test_room_is_still_found_for_a_large_put_and_before_a_refusal(memory_path, spill_works):
    spill, plain = f"{memory_path}/spill", cd.connect()
    store = cd.connect(limit="8MiB", spill=spill)
    plain.put(np.ones(8 << 20, "u1"), name="old")
    with holding("old"):
        plain.delete("old")
        staged = [plain.stage(at) for at in range(300)]
        store.put(0)  # which searches in vain
    if not spill_works:
        store = cd.connect(limit="8MiB", spill=f"{plain.path}/ledger")
    oid = store.put(np.ones(6 << 20 if spill_works else 1, "u1"))
    assert (os.path.islink(f"{store.path}/objects/{oid}"), len(staged)) == (False, 300)


def test_ls_of_one_name_or_id_opens_one_file(store, monkeypatch, entries_seen):
    named, unnamed = store.put(0, name="model"), store.put(1)
    for at in range(20):
        store.put(at, name=f"model{at}")
    opened = calls_of(monkeypatch, os, "open")
    assert [[entry.id for entry in store.ls(each)] for each in ("model", unnamed)] == [[named], [unnamed]]
    assert (len(opened), entries_seen) == (4, [])  # each for its header, and for its shape
    assert store.ls(named) == store.ls("mode") == []  # a pattern is matched against the name, if there is one
    assert [len(store.ls(pattern)) for pattern in ("model?", "model[12]", "model1*")] == [10, 2, 11]


def test_a_miss_compares_and_shows_only_the_ends_of_long_names(store, monkeypatch):
    stem = "abcdefghij" * 9000
    for ending in ("train", "zzzzz"):
        store.put(1, name=stem + ending)
    compared = calls_of(monkeypatch, difflib.SequenceMatcher, "set_seq1", "set_seq2")
    with pytest.raises(
        cd.ObjectNotFound, match=r"ijtrian' in the store.*Did you mean '.*ijtrain'\?"
    ) as raised:
        store.get(stem + "trian")
    assert 0 < max(len(text) for _, text in compared) < 200
    assert len(str(raised.value)) < 2000
