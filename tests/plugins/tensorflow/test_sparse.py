import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf

import crossdock as cd
from support.processes import is_mapped

DENSE = np.array([[0, 2, 0, 1], [3, 0, 0, 0], [0, 4, 5, 0], [6, 0, 0, 0]], np.float64)


def parts(tensor):
    return tensor.dtype, *(
        part.numpy().tolist() for part in (tensor.indices, tensor.values, tensor.dense_shape)
    )


@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "dia", "lil", "dok"])
def test_every_scipy_format_arrives_in_canonical_order(store, get, layout, kind):
    found = get(store.put(getattr(scipy.sparse, f"{layout}_{kind}")(DENSE)))
    assert found.dtype == tf.float64
    np.testing.assert_array_equal(tf.sparse.to_dense(found), DENSE)  # which refuses any other order


def test_duplicates_are_summed_as_scipy_means_them():
    matrix = scipy.sparse.coo_array(([1, 2, 4], ([1, 0, 1], [0, 1, 0])), shape=(2, 2))
    assert parts(cd.convert(matrix, framework="tensorflow")) == (tf.int64, [[0, 1], [1, 0]], [2, 5], [2, 2])
    assert matrix.data.tolist() == [1, 2, 4]


def test_values_in_canonical_order_are_not_copied(store, get):
    found = get(store.put(scipy.sparse.eye_array(1 << 17, format="csr")))
    assert is_mapped(np.asarray(found.values).ctypes.data)


@pytest.mark.parametrize("dense", [DENSE, DENSE[0], DENSE.reshape(2, 2, 4), np.zeros((2, 0))])
def test_a_sparse_tensor_is_a_scipy_array_by_default(store, get, dense):
    tensor = tf.sparse.from_dense(dense)
    oid = store.put(tensor)
    assert type(store.get(oid)) is scipy.sparse.coo_array
    np.testing.assert_array_equal(store.get(oid).toarray(), dense, strict=True)
    assert parts(get(oid)) == parts(tensor)


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16, tf.bfloat16, tf.string])
def test_a_sparse_tensor_comes_back_entry_for_entry(store, get, dtype):
    values = tf.constant(["a", "", "c"] if dtype == tf.string else [1, 0, 3], dtype)
    tensor = tf.SparseTensor([[1, 2**40], [0, 0], [0, 0]], values, [2, 2**41])
    assert parts(get(store.put(tensor))) == parts(tensor)
    assert store.verify() == []


@pytest.mark.parametrize("index", [[0, 2], [-1, 0]])
def test_indices_outside_the_shape_are_refused(store, index):
    with pytest.raises(cd.ConversionError, match="outside"):
        store.put(tf.SparseTensor([index], [1.0], [2, 2]))
