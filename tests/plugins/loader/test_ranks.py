"""A Loader is shared out among ranks, and resumes on others."""

import functools

import numpy as np
import pytest

from crossdock_loader import Loader
from support import epochs
from support.epochs import rows_of

ROWS = [(np.float32([row / 2]), row) for row in range(50)]


@pytest.mark.parametrize("shuffle", [False, True, "blocks"])
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    ("source", "options"), [("table", {"label": "y"}), (ROWS, {})], ids=["table", "list"]
)
def test_ranks_share_an_epoch_and_others_resume_it(store, source, options, workers, shuffle):
    store.put(epochs.numbered(50), name="table")
    make = functools.partial(Loader, source, num_workers=workers, **options)
    epochs.check_ranks_share_the_rows(make, shuffle)
    epochs.check_resuming_on_other_ranks(make, shuffle)


def test_a_sampler_resumes_on_other_ranks():
    make = functools.partial(Loader, ROWS, sampler=range(49, 0, -2), remainder="pad")
    first, second = make(2, rank=1, world_size=2), make(3, rank=2, world_size=3)
    assert rows_of(first, 2) == [47, 43, 39, 35]
    second.load_state_dict(first.state_dict())
    assert rows_of(second) == [29, 23, 17, 11, 5, 49]


def test_a_launched_loader_finds_its_rank_or_asks_for_it(monkeypatch):
    early = Loader(ROWS, 4, rank="auto")
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert rows_of(early) == list(range(1, 50, 2))
    assert rows_of(Loader(ROWS, 4, sampler=range(1, 50, 2))) == list(range(1, 50, 2))  # a share already
    for how in ({}, {"sampler": range(40)}):
        with pytest.raises(ValueError, match="every rank would get all rows"):
            rows_of(Loader(ROWS, 4, **how))
        assert rows_of(Loader(ROWS, 4, rank=0, **how))[:40] == list(range(40))


@pytest.mark.parametrize("how", [{}, {"sampler": range(10)}])
def test_an_evaluation_that_does_not_divide_asks_for_the_remainder(how):
    with pytest.raises(ValueError, match="remainder='uneven'"):
        rows_of(Loader(ROWS, 4, rank=0, world_size=3, **how))


@pytest.mark.parametrize("stop", [0, 3])
def test_a_loaded_position_outlasts_a_look(stop):
    epochs.check_a_loaded_position_outlasts_a_look(functools.partial(Loader, ROWS, num_workers=2), stop)


class Unseeded:
    def __iter__(self):
        return iter(np.random.default_rng().permutation(50))


class Seeded:
    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(np.random.default_rng(self.epoch).permutation(50))


def test_ranks_refuse_a_sampler_that_may_give_each_another_order():
    for sampler in (Unseeded(), (index for index in Unseeded())):
        with pytest.raises(ValueError, match=r"same order twice.*set_epoch"):
            rows_of(Loader(ROWS, 4, sampler=sampler, rank=0, world_size=2))
    shares = [rows_of(Loader(ROWS, 4, sampler=Seeded(), rank=rank, world_size=2)) for rank in range(2)]
    assert sorted(shares[0] + shares[1]) == list(range(50))


@pytest.mark.parametrize("sampler", [Unseeded, lambda: list(Unseeded())], ids=["each pass", "each job"])
def test_a_resumed_job_refuses_a_sampler_with_another_order(sampler):
    stopped, resumed = (Loader(ROWS, 4, sampler=sampler()) for _ in range(2))
    rows_of(stopped, 3)
    resumed.load_state_dict(state := epochs.plain(stopped.state_dict()))
    assert resumed.state_dict() == state
    with pytest.raises(ValueError, match="another order"):
        rows_of(resumed)
    resumed.set_epoch(1)
    assert sorted(rows_of(resumed)) == list(range(50))


def test_a_sampler_that_follows_the_epoch_resumes_again_and_again():
    state, seen = Loader(ROWS, sampler=Seeded()).state_dict() | {"epoch": 2}, []
    for steps in (2, 3, None):
        (loader := Loader(ROWS, 4, sampler=Seeded())).load_state_dict(state)
        seen += rows_of(loader, steps)
        state = epochs.plain(loader.state_dict())
    assert seen == np.random.default_rng(2).permutation(50).tolist()


def test_the_state_of_a_loaders_own_shuffle_is_refused_by_other_batches(store):
    loader = Loader(name := store.put(epochs.numbered(50)), 4, label="y", shuffle=True)
    rows_of(loader, 1)
    batches = store.get(name, framework="numpy", label="y", batch_size=4, shuffle=True)
    with pytest.raises(ValueError, match="order='own'"):
        batches.load_state_dict(loader.state_dict())
