"""A seed keeps the order that it gave in a released version, and that version's states resume."""

import numpy as np

from crossdock_loader import Loader
from support.released import first, states


def test_a_released_store_and_seed_give_what_they_gave(unpack, tmp_path):
    first.assert_as_then(tmp_path, unpack("pickles-version-1"), "loader")


def test_released_states_resume_where_they_were(unpack, tmp_path):
    gave = unpack("states-version-1")
    assert states.read(tmp_path, "loader") == gave


def test_a_state_that_counts_only_batches_resumes_where_it_was(unpack):
    gave = unpack("pickles-version-1")
    loader = Loader(np.arange(50), 4, shuffle=True, rank=1, world_size=3)
    loader.load_state_dict(gave["state"])
    assert first.given({"resumed": loader})["resumed"] == gave["resumed"]
