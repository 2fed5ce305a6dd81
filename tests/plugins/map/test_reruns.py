"""Finished work is not done again."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
from crossdock_map._inputs import digest
from support.processes import started


class Counted:
    """A function that notes the rows that it gets, and fails at `fault`."""

    def __init__(self, fault=None):
        self.rows, self.fault = [], fault

    def __call__(self, batch):
        if self.fault in batch["n"]:
            raise RuntimeError("no")
        self.rows += batch["n"].tolist()
        return {"square": batch["n"] ** 2}


def computed(source, **options):
    """The rows that a call computes, whose result must be right."""
    options = {"columns": ["n"], "batch_size": 10, "name": "squares", "key": 1} | options
    result = cd.get(cd.map(source, function := Counted(), **options))
    assert np.array_equal(result["square"], np.asarray(cd.get(source)["n"]) ** 2)
    return function.rows


@pytest.mark.parametrize("attach", [True, False])
def test_only_batches_whose_input_has_changed_are_computed(store, attach):
    def rows_for(table):
        return computed(cd.put(table, name="source"), attach=attach)

    n = np.arange(95)
    assert rows_for(pa.table({"n": n})) == [*range(95)]
    first = store.handle("squares").id
    assert (computed("source", attach=attach), store.handle("squares").id) == ([], first)
    assert rows_for(pd.DataFrame({"other": -n, "n": n})) == []
    assert rows_for(pa.table({"n": pa.chunked_array([n[:33], np.arange(33, 103)])})) == [*range(90, 103)]
    assert rows_for(pa.table({"n": np.r_[n[:50], 7, n[51:90]]})) == [7, *range(51, 60)]
    store.gc()
    assert rows_for(pa.table({"n": n[20:50]})) == []
    assert [entry.name for entry in store.ls()] == ["source", "squares"]


def test_another_key_name_or_option_computes_anew(numbers):
    assert len(computed(numbers, key={"a": 1, "b": 2})) == 100
    assert computed(numbers, key={"b": 2, "a": 1}) == []
    for other in ({"key": 2}, {"key": None}, {"name": "other"}, {"attach": False}, {"columns": None}):
        computed(numbers)
        assert len(computed(numbers, **other)) == 100


def test_a_replaced_coding_computes_anew():
    cd.put(pd.DataFrame({"x": [1.0, 3.0]}), name="new")
    for train, expected in (([0.0, 2.0], [0, 2]), ([2.0, 4.0], [-2, 0])):
        cd.put(cd.tabular.coding(pd.DataFrame({"x": train, "y": 0}), label="y", scale=True), name="coding")
        result = cd.map("new", lambda x: {"scaled": x[:, 0]}, like="coding", name="scored", key=1)
        assert cd.get(result)["scaled"].tolist() == expected


def test_after_a_failure_the_finished_batches_stay_and_are_listed(store, numbers):
    options = {"columns": ["n"], "batch_size": 1, "name": "sq[u]ares", "key": 1}
    cd.put("old", name="sq[u]ares")
    for fault in (1, 71):
        with pytest.raises(cd.CrossdockError, match=f"row {fault},"):
            cd.map(numbers, Counted(fault), **options)
    assert cd.get("sq[u]ares") == "old"
    cd.delete(store.ls("*.unfinished/*")[0])
    assert computed(numbers, **options) == [0, *range(71, 100)]
    assert store.ls("*.unfinished/*") == []


def test_of_processes_that_ask_at_once_one_builds(numbers):
    code = """
        def slow(batch):
            print("building", flush=True)
            input()
            return {"square": batch["n"] ** 2}
        print("asking", flush=True)
        print(cd.map("numbers", slow, name="squares", key=1).id)
    """
    with started(code) as first:
        assert [first.stdout.readline() for _ in range(2)] == ["asking\n", "building\n"]
        with started(code) as second:
            assert second.stdout.readline() == "asking\n"
            assert first.communicate("\n")[0] == second.communicate()[0] == cd.ls("squares")[0].id + "\n"


TEXT, INTEGER = st.text("ab", max_size=2), st.integers(-1, 1)
KINDS = [
    (pa.string(), TEXT),
    (pa.dictionary(pa.int8(), pa.string()), TEXT),
    (pa.int64(), INTEGER),
    (pa.list_(pa.string()), st.lists(st.none() | TEXT, max_size=2)),
    (
        pa.list_(pa.list_(pa.int8())),
        st.lists(st.none() | st.lists(st.none() | INTEGER, max_size=2), max_size=2),
    ),
    (
        pa.struct({"a": pa.string(), "b": pa.int8()}),
        st.fixed_dictionaries({"a": TEXT, "b": st.none() | INTEGER}),
    ),
]


@settings(max_examples=200)
@given(st.data())
def test_two_batches_have_one_hash_only_if_their_values_are_equal(data):
    type, values = data.draw(st.sampled_from(KINDS))
    one, other, before = (data.draw(st.lists(st.none() | values, min_size=1, max_size=3)) for _ in range(3))

    def hashed(*chunks, skip=0):
        return digest({"a": pa.chunked_array([pa.array(chunk, type) for chunk in chunks])[skip:]}, b"")

    assert hashed(one) == hashed(before + one, skip=len(before)) == hashed(one[:1], one[1:])
    assert (hashed(one) == hashed(other)) == (one == other)
