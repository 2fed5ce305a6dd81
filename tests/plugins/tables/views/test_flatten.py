"""`flatten=` lays the lists of a column end to end, and windows of that pack tokens."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from support.processes import is_mapped

LISTS = [list(range(10 * row, 10 * row + row % 5)) for row in range(40)]
TABLE = pa.table({"row": range(40), "ids": pa.array(LISTS, pa.list_(pa.uint16()))})


def items(rows):
    return [item for row in rows for item in LISTS[row]]


def in_partitions(store, edges=(0, 7, 7, 8, 25, 40)):
    return store.assemble([store.stage(TABLE[start:stop]) for start, stop in itertools.pairwise(edges)])


SOURCES = {
    "arrow": lambda store: TABLE,
    "partitions": in_partitions,
    "pandas arrays": lambda store: TABLE.to_pandas(),
    "pandas lists": lambda store: pd.DataFrame({"row": range(40), "ids": LISTS}),
    "pandas with arrow": lambda store: TABLE.to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize(
    "rows", [slice(None), slice(3, 30), slice(None, None, -1), [9, 2, 9, 31], []], ids=str
)
@pytest.mark.parametrize("source", SOURCES)
def test_it_is_the_items_of_the_chosen_rows(store, source, rows, tmp_path):
    view = cd.view(SOURCES[source](store), rows=rows, flatten="ids")
    expected = items(np.arange(40)[rows])
    assert cd.get(view).tolist() == cd.get(cd.put(view)).tolist() == expected
    assert cd.get(cd.view(view, rows=slice(2, 9))).tolist() == expected[2:9]
    if expected:
        assert cd.get(view).dtype == ("int64" if source == "pandas lists" else "uint16")
    cd.save(view, tmp_path / "ids.crossdock")
    assert cd.load(tmp_path / "ids.crossdock").tolist() == expected


@pytest.mark.parametrize("step", [None, 1, 3])
@pytest.mark.parametrize("rows", [slice(None), slice(1, None, 2)], ids=str)
@pytest.mark.parametrize("source", ["arrow", "partitions"])
def test_windows_pack_the_items_across_lists_and_partitions(store, source, rows, step):
    packed = cd.view(SOURCES[source](store), rows=rows, flatten="ids", window=7, step=step)
    twin = cd.view(np.array(items(np.arange(40)[rows]), "uint16"), window=7, step=step)
    assert cd.get(packed).tolist() == cd.get(twin).tolist()
    options = {"framework": "numpy", "batch_size": 4, "shuffle": True, "seed": 1}
    batches = pickle.loads(pickle.dumps(cd.get(packed, **options)))
    assert [each.tolist() for each in batches] == [each.tolist() for each in cd.get(twin, **options)]


def test_lists_that_lie_end_to_end_are_not_copied(store):
    store.put(pa.table({"ids": pa.array([np.arange(50_000)] * 2)}), name="documents")
    view = cd.view("documents", flatten="ids")
    assert is_mapped(cd.get(view).ctypes.data)
    assert view.open().members["base"].open().members.keys() == {"base"}


def test_a_null_list_is_empty_and_items_may_be_vectors(store):
    table = pa.table({"ids": [[1], None, [2, 3]], "points": [[[1.0, 2.0]], [], [[3.0, 4.0], [5.0, 6.0]]]})
    assert cd.get(cd.view(table, flatten="ids")).tolist() == [1, 2, 3]
    assert cd.get(cd.view(table, flatten="points")).tolist() == [[1, 2], [3, 4], [5, 6]]
    assert cd.get(cd.view(table, rows=[2, 0], flatten="points")).tolist() == [[3, 4], [5, 6], [1, 2]]


def test_each_part_is_packed_by_itself(store):
    for part in cd.split(TABLE, [0.5, 0.5]):
        packed, expected = cd.view(part, flatten="ids", window=3), items(cd.get(part)["row"].to_pylist())
        assert cd.get(packed).ravel().tolist() == expected[: len(expected) // 3 * 3]


def test_the_items_of_repeated_rows_are_not_split(store):
    with pytest.raises(cd.ArgumentValueError, match="Split the table first"):
        cd.split(cd.view(TABLE, rows=[4, 9, 4], flatten="ids", window=2), [0.5, 0.5])


@pytest.mark.parametrize(
    ("column", "words"),
    [([1, 2], "holds int64, not lists"), ([["a"], []], "hold string"), ([[1, None], [2]], "hold nulls")],
)
def test_what_is_not_lists_of_numbers_is_refused(store, column, words):
    with pytest.raises(cd.ConversionError, match=f"'ids'.*{words}"):
        cd.view(pa.table({"ids": column}), flatten="ids")


def test_a_wrong_name_or_source_is_refused(store):
    with pytest.raises(cd.ConversionError, match="flatten= names the column 'id'"):
        cd.view(TABLE, flatten="id")
    with pytest.raises(cd.ConversionError, match="flatten= needs named columns"):
        cd.view(np.arange(4), flatten="ids")
