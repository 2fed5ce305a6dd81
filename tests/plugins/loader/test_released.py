"""Loaders and states that a released version pickled load in this one, and a seed keeps its order."""

import pickle

import numpy as np

from crossdock_loader import Loader
from support import released


def test_released_pickles_give_what_they_gave(archive):
    assert released.given(pickle.loads(archive.pickled)) == archive.gave


def test_a_released_store_and_seed_give_what_they_gave(archive):
    now = released.given(released.objects("loader", archive.store))
    assert now.pop("state").items() >= archive.gave.pop("state").items()
    assert now == archive.gave


def test_a_released_state_resumes_where_it_was(archive):
    loader = Loader(np.arange(50), 4, shuffle=True, rank=1, world_size=3)
    loader.load_state_dict(pickle.loads(archive.pickled)["state"])
    assert released.given({"resumed": loader})["resumed"] == archive.gave["resumed"]
