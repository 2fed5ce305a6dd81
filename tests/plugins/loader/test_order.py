"""Which samples come when: shuffling, ranks, samplers, epochs and resuming."""

import functools
import itertools
import json
import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crossdock as cd
from crossdock_loader import Loader, rng


def lists(batches):
    return [batch.tolist() for batch in batches]


def flat(batches):
    return [index for batch in lists(batches) for index in batch]


def test_batches_come_in_order_and_the_last_is_short(way):
    with Loader(range(7), 3, **way) as loader:
        assert (lists(loader), len(loader)) == ([[0, 1, 2], [3, 4, 5], [6]], 3)
    assert lists(Loader(range(7), 3, drop_last=True)) == [[0, 1, 2], [3, 4, 5]]
    assert lists(Loader([], 3)) == []


def test_a_long_epoch_has_every_index_once():
    assert flat(Loader(np.arange(140_000), 999, rank=1, world_size=2)) == list(range(1, 140_000, 2))


def test_order_and_random_numbers_are_the_same_for_every_way_of_working(source, way):
    noisy = source(lambda index: (index, rng().random(), rng().random()), 40)

    def epochs(batch_size, **how):
        arguments = {"shuffle": True, "seed": 5, "transform": lambda _, item: (*item, rng().random())}
        with Loader(noisy, batch_size, **arguments, **how) as loader:
            return np.array([np.concatenate([np.stack(batch, 1) for batch in loader]) for _ in range(2)])

    drawn = epochs(4, **way)
    assert np.array_equal(drawn, epochs(7))
    assert sorted(drawn[0, :, 0]) == sorted(drawn[1, :, 0]) == list(range(40))
    assert drawn[0, :, 0].tolist() != drawn[1, :, 0].tolist()
    assert len(np.unique(drawn[:, :, 1:])) == 2 * 40 * 3


def test_a_samples_random_numbers_do_not_depend_on_its_rank_or_place(source):
    noisy = source(lambda index: rng().random(), 6)
    plain = flat(Loader(noisy, 2, seed=1))
    assert flat(Loader(noisy, 2, seed=1, rank=1, world_size=2)) == plain[1::2]
    assert flat(Loader(noisy, 3, seed=1, sampler=[4, 0])) == [plain[4], plain[0]]
    assert not set(flat(Loader(noisy, 2, seed=2))) & set(plain)
    assert rng().random() != rng().random()


def test_each_draw_of_a_sample_has_random_numbers_of_its_own(source, way):
    make = functools.partial(Loader, source(lambda index: rng().random(), 3), seed=1)
    twice = functools.partial(make, sampler=[2, 2, 0, 2, 1, 0])
    with twice(4, **way) as loader:
        drawn = flat(loader)
    assert len(set(drawn)) == 6
    assert flat(twice(1, rank=1, world_size=2)) == drawn[1::2]
    first, resumed = twice(3), twice(2)
    next(iter(first))
    resumed.load_state_dict(first.state_dict())
    assert flat(resumed) == drawn[3:]
    padded = [flat(make(2, rank=rank, world_size=7, remainder="pad")) for rank in range(7)]
    assert len(set(itertools.chain(*padded))) == 7


def test_worker_processes_seed_the_global_generators(source):
    legacy = source(lambda index: [random.random(), np.random.rand()], 8)

    def epochs(workers):
        with Loader(legacy, 2, seed=3, num_workers=workers, mode="process") as loader:
            return np.array([lists(loader), lists(loader)])

    with Loader(legacy, sampler=[1, 1], num_workers=1, mode="process") as loader:
        assert len(np.unique(lists(loader))) == 4
    drawn = epochs(2)
    assert np.array_equal(drawn, epochs(1))
    assert len(np.unique(drawn)) == drawn.size


def test_without_a_seed_loaders_differ_but_ranks_agree():
    assert flat(Loader(range(50), 5, shuffle=True)) != flat(Loader(range(50), 5, shuffle=True))
    shares = [flat(Loader(range(50), 5, shuffle=True, rank=rank, world_size=2)) for rank in range(2)]
    assert sorted(shares[0] + shares[1]) == list(range(50))


@given(
    samples=st.integers(0, 30),
    size=st.integers(1, 5),
    world=st.integers(1, 7),
    remainder=st.sampled_from(["pad", "drop", "uneven"]),
    drop_last=st.booleans(),
    sampled=st.booleans(),
)
def test_ranks_share_out_an_epoch(samples, size, world, remainder, drop_last, sampled):
    how = {"sampler": range(samples)[::-1]} if sampled else {"shuffle": True, "seed": 9}
    order = flat(Loader(range(samples), **how))
    if remainder == "pad":
        order = list(itertools.islice(itertools.cycle(order), -(-samples // world) * world))
    elif remainder == "drop":
        order = order[: samples // world * world]
    for rank in range(world):
        share = order[rank::world]
        expected = [share[at : at + size] for at in range(0, len(share), size)]
        expected = [batch for batch in expected if len(batch) == size or not drop_last]
        loader = Loader(
            range(samples), size, rank=rank, world_size=world, remainder=remainder, drop_last=drop_last, **how
        )
        assert (lists(loader), len(loader)) == (expected, len(expected))


def test_set_epoch_chooses_the_epoch_and_the_next_ones_follow():
    loader = Loader(range(20), 4, shuffle=True, seed=0)
    epochs = [lists(loader) for _ in range(3)]
    loader.set_epoch(1)
    assert [lists(loader), lists(loader)] == epochs[1:]
    loader.set_epoch(0)
    next(iter(loader))
    assert lists(loader) == epochs[1]


def test_a_sampler_is_told_the_epoch_and_may_never_end():
    class Endless:
        def set_epoch(self, epoch):
            self.epoch = epoch

        def __iter__(self):
            return itertools.repeat(self.epoch)

    loader = Loader(range(5), 2, sampler=Endless(), num_workers=2)
    loader.set_epoch(3)
    assert lists(itertools.islice(loader, 2)) == [[3, 3], [3, 3]]
    with pytest.raises(TypeError, match="its sampler has none"):
        len(loader)


def test_a_sampler_that_is_used_up_is_an_error_and_no_empty_epoch():
    loader = Loader(range(5), 2, sampler=iter([4, 1]))
    assert lists(loader) == [[4, 1]]
    with pytest.raises(ValueError, match="used it up"):
        list(loader)


@pytest.mark.parametrize(
    ("drawn", "error"),
    [(5, IndexError), (-1, IndexError), (1.5, TypeError), ([0], TypeError), (True, TypeError)],
)
def test_a_sampler_must_give_indices_of_the_source(drawn, error):
    with pytest.raises(error, match="the sampler gave") as raised:
        list(Loader(np.arange(5), sampler=[0, drawn]))
    assert isinstance(raised.value, cd.CrossdockError)


def test_a_state_resumes_in_mid_epoch_without_loading_earlier_samples(source, way):
    noisy = source(lambda index: index + rng().random(), 20)
    with Loader(noisy, 3, shuffle=True, **way) as loader:
        loader.set_epoch(2)
        batches = iter(loader)
        seen = {int(value) for value in flat(itertools.islice(batches, 3))}
        state = json.loads(json.dumps(loader.state_dict()))
        rest, following = lists(batches), lists(loader)
    loaded = []
    resumed = Loader(noisy, 3, shuffle=True, transform=lambda index, item: loaded.append(index) or item)
    resumed.load_state_dict(state)
    resumed.set_epoch(2)
    assert resumed.state_dict() == state
    assert lists(resumed) == rest
    assert sorted(loaded) == sorted(set(range(20)) - seen)
    assert lists(resumed) == following


def test_a_state_tells_the_last_batch_from_the_end_of_the_loop():
    loader, resumed = (Loader(range(4), 2, shuffle=True) for _ in range(2))
    at_last_batch = [loader.state_dict() for _ in loader][-1]
    at_end, following = loader.state_dict(), lists(loader)
    resumed.load_state_dict(at_last_batch)
    assert (lists(resumed), lists(resumed)) == ([], following)
    resumed.load_state_dict(at_end)
    assert (at_end["epoch"], lists(resumed)) == (1, following)


def test_a_state_from_other_settings_is_refused_in_mid_epoch():
    loader = Loader(range(9), 2)
    fresh = loader.state_dict()
    next(iter(loader))
    other = Loader(range(10), 3)
    with pytest.raises(ValueError, match=r"samples=9, but this loader has samples=10"):
        other.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="lacks batches"):
        other.load_state_dict({"epoch": 1})
    other.load_state_dict(fresh)
    assert flat(other) == list(range(10))


def test_two_passes_can_overlap(way):
    with Loader(range(12), 2, shuffle=True, seed=0, **way) as loader:
        pairs = [(a.tolist(), b.tolist()) for a, b in zip(loader, loader, strict=True)]
    plain = Loader(range(12), 2, shuffle=True, seed=0)
    assert pairs == list(zip(lists(plain), lists(plain), strict=True))


def test_a_loader_in_use_can_be_pickled():
    loader = Loader(range(8), 2, shuffle=True, num_workers=2)
    list(loader)
    assert lists(pickle.loads(pickle.dumps(loader))) == lists(loader)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"batch_size": 0}, ValueError, "batch_size="),
        ({"batch_size": 2.0}, TypeError, "batch_size="),
        ({"shuffle": "no"}, TypeError, "shuffle="),
        ({"seed": -1}, ValueError, "seed="),
        ({"shuffle": True, "sampler": [0]}, ValueError, "sampler="),
        ({"sampler": 3}, TypeError, "sampler="),
        ({"rank": 2, "world_size": 2}, ValueError, "rank=2"),
        ({"mode": "processes"}, ValueError, "'thread' or 'process'"),
        ({"remainder": "keep"}, ValueError, "remainder="),
        ({"prefetch": 0}, ValueError, "prefetch="),
        ({"transform": lambda item: item}, TypeError, "the index and the item"),
        ({"collate_fn": "stack"}, TypeError, "collate_fn="),
        ({"pin_memory": True}, TypeError, "no argument pin_memory="),
        ({"store": "path"}, TypeError, "store="),
        ({"framework": "nothing"}, ImportError, "nothing"),
        ({"source": iter([1])}, TypeError, "__len__ and __getitem__"),
    ],
)
def test_bad_arguments_are_refused_at_once(arguments, error, message):
    with pytest.raises(error, match=message):
        Loader(**{"source": range(3)} | arguments)
