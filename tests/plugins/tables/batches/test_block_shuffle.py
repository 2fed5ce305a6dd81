"""shuffle="blocks" mixes a sorted table well, starts at once, and reads in long runs."""

import itertools
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
from crossdock._store import mapping
from crossdock_tables._batches.background import Background
from support.processes import calls_of


def blank(rows, row_bytes):
    """An array of any size, which takes no memory."""
    return np.broadcast_to(np.uint8(0), (rows, row_bytes))


def blocks(source, batch_size=4096, seed=0):
    return cd.tabular.Epochs(source, batch_size=batch_size, shuffle="blocks", seed=seed)


def order_of(epochs):
    return np.concatenate([np.empty(0, int), *epochs.begin().indices()])


@settings(max_examples=40)
@given(st.integers(0, 60_000), st.sampled_from([1, 100, 3000, 7000, 50_000, 10**6]), st.integers(0, 60_000))
def test_each_row_comes_once_and_any_place_is_found_alone(rows, row_bytes, start):
    order = order_of(blocks(blank(rows, row_bytes)))
    np.testing.assert_array_equal(np.sort(order), np.arange(rows))
    resumed = blocks(blank(rows, row_bytes), 777)
    resumed.load_state_dict(resumed.state_dict() | {"batch_size": 1, "rows": start, "batches": start})
    np.testing.assert_array_equal(order_of(resumed), order[start:])


@pytest.mark.parametrize("row_bytes", [16, 4096, 10**6])
def test_every_batch_of_a_sorted_table_has_every_class(row_bytes):
    classes = order_of(blocks(blank(200_000, row_bytes))).reshape(-1, 1000) // 20_000
    counts = np.array([np.bincount(batch, minlength=10) for batch in classes])
    assert 50 < counts.min() <= counts.max() < 160


def test_each_seed_and_epoch_has_its_own_batches():
    first = blocks(blank(100_000, 4096))
    orders = order_of(first), order_of(first), order_of(blocks(blank(100_000, 4096), seed=1))
    for one, other in itertools.combinations(orders, 2):
        assert len(np.intersect1d(one[:8192], other[:8192])) < 8192 / 4


def test_the_order_does_not_depend_on_how_the_rows_are_stored(store):
    rows = np.arange(40_000, dtype="f4").repeat(64).reshape(-1, 64)
    how = {"framework": "numpy", "batch_size": 40_000, "shuffle": "blocks", "seed": 0}
    [as_stored] = store.get(store.put(wide := rows.repeat(16, 1)), **how)
    [cast] = store.get(store.put(wide.astype("u2")), dtype="float32", **how)
    np.testing.assert_array_equal(cast[:, 0], as_stored[:, 0])


def test_a_state_from_other_blocks_is_refused():
    first = blocks(blank(100_000, 4096))
    this = first.begin()
    next(this.counted(this.indices()))
    with pytest.raises(ValueError, match="blocks of 64 rows"):
        blocks(range(100_000)).load_state_dict(first.state_dict())


@pytest.mark.parametrize("start", [0, 333_333_333])
def test_the_first_batch_of_500_million_rows_makes_no_order_of_them_all(start):
    epochs = blocks(blank(500_000_000, 128), 1)
    epochs.load_state_dict(epochs.state_dict() | {"rows": start, "batches": start})
    tracemalloc.start()
    try:
        assert len(next(epochs.begin().indices())) == 1
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.fixture
def asked(monkeypatch):
    """The ranges that are read ahead. They are asked for at once, and not on a thread."""
    if sys.platform != "linux":
        pytest.skip("only Linux is asked to read ahead")
    monkeypatch.setattr(Background, "start", lambda _, call: call())
    return calls_of(monkeypatch, mapping, "will_need")


def test_a_view_is_read_ahead_in_its_source(store, asked):
    rows = store.get(name := store.put(np.zeros((1100, 2**17), np.uint8)))
    view = store.view(name, rows=np.delete(np.arange(1100), np.s_[::20]))
    assert sum(map(len, store.get(view, framework="numpy", batch_size=64, shuffle="blocks"))) == 1045
    assert 0.9 < sum(nbytes for _, nbytes in asked) / rows.nbytes < 1


def test_large_rows_are_read_ahead_once_and_not_far(asked):
    rows = np.empty((256 * 12, 2**17), np.uint8)
    for number, batch in enumerate(blocks(rows, 256).begin().indices()):
        firsts = [(address - rows.ctypes.data) // 2**17 for address, _ in asked]
        assert 2 * len(asked) <= (number + 5) * 256
        assert set(batch // 2 * 2) <= set(firsts)
    assert (len(set(firsts)), {nbytes for _, nbytes in asked}) == (len(firsts), {2**18})
