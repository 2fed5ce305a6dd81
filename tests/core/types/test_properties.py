"""Seeded round trips of generated values."""

import numpy as np
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from support.corpus import objects
from support.generated import PLAIN, assert_comes_back, steps
from support.sameness import assert_same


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
