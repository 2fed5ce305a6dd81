"""A seed keeps the order that it gave in a released version, and that version's states resume."""

from support.released import first, states


def test_a_released_store_and_seed_give_what_they_gave(unpack, tmp_path):
    first.assert_as_then(tmp_path, unpack("pickles-version-1"), "core")


def test_released_states_resume_where_they_were(unpack, tmp_path):
    gave = unpack("states-version-1")
    assert states.read(tmp_path, "numpy") == gave
