import pytest

import crossdock as cd
from support.corpus import corpus
from support.processes import files_in
from support.sameness import assert_same

VALUES = corpus()


@pytest.mark.parametrize("name", VALUES)
def test_comes_back_exactly(store, name):
    value = VALUES[name]
    oid = store.put(value)
    for _ in range(4):  # the later ones go by a plan
        assert_same(store.get(oid), value)
    assert_same(cd.convert(value), value)
    assert store.verify() == []


def test_an_object_is_freed_without_the_cycle_collector(store, no_cycle_collector):
    store.put(VALUES, name="all")
    got = store.get("all")
    store.delete("all")
    assert files_in(store.path)
    del got
    assert files_in(store.path) == []


def test_put_changes_no_value(store):
    store.put(VALUES)
    assert_same(VALUES, corpus())
