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
    make = functools.partial(Loader, ROWS, sampler=range(49, 0, -2))
    first, second = make(2, rank=1, world_size=2), make(3, rank=2, world_size=3)
    assert rows_of(first, 2) == [47, 43, 39, 35]
    second.load_state_dict(first.state_dict())
    assert rows_of(second) == [29, 23, 17, 11, 5, 49]


def test_a_launched_loader_finds_its_rank_or_warns(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert rows_of(Loader(ROWS, 4, rank="auto")) == list(range(1, 50, 2))
    assert rows_of(Loader(ROWS, 4, sampler=[3, 1])) == [3, 1]
    with pytest.warns(UserWarning, match="one of 2 ranks"):
        assert rows_of(Loader(ROWS, 4)) == list(range(50))


def test_the_state_of_a_loaders_own_shuffle_is_refused_by_other_batches(store):
    loader = Loader(name := store.put(epochs.numbered(50)), 4, label="y", shuffle=True)
    rows_of(loader, 1)
    batches = store.get(name, framework="numpy", label="y", batch_size=4, shuffle=True)
    with pytest.raises(ValueError, match="order='own'"):
        batches.load_state_dict(loader.state_dict())
