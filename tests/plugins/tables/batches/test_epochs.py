"""Ranks share an epoch out, and a job goes on from its state on any hardware."""

import functools
import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
from support import epochs
from support.draws import JOBS
from support.epochs import dealt, numbered, plain, put_numbered, rows_of

SHUFFLES = [False, True, "blocks"]


@pytest.fixture
def get(store):
    put_numbered(store, 50)
    return functools.partial(store.get, framework="numpy", label="y")


@settings(max_examples=150)
@given(
    rows=st.integers(0, 70) | st.integers(250, 600),
    chunks=st.none() | st.integers(1, 5),
    shuffle=st.sampled_from(SHUFFLES),
    epoch=st.integers(0, 2),
    jobs=st.lists(JOBS, min_size=1, max_size=3),
)
def test_jobs_of_any_shape_go_on_from_each_other(rows, chunks, shuffle, epoch, jobs):
    if chunks is None:
        source = cd.put(np.arange(rows))
    else:
        with cd.connect().stream(source := "stream") as writer:
            for chunk in np.array_split(np.arange(rows), chunks):
                writer.write(chunk)
    make = functools.partial(cd.get, source, framework="numpy", shuffle=shuffle)
    alone = make(batch_size=1000, seed=3)
    alone.set_epoch(epoch)
    state, done = alone.state_dict(), 0
    order = [row for batch in alone for row in batch.tolist()]
    assert sorted(order) == list(range(rows))
    for job in jobs:
        workers, steps = job.pop("workers"), job.pop("steps")
        for rank in reversed(range(job["world_size"])):
            expected, batches = dealt(order, order[done:], rank, **job), make(rank=rank, **job)
            if chunks is None:
                assert len(batches) == len(dealt(order, order, rank, **job))
            for worker in range(workers):
                batches.load_state_dict(state)
                found = batches.begin(worker, workers).arrays()
                assert [batch.tolist() for batch in found] == expected[worker::workers]
        batches.load_state_dict(state)
        steps = min(steps, len(expected))
        assert [batch.tolist() for batch in itertools.islice(batches, steps)] == expected[:steps]
        state, done = plain(batches.state_dict()), done + steps * job["batch_size"] * job["world_size"]
    cd.delete(source)


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("name", ["table", "stream"])
def test_tables_and_streams_are_shared_out_and_resumed(get, name, shuffle):
    epochs.check_ranks_share_the_rows(functools.partial(get, name), shuffle)
    epochs.check_resuming_on_other_ranks(functools.partial(get, name), shuffle)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_a_long_epoch_resumes_anywhere(store, shuffle):
    """It is longer than the runs in which an order is read."""
    make = functools.partial(store.get, store.put(np.arange(150_001)), framework="numpy", shuffle=shuffle)
    order = np.concatenate(list(make(batch_size=100_000, seed=0)))
    first = make(batch_size=333, rank=1, world_size=3, remainder="uneven")
    head, second = list(itertools.islice(first, 70)), make(batch_size=1000)
    second.load_state_dict(first.state_dict())
    np.testing.assert_array_equal(np.concatenate(head), order[1 : 70 * 999 : 3])
    np.testing.assert_array_equal(np.concatenate(list(second)), order[70 * 999 :])


def test_a_stream_without_batches_resumes_within_its_chunks(get):
    first, second = get("stream"), get("stream")
    seen = rows_of(first, 2)
    second.load_state_dict(first.state_dict())
    assert (len(seen), seen + rows_of(second)) == (14, list(range(50)))


def test_the_ranks_of_a_bounded_stream_count_as_one_reader(store):
    def read(rank):
        how = {"batch_size": 3, "rank": rank, "world_size": 2, "remainder": "pad"}
        return rows_of(batches := store.get("flow", framework="numpy", label="y", timeout=60, **how)), batches

    with ThreadPoolExecutor(2) as pool:
        with store.stream("flow", limit="16KiB") as writer:
            ranks = pool.map(read, range(2))
            for start in range(0, 101, 5):
                writer.write(numbered(101)[start : start + 5])
        (even, batches), (odd, _) = ranks
    assert (even, odd) == (list(range(0, 101, 2)), [*range(1, 101, 2), 0])
    with pytest.raises(ValueError, match="only at the start of an epoch"):
        batches.load_state_dict(batches.state_dict() | {"rows": 6, "batches": 1})


def test_a_pickled_copy_is_the_same_rank_at_the_same_place(get):
    batches = get("table", batch_size=4, shuffle="blocks", rank=1, world_size=2)
    rows_of(batches, 2)
    batches.load_state_dict(batches.state_dict())
    assert rows_of(pickle.loads(pickle.dumps(batches))) == rows_of(batches)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (numbered(51), {}, "samples=50"),
        (numbered(50).rename(columns={"x": "z"}), {}, "fields="),
        (numbered(50), {"dtype": "float64"}, "fields="),
        (numbered(50), {"shuffle": "blocks"}, "shuffle=True"),
    ],
)
def test_a_state_of_other_rows_is_refused(get, store, rows, options, cause):
    first = get("table", batch_size=4, shuffle=True)
    rows_of(first, 1)
    other = get(store.put(rows), **{"batch_size": 4, "shuffle": True} | options)
    before = other.state_dict()
    with pytest.raises(ValueError, match=cause):
        other.load_state_dict(first.state_dict())
    assert other.state_dict() == before


@pytest.mark.parametrize("change", [{"epoch": -1}, {"rows": "4"}, {"seed": None}, {"batch_size": 0}])
def test_a_damaged_state_is_refused(get, change):
    batches = get("table", batch_size=4)
    with pytest.raises(cd.ArgumentValueError, match=next(iter(change))):
        batches.load_state_dict(batches.state_dict() | change)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rank": 2, "world_size": 2}, "not below world_size=2"),
        ({"rank": -1}, "rank="),
        ({"rank": "first"}, "rank="),
        ({"world_size": 0}, "world_size="),
        ({"rank": "auto", "world_size": 2}, "finds world_size="),
        ({"rank": "auto", "local": True}, "local=True"),
        ({"remainder": "keep"}, "remainder="),
        ({"shuffle": "block"}, "'blocks'"),
        ({"rank": 0, "world_size": 2, "batch_size": None}, "need batch_size="),
    ],
)
def test_bad_options_name_their_cause(get, options, cause):
    with pytest.raises(cd.CrossdockError, match=cause):
        get("table", **{"batch_size": 4} | options)


def test_a_tensor_is_cast_batch_by_batch(store):
    pixels = np.arange(60, dtype="u1").reshape(10, 2, 3)
    name, stored = store.put(pixels), store.ls()
    batches = list(store.get(name, framework="numpy", batch_size=4, dtype="float32"))
    assert list(map(len, batches)) == [4, 4, 2]
    assert {batch.dtype.name for batch in batches} == {"float32"}
    assert np.concatenate(batches).tolist() == pixels.tolist()
    assert store.ls() == stored


def test_a_cast_that_would_change_an_integer_is_refused(store):
    batches = store.get(store.put(np.array([1, 300])), framework="numpy", batch_size=2, dtype="uint8")
    with pytest.raises(cd.ConversionError, match="300"):
        list(batches)


def test_epochs_order_anything_with_a_length():
    first, second = (cd.tabular.Epochs("abcdefg", batch_size=2, shuffle=True) for _ in range(2))
    this = first.begin()
    seen = next(this.counted(this.indices())).tolist()
    second.load_state_dict(first.state_dict())
    assert sorted(seen + np.concatenate(list(second.begin().indices())).tolist()) == list(range(7))
    with pytest.raises(ValueError, match="batch_size="):
        cd.tabular.Epochs("abc").batch_count  # noqa: B018


def test_the_state_follows_the_pass_that_handed_over_the_last_batch(get):
    batches = get("table", batch_size=5, shuffle=True, seed=0)
    loop = iter(batches)
    next(loop), next(iter(batches)), next(loop)  # as when a loop logs an example
    assert [batches.state_dict()[key] for key in ("epoch", "rows")] == [0, 10]
    batches.set_epoch(7)
    next(loop)
    assert [batches.state_dict()[key] for key in ("epoch", "rows")] == [7, 0]


@pytest.mark.parametrize("name", ["table", "stream"])
@pytest.mark.parametrize("stop", [0, 3])
def test_a_loaded_position_outlasts_a_look(get, name, stop):
    epochs.check_a_loaded_position_outlasts_a_look(functools.partial(get, name), stop)


def test_a_loop_of_looks_does_not_train_on_one_batch_for_ever(get):
    batches = get("table", batch_size=4, shuffle=True, seed=0)
    assert len({tuple(rows_of(batches, 1)) for _ in range(101)}) == 101
    batches.load_state_dict(batches.state_dict())
    with pytest.raises(ValueError, match="Keep one iterator"):
        [next(iter(batches)) for _ in range(101)]


def test_an_epoch_can_be_chosen_once_there_is_an_iterator(get):
    late, early = (get("table", batch_size=4, shuffle=True, seed=0) for _ in range(2))
    waiting = iter(late)
    late.sampler.set_epoch(3)
    early.set_epoch(3)
    assert [rows_of(waiting), rows_of(late)] == [rows_of(early), rows_of(early)]
