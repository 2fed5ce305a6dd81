"""Small partitions are merged before they are resolved, and the result does not show it."""

import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
from crossdock._types.partitions import merging
from crossdock._types.partitions.frames import concatenated
from support.corpus import arrow_arrays, objects, pandas_columns, pandas_indexes
from support.pieces import assembled
from support.sameness import assert_same

COLUMNS, INDEXES, ARROW = pandas_columns(), pandas_indexes(), arrow_arrays()
COLUMNS |= {"text in objects": objects("a", "é,", "]"), "flags in objects": objects(True, None, False)}
ROWS = [slice(0, 1), slice(1, 3), slice(0, 3), slice(2, 3), slice(None, None, -1), slice(1, 1)]


def frame_of(columns, index):
    series = [pd.Series(each, dtype=object if each.dtype == object else None) for each in columns]
    return pd.DataFrame(dict(enumerate(series)), pd.RangeIndex(3)).set_axis(index)


def assert_as_one_by_one(store, parts):
    handles = [store.stage(part) for part in parts]
    whole = store.assemble(handles, name="whole")
    try:
        expected = concatenated([store.get(handle) for handle in handles])
    except Exception:  # pandas cannot join these at all
        with pytest.raises(cd.CrossdockError):
            store.get(whole)
    else:
        assert_same(store.get(whole), expected)


@pytest.mark.parametrize("kind", COLUMNS)
def test_every_kind_of_column(store, kind):
    frame = frame_of([COLUMNS[kind]], pd.RangeIndex(3))
    assert_as_one_by_one(store, [frame, frame[:1], frame[1:]])


@pytest.mark.parametrize("kind", INDEXES)
def test_every_kind_of_index(store, kind):
    series = pd.Series([1, 2, 3], INDEXES[kind], name="n")
    assert_as_one_by_one(store, [series, series.iloc[:1], series.iloc[1:]])


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
@pytest.mark.parametrize("freq", ["D", "B", "MS", pd.offsets.Hour(24), pd.DateOffset(months=1)])
def test_times_keep_their_frequency_only_where_they_follow_each_other(store, zone, freq):
    series = pd.Series(range(8), pd.date_range("2021-03-26", periods=8, freq=freq, tz=zone))
    for starts in ([0, 2, 4, 6], [0, 2, 6], [0, 4, 6], [2, 4, 0]):
        assert_as_one_by_one(store, [series.iloc[start : start + 2] for start in starts])
    assert_as_one_by_one(store, [series.iloc[start : start + 1] for start in range(5)])


def varied(part, draw):
    """With one of the differences that partitions may have."""
    part = part.copy()
    change = draw.randrange(12)
    if change < 2:
        part.attrs = {"source": [change]}
    elif change == 2:
        part.columns = part.columns.rename("other")
    elif change < 6:
        for at in np.flatnonzero([isinstance(each, pd.CategoricalDtype) for each in part.dtypes]):
            part.isetitem(at, part.iloc[:, at].array.remove_unused_categories())
    return part


@pytest.mark.parametrize("seed", range(60))
def test_any_frames(store, monkeypatch, seed):
    monkeypatch.setattr(merging, "_MOST", 3)
    draw = random.Random(seed)
    columns = draw.choices([*COLUMNS.values(), *[pd.Categorical(list("cab"))] * 9], k=draw.randrange(4))
    frame = frame_of(columns, draw.choice([*INDEXES.values(), *[pd.RangeIndex(3)] * 9]))
    frame.attrs = draw.choice([{}, {"source": [0]}])
    assert_as_one_by_one(store, [varied(frame.iloc[rows], draw) for rows in draw.choices(ROWS, k=7)])


def test_arrow_tables_of_every_type(store):
    for array in ARROW.values():
        table = pa.table({"a": array, "row": np.arange(len(array))})
        batches = table.to_batches()
        parts = [
            table,
            table[:1],
            table[1:],
            table[:0],
            *batches,
            *batches,
            table.replace_schema_metadata({"k": "v"}),
        ]
        each = [store.get(store.stage(part)) for part in parts]
        expected = pa.concat_tables([one if isinstance(one, pa.Table) else pa.table(one) for one in each])
        assert_same(store.get(assembled(parts)), expected)


def test_partitions_that_differ_only_in_their_rows_become_one_node(store):
    whole = pd.DataFrame(
        {
            "number": np.arange(600.0),
            "nullable": pd.array([1, None] * 300, "Int8"),
            "text": [f"row {at}" for at in range(600)],
            "category": pd.Categorical(["a", "b"] * 300),
            "when": pd.date_range("2020", periods=600, tz="UTC"),
        }
    )
    parts = [whole[start:stop] for start, stop in [(0, 1), (1, 100), (100, 600)]]
    (node,) = merging.merged(store.stage(part).open() for part in parts)
    assert_same(cd.convert(node), whole)
