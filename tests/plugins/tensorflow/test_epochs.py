"""Ranks share out a tf.data epoch, and a job resumes at the start of one."""

import functools

import numpy as np
import pytest
import tensorflow as tf

from support import epochs
from support.epochs import plain, put_numbered, rows_of


@pytest.fixture(params=["table", "stream"])
def make(store, request):
    put_numbered(store, 50)
    return functools.partial(store.get, request.param, framework="tensorflow", label="y", stack=True)


@pytest.mark.parametrize("shuffle", [False, "blocks"])
def test_ranks_share_the_rows(make, shuffle):
    epochs.check_ranks_share_the_rows(make, shuffle)


def test_the_order_is_that_of_every_framework(make):
    how = {"batch_size": 4, "shuffle": True, "rank": 1, "world_size": 3}
    ours, theirs = make(**how), make(**how, framework="numpy")
    assert [rows_of(ours), rows_of(ours)] == [rows_of(theirs), rows_of(theirs)]


@pytest.mark.parametrize("steps", [1, 11])
def test_a_state_is_the_start_of_an_epoch_or_refused(make, steps):
    dataset, resumed = (make(batch_size=4, shuffle=True, seed=seed) for seed in (1, 2))
    rows_of(dataset)
    between, second = plain(dataset.state_dict()), iter(dataset)
    seen = rows_of(second, steps)
    with pytest.raises(ValueError, match="middle of epoch 1"):
        dataset.state_dict()
    resumed.load_state_dict(between)
    assert rows_of(resumed) == seen + rows_of(second)
    assert dataset.state_dict() == resumed.state_dict() == between | {"epoch": 2}
    rows_of(dataset, steps)
    dataset.set_epoch(1)
    assert dataset.state_dict() == between


def test_a_loaded_epoch_outlasts_a_look(make):
    epochs.check_a_loaded_position_outlasts_a_look(make, 0)


def test_the_last_batch_ends_the_epoch_as_keras_expects(store):
    dataset = store.get(store.put(np.arange(10)), framework="tensorflow", batch_size=4, dtype="float32")
    batches = iter(dataset)
    assert [next(batches).dtype.name for _ in range(len(dataset))] == ["float32"] * 3
    assert dataset.state_dict()["epoch"] == 1


def test_batches_that_were_put_are_shared_out_or_refused_in_a_group(get, store, monkeypatch):
    name, shares = store.put(tf.data.Dataset.range(8).batch(2)), []
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        shares += [row for batch in get(name, shuffle=True, rank="auto") for row in batch.numpy()]
    assert sorted(shares) == list(range(8))
    with pytest.raises(ValueError, match="rank='auto'"):
        iter(get(name))
    assert len(list(get(name, batch_size=None))) == 8


def test_a_state_from_the_middle_of_an_epoch_is_refused(make):
    other = make(batch_size=4, framework="numpy")
    rows_of(other, 1)
    with pytest.raises(ValueError, match="only at the start"):
        make(batch_size=4).load_state_dict(other.state_dict())


def test_epochs_that_are_made_ahead_keep_their_order(store):
    epochs.check_epochs_that_are_made_ahead(store, "tensorflow")


def test_a_process_ends_while_its_iterators_fetch_ahead(run_tensorflow):
    printed = run_tensorflow("""
        cd.use("tensorflow")
        large, small = cd.put(np.ones((1_000_000, 32), np.float32)), cd.put(np.ones((50, 2)))
        with cd.connect().stream("chunks") as writer:
            for _ in range(200):
                writer.write(np.ones((10_000, 2)))
        pipelines = [
            cd.get(small, batch_size=7).repeat().prefetch(100),
            cd.get("chunks", batch_size=10_000).prefetch(100),
            cd.get(large, batch_size=256, shuffle=True),
        ]
        running = list(map(iter, pipelines))
        print([len(next(each)) for each in running])
    """)
    assert printed == "[7, 10000, 256]"
