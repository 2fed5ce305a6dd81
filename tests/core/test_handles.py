"""What a Handle tells of an object that is no table."""

import fcntl
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import crossdock as cd
from crossdock._store import system
from support.pieces import assembled
from support.processes import calls_of

GRID = np.arange(42).reshape(7, 6)


@pytest.mark.parametrize("n", [0, 1, 3, 4, 7, 100])
def test_a_tensor_has_a_length_a_shape_and_a_head(store, n):
    blocks = [store.stage(GRID[a:b, c:d]) for a, b in [(0, 3), (3, 3), (3, 7)] for c, d in [(0, 2), (2, 6)]]
    masked = np.ma.masked_greater(GRID, 8)
    for handle in (store.stage(GRID), store.handle(store.assemble(blocks, grid=(3, 2))), store.stage(masked)):
        assert (len(handle), handle.shape, hasattr(handle, "columns")) == (7, (7, 6), False)
        assert handle.head(n).tolist() == store.get(handle)[:n].tolist()
    assert store.stage(scipy.sparse.coo_matrix(GRID)).head(n).toarray().tolist() == GRID[:n].tolist()


@pytest.mark.parametrize(
    "value",
    [
        [1, "a", np.ones(2)],
        (1, 2, 3),
        list(range(2000)),
        ["text"] * 2000,
        [{"a": 1, "b": "c"}] * 2000,
        [{"a": "text"}, 1] * 1000,
        [np.ones(at % 3) for at in range(2000)],
        {"a": 1},
        dict.fromkeys(range(2000), 1.5),
        {1, 2},
        b"abc",
    ],
    ids=lambda value: f"{value!r:.20}",
)
def test_a_container_has_its_length(store, value):
    handle = store.stage(value)
    assert (len(handle), hasattr(handle, "shape")) == (len(value), False)
    if isinstance(value, list | tuple):
        assert repr(handle.head(2)) == repr(value[:2])


def test_every_handle_is_true_and_one_without_rows_says_so(store):
    assert store.stage(np.ones(0))
    with store.stream("open"):
        for handle in (store.stage(1), store.stage(np.array(1)), store.handle("open")):
            assert handle
            for ask in (len, type(handle).head):
                with pytest.raises(TypeError, match=r"has no (len|head)"):
                    ask(handle)


@pytest.mark.parametrize(
    ("n", "error"), [(-1, ValueError), (1.5, TypeError), (None, TypeError), (True, TypeError)]
)
def test_a_number_of_rows_is_checked(store, n, error):
    handle = store.stage(GRID)
    with pytest.raises(error, match=r"head\(\) takes a number of rows"):
        handle.head(n)
    with pytest.raises(error, match="rows= takes a number of rows"):
        store.info(handle, rows=n)


def test_a_repr_says_what_it_is(store):
    store.put({"w": np.ones((2000, 3)), "step": 1}, name="a\nb")
    assert repr(store.handle("a\nb")) == r"<Dict 'a\nb', 2 items>"
    assert repr(store.node("a\nb").members["w"].handle) == r"<Tensor 'a\nb'['w'], 2,000 x 3>"
    assert repr(handle := store.stage(np.ones(1))) == f"<Tensor {handle.id}, 1 row>"


def test_a_repr_neither_raises_nor_waits(store, monkeypatch):
    damaged, sent = store.handle(store.put(GRID)), pickle.dumps(store.stage(GRID))
    gone = pickle.loads(sent)
    with open(Path(store.path, "objects", damaged.id), "r+b") as file:
        file.write(b"not ours")
    with store.stream("open"), open(Path(store.path, "ledger")) as ledger:
        stream = store.handle("open")
        fcntl.flock(ledger, fcntl.LOCK_EX)  # as a writer that is suspended
        waits = calls_of(monkeypatch, system, "lock", "lock_within")
        shown = [(repr(each), each._repr_html_()) for each in (gone, damaged, stream)]
        assert not waits
    assert shown[:2] == [
        (f"<Handle {gone.id}, not in this store>", None),
        (f"<Handle {damaged.id}, unreadable>", None),
    ]
    assert shown[2][0] == "<Stream 'open'>"
    assert "state: open" in shown[2][1]


def test_a_checkpoint_shows_its_parts_and_counts_its_values(store, tmp_path):
    model = {f"layer{at}.weight": np.ones((3, 4), "f4") for at in range(100)}
    checkpoint = {"model": model, "epoch": 17, "secret": slice(1)}
    cd.save(checkpoint, tmp_path / "saved", allow_pickle=True)
    handle = store.stage(checkpoint, allow_pickle=True)
    for fact in ("1,200 values in 100 tensors", "layer0.weight", "float32", "3 x 4", "and 94 more", ">17<"):
        assert fact in handle._repr_html_()
    for known in (store.info(handle), store.info(tmp_path / "saved")):
        assert "layer99.weight" in repr(known)
        assert [member["name"] for member in known["members"]] == list(checkpoint)


@pytest.mark.parametrize("store_it", [lambda a: cd.put(a), lambda a: assembled(np.split(a, [1, 1, 3]))])
def test_info_sums_up_a_tensor(store, store_it):
    values = np.array([[np.nan, 1], [2, 3], [4, 8], [np.nan, 0.5]])
    (found,) = store.info(store_it(values))["columns"]
    assert [found[key] for key in ("count", "nulls", "min", "max", "mean")] == [8, 2, 0.5, 8, 18.5 / 6]
    assert (sum(found["histogram"]), found["histogram"][0], found["histogram"][-1]) == (6, 1, 1)


def test_a_large_tensor_is_known_by_a_named_sample_that_has_both_ends(store):
    known = store.info(assembled(np.split(np.arange(3_000_000, dtype="i4"), [5, 1_000_000])))
    (found,) = known["columns"]
    assert known["sample"].startswith("a sample of 100,000 of the 3,000,000 values")
    assert known["sample"] in repr(known)
    assert (found["count"], found["min"], found["max"]) == (100_000, 0, 2_999_999)
    assert found["mean"] == pytest.approx(1_500_000, rel=1e-3)


@pytest.mark.parametrize(
    ("values", "bars"),
    [
        (np.arange(20), [2] * 10),
        (np.array([-1.7e308, np.inf, 1.7e308]), [1, *[0] * 14, 1]),
        (np.array([0, 2**64 - 1], "u8"), [1, *[0] * 14, 1]),
        (np.array([7, 7], "f2"), [2]),
    ],
)
def test_a_histogram_is_even_for_even_integers_and_survives_extremes(store, values, bars):
    known = store.info(store.put(values))
    assert known["columns"][0]["histogram"] == bars
    assert json.loads(json.dumps(known, allow_nan=False)) == known


def test_a_store_calls_only_what_was_deleted_deleted(store):
    store.put(np.ones(1 << 17), name="x")
    part, held = store.view("x", rows=[3, 1]), store.get("x")
    assert "unlisted and in use" in store._repr_html_()
    assert "deleted" not in store._repr_html_()
    store.delete("x")
    assert "1.0 MiB of it deleted but still held" in store._repr_html_()
    del part, held
    assert "of it" not in store._repr_html_()
