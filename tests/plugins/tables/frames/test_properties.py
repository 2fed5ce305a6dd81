"""Seeded round trips of generated frames and Arrow arrays."""

import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from support.corpus import arrow_arrays, objects, pandas_columns, pandas_indexes
from support.generated import PLAIN, assert_comes_back, steps

COLUMNS, INDEXES, ARROW = pandas_columns(), pandas_indexes(), arrow_arrays()


THREE = st.one_of(
    st.sampled_from(list(COLUMNS)).map(COLUMNS.get),
    arrays.arrays(st.sampled_from(["?", "u1", "i8", "f2", "f8", "c8", "M8[ns]", "m8[ms]"]), 3),
    st.lists(PLAIN, min_size=3, max_size=3).map(lambda items: objects(*items)),
    st.lists(st.none() | st.text(), min_size=3, max_size=3).map(lambda items: pd.Series(items).array),
)


@given(st.data(), st.lists(THREE, max_size=6), st.sampled_from(list(INDEXES)), steps(3))
def test_frames(store, data, columns, index, rows):
    series = [pd.Series(column, dtype=object if column.dtype == object else None) for column in columns]
    frame = pd.DataFrame(dict(enumerate(series)), pd.RangeIndex(3)).set_axis(INDEXES[index]).iloc[rows]
    labels = data.draw(
        st.lists(st.sampled_from(["a", 1, ("a", 1), None, 0.5]), min_size=len(series), max_size=len(series))
    )
    frame.columns = pd.Index(objects(*labels), dtype=object, tupleize_cols=False)
    assert_comes_back(store, frame)


@st.composite
def arrow_slices(draw):
    """A slice of an array that holds a slice, so that offsets pile up at every level."""

    def cut(array):
        start = draw(st.integers(0, len(array)))
        return array.slice(start, draw(st.integers(0, len(array) - start)))

    array = cut(ARROW[draw(st.sampled_from(list(ARROW)))])
    for wrapping in draw(st.lists(st.sampled_from(["list", "struct", "fixed", "view"]), max_size=2)):
        ends = sorted(draw(st.lists(st.integers(0, len(array)), min_size=1, max_size=12)))
        if wrapping == "list":
            array = pa.ListArray.from_arrays(ends, array)
        elif wrapping == "view":
            starts = draw(st.permutations(ends))
            array = pa.ListViewArray.from_arrays(
                starts, [min(2, len(array) - start) for start in starts], array
            )
        elif wrapping == "fixed":
            array = pa.FixedSizeListArray.from_arrays(array.slice(0, len(array) // 2 * 2), 2)
        else:
            mask = pa.array(draw(arrays.arrays(bool, len(array))))
            array = pa.StructArray.from_arrays([array], ["f"], mask=mask)
        array = cut(array)
    return array


@given(st.lists(arrow_slices(), min_size=3, max_size=3))
def test_arrow_slices(store, slices):
    assert_comes_back(store, slices)
