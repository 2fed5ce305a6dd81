"""What users pickled with a released version loads in this one, and a seed keeps its order."""

import pickle

import pytest

from support import released


@pytest.fixture
def archive():
    with released.unpacked(__file__) as unpacked:
        yield unpacked


def test_released_pickles_give_what_they_gave(archive):
    assert released.given(pickle.loads(archive.pickled)) == archive.gave


def test_a_released_store_and_seed_give_what_they_gave(archive):
    assert released.given(released.objects("core", archive.store)) == archive.gave
