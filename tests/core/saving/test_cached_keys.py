"""A key that stands for a vast value is refused before it is spelled out."""

import pytest

import crossdock as cd


@pytest.mark.parametrize("levels", [24, 40])
def test_a_key_that_repeats_its_parts_is_refused(store, levels):
    key = [1]
    for _ in range(levels):
        key = [key, key]
    with pytest.raises(cd.ArgumentTypeError, match=r"key= .* repeat more than 1,000,000 values"):
        store.cached("x", lambda: 1, key=key)
    assert store.ls() == []


def test_a_few_repeats_are_no_fault(store):
    assert store.cached("x", lambda: 1, key=[[1, 2]] * 1000) == 1
