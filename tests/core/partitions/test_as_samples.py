"""Partitions give a model what the table in one piece would, on every host."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.pieces import assembled
from support.sameness import assert_same
from support.spreading import spread

FRAME = pd.DataFrame(
    {
        "mass": [1.5, 2.5, 3.5, 4.5, 5.5],
        "count": pd.array([1, 2, 3, None, 5], "Int64"),
        "town": pd.Series(["z", "m", None, None, "a"], dtype=object),
        "size": pd.Categorical(list("LSSLM"), ["S", "M", "L"]),
        "vector": [np.array([n, -n], "f4") for n in range(5)],
        "kind": list("yyxwx"),
    }
)


def samples(store, name, **options):
    with cd.resolver_context({"crossdock::GlobalDataFrame": cd.tabular.samples}) as resolvers:
        for typename in (*cd.tabular.TABLES, *cd.tabular.COLUMNS):
            resolvers.register(typename, cd.tabular.samples)
        return store.get(name, **options)


@pytest.mark.parametrize(
    "form", [lambda frame: frame, lambda frame: pa.Table.from_pandas(frame, preserve_index=False)]
)
@pytest.mark.parametrize(
    "options",
    [
        {"label": "kind", "missing": -1},
        {"label": ["kind", "size"], "weight": "mass", "missing": "nan"},
        {"label": "kind", "data": "vector"},
        {"missing": "nan"},
        {"label": "mass", "stack": False, "missing": 0},
    ],
)
def test_partitions_give_what_the_whole_table_gives(store, form, options):
    table = form(FRAME)
    store.put(table, name="one")
    assembled([table[a:b] for a, b in ((0, 2), (2, 2), (2, 4), (4, 5))], name="parts")
    whole, parts = samples(store, "one", **options), samples(store, "parts", **options)
    assert parts.coding == whole.coding
    assert_same(pickle.loads(pickle.dumps(parts)).take(range(5)), whole.take(range(5)))
    assert len(pickle.dumps(parts)) < 1000


def test_partitions_of_a_series_are_one_column(store):
    assembled([FRAME.mass[:2], FRAME.mass[2:]], name="parts")
    assert samples(store, "parts").arrays.tolist() == FRAME.mass.tolist()


def test_like_can_name_partitions(store):
    assembled([FRAME[:2], FRAME[2:]], name="train")
    store.put(FRAME[4:], name="test")
    x, y = samples(store, "test", label="kind", features=["town"], like="train").arrays
    assert (x.tolist(), y.tolist()) == ([[0]], [1])
    assert cd.tabular.coding("train", label="kind").classes == ["w", "x", "y"]


def test_a_fault_names_its_partition(store):
    assembled([FRAME[:2], FRAME[2:]], name="parts")
    with pytest.raises(cd.ConversionError, match="'parts', partition 1: column 'count'"):
        samples(store, "parts", label="kind")


def test_hosts_with_different_values_give_them_the_same_codes(memory_path):
    parts = [
        pd.DataFrame({"text": text, "category": pd.Categorical(text), "y": text})
        for text in (["q", "b"], ["a", "q"])
    ]
    oid, (first, second) = spread(memory_path, parts, [0, 1])
    with pytest.raises(cd.ConversionError, match="local=True"):
        samples(first, oid, label="y")
    one, two = (samples(host, oid, label="y", local=True) for host in (first, second))
    assert one.coding == two.coding
    assert [field.tolist() for field in one.arrays] == [[[2, 2], [1, 1]], [2, 1]]
    assert [field.tolist() for field in two.arrays] == [[[0, 0], [2, 2]], [0, 2]]


def test_too_many_values_to_share_need_like(memory_path):
    words = [f"w{number}" for number in range(3000)]
    halves = [words[:1500], words[1500:]]
    parts = [pd.DataFrame({"free": half, "known": pd.Categorical(half, words), "y": 1}) for half in halves]
    oid, (_, second) = spread(memory_path, parts, [0, 1])
    with pytest.raises(cd.ConversionError, match=r"'free' has over 1,000 values.*like="):
        samples(second, oid, label="y", local=True)
    assert samples(second, oid, label="y", exclude="free", local=True).arrays[0][0].tolist() == [1500]
    like = cd.tabular.Coding(features=["free"], categories={"free": words})
    assert samples(second, oid, label="y", like=like, local=True).arrays[0][0].tolist() == [1500]


@pytest.mark.parametrize(
    ("declared", "whole"),
    [
        ([[1], [0, 1]], [0, 1]),
        ([["b", "d"], ["a", "c"]], ["a", "b", "c", "d"]),
        ([["lo", "hi"], ["lo", "mid", "hi"]], ["lo", "mid", "hi"]),
        ([["z", "a"], ["m"]], ["z", "a", "m"]),
        ([[1], ["a"]], [1, "a"]),
    ],
)
def test_differing_categories_get_one_order_everywhere(store, memory_path, declared, whole):
    parts = [pd.DataFrame({"x": 0.0, "y": pd.Categorical(each, each)}) for each in declared]
    assembled(parts, name="parts")
    oid, (_, host) = spread(memory_path, parts, [0, 1])
    assert store.get("parts").y.cat.categories.tolist() == whole
    assert samples(store, "parts", label="y").coding.classes == whole
    assert samples(host, oid, label="y", local=True).coding.classes == whole
