"""Seeded round trips of generated values."""

import datetime as dt
from collections import OrderedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from support.corpus import arrow_arrays, objects, pandas_columns, pandas_indexes
from support.sameness import assert_same

ZONES = (
    st.none()
    | st.timezones()
    | st.builds(dt.timezone, st.timedeltas(-dt.timedelta(hours=23), dt.timedelta(hours=23)))
)
TEXT = st.text(st.characters() | st.characters(categories=["Cs"]))
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.complex_numbers(),
    TEXT,
    st.binary(),
    st.dates(),
    st.times(timezones=ZONES),
    st.datetimes(dt.datetime(2, 1, 1), dt.datetime(9998, 1, 1), timezones=ZONES),
    st.timedeltas(),
    st.decimals().filter(lambda number: not number.is_snan()),
    st.uuids(),
)
KEYS = st.recursive(
    SCALARS, lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=2), max_leaves=4
)


def containers(inner):
    lists, dicts = st.lists(inner, max_size=4), st.dictionaries(KEYS | TEXT, inner, max_size=4)
    return lists | lists.map(tuple) | dicts | dicts.map(OrderedDict) | st.sets(KEYS, max_size=3)


PLAIN = st.recursive(SCALARS | st.binary().map(bytearray), containers, max_leaves=12)


def steps(length):
    return st.builds(
        slice, st.integers(0, length), st.none() | st.integers(0, length), st.sampled_from([1, 2, -1])
    )


def assert_comes_back(store, value):
    store.put(value, name="x")
    for _ in range(3):  # the last goes by a plan
        assert_same(store.get("x"), value)


@given(PLAIN)
def test_plain_values(store, value):
    assert_comes_back(store, value)


@given(st.lists(PLAIN, min_size=1, max_size=3))
def test_plain_values_packed_or_in_an_object_array(store, items):
    value = objects(*items), items + [items[0] if len(repr(items[0])) < 30 else None] * 1000
    assert_comes_back(store, value)


@given(st.data(), arrays.nested_dtypes(max_leaves=4), arrays.array_shapes(min_dims=0, max_dims=4, min_side=0))
def test_arrays_of_any_dtype_and_strides(store, data, dtype, shape):
    array = data.draw(arrays.arrays(dtype, shape))
    array = array[(*(data.draw(steps(length)) for length in array.shape), ...)]
    array = array.transpose(data.draw(st.permutations(range(array.ndim))))
    assert_comes_back(store, array)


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


@given(
    arrays.arrays(
        st.sampled_from(["?", "i1", "f4", "c16"]),
        arrays.array_shapes(min_dims=2, max_dims=2),
        elements=st.booleans(),
    ),
    st.sampled_from(["csr", "csc", "coo", "bsr", "dia", "lil", "dok"]),
    st.sampled_from(["matrix", "array"]),
)
def test_sparse_matrices(store, dense, layout, kind):
    matrix = getattr(scipy.sparse, f"{layout}_{kind}")(dense)
    got = store.get(store.put(matrix, name="x"))
    assert_same(got, matrix)
    np.testing.assert_array_equal(got.toarray(), dense)
