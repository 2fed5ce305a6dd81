"""Datasets that a released version pickled load in this one, and a seed keeps its order."""

import pickle

from support import released


def test_released_pickles_give_what_they_gave(archive):
    assert released.given(pickle.loads(archive.pickled)) == archive.gave


def test_a_released_store_and_seed_give_what_they_gave(archive):
    assert released.given(released.objects("mxnet", archive.store)) == archive.gave
