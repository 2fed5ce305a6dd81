"""A seed keeps the order that it gave in a released version, and that version's states resume."""

import pytest

from support.released import first, states, workers


def test_a_released_store_and_seed_give_what_they_gave(unpack, tmp_path):
    first.assert_as_then(tmp_path, unpack("pickles-version-1"), "torch")


def test_released_states_resume_where_they_were(unpack, tmp_path):
    gave = unpack("states-version-1")
    assert states.read(tmp_path, "torch") == gave


@pytest.mark.filterwarnings("ignore:'set_vital' is deprecated", "ignore:This DataLoader will create")
def test_the_released_states_of_workers_resume_where_they_were(unpack, tmp_path):
    gave = unpack("workers-version-1")
    assert workers.read(tmp_path) == gave
