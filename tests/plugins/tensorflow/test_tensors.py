import gc

import keras
import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import crossdock as cd
from support.processes import bytes_in, is_mapped

DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128", "bfloat16"),
]


def address(tensor):
    return np.asarray(tf.bitcast(tensor, tf.uint16) if tensor.dtype == tf.bfloat16 else tensor).ctypes.data


@pytest.mark.parametrize("dtype", [*DTYPES, "float8_e4m3fn", "float8_e5m2", "int4"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_a_tensor_keeps_its_dtype_shape_and_values(store, get, dtype, shape):
    array = np.asarray(
        np.arange(1, 7)[: int(np.prod(shape))].reshape(shape), getattr(ml_dtypes, dtype, dtype)
    )
    oid = store.put(tf.convert_to_tensor(array))
    tensor = get(oid)
    assert isinstance(tensor, tf.Tensor)
    assert tensor.dtype.name == dtype
    for found in (np.asarray(tensor.numpy()), store.get(oid)):
        assert (found.dtype, found.shape, found.tobytes()) == (array.dtype, shape, array.tobytes())


@pytest.mark.parametrize("dtype", DTYPES)
def test_get_makes_no_copy(store, get, dtype):
    assert is_mapped(address(get(store.put(np.ones(1 << 20, dtype)))))


@given(
    hnp.arrays(
        hnp.integer_dtypes() | hnp.floating_dtypes() | hnp.complex_number_dtypes() | hnp.boolean_dtypes(),
        hnp.array_shapes(min_dims=0, min_side=0, max_side=4),
    ),
    st.sampled_from(["as is", "transposed", "reversed", "read-only"]),
)
def test_any_layout_and_byte_order_keeps_its_values(array, layout):
    array = {"transposed": array.T, "reversed": np.asarray(np.flip(array))}.get(layout, array)
    array.flags.writeable = layout != "read-only"
    found = np.asarray(cd.convert(array, framework="tensorflow"))
    np.testing.assert_array_equal(found, array.astype(array.dtype.newbyteorder("=")), strict=True)


def test_unaligned_memory_never_reaches_tensorflow(run_tensorflow):
    """Each of these would abort the process."""
    printed = run_tensorflow("""
        import pandas as pd, pyarrow as pa
        cd.use("tensorflow")
        total = lambda tensor: float(tf.reduce_sum(tf.cast(tensor + tensor, tf.float64)))
        sums = set()
        for dtype in (np.float32, np.float64, tf.bfloat16.as_numpy_dtype):
            for start in range(33):
                ones = np.ones(1000 + start, dtype)[start:]
                sums.add(total(cd.convert(ones)))
                if dtype is np.float32:
                    sums |= {total(cd.convert(c)) for c in (pd.Series(ones, copy=False), pa.array(ones))}
        frame = pd.DataFrame(np.ones((50_001, 5), np.float32), columns=list("abcde"))
        for batch in cd.get(cd.put(frame), batch_size=1001, drop_last=True):
            sums |= {total(column) - 2 for column in batch.values()}
        print(sums)
    """)
    assert printed == "{2000.0}"


@pytest.mark.parametrize("make", [tf.Variable, keras.Variable])
@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
def test_a_variable_is_stored_as_its_value(store, get, make, dtype):
    variable = make(tf.constant([1.5, 2.5], dtype), dtype=dtype)
    oid, converted = store.put(variable), cd.convert(variable)
    variable.assign_add(tf.ones(2, dtype))
    assert get(oid).dtype.name == dtype
    assert get(oid).numpy().tolist() == converted.tolist() == [1.5, 2.5]


def test_a_variable_made_from_a_get_changes_nothing_else(store, get):
    oid = store.put(np.ones(1 << 18, np.float32))
    tensor = get(oid)
    variable = tf.Variable(tensor)
    variable.assign_add(tensor)
    variable.scatter_nd_update([[0]], [7.0])
    assert variable.numpy()[:2].tolist() == [7, 2]
    assert tensor.numpy().max() == store.get(oid).max() == 1


def test_a_tensor_holds_its_object_as_long_as_it_lives(store, get):
    oid = store.put(np.arange(1 << 18))
    tensor = get(oid)
    store.delete(oid)
    gc.collect()
    assert int(tensor[-1]) == (1 << 18) - 1
    del tensor
    store.gc()
    assert bytes_in(store.path) == 0


@pytest.mark.parametrize("text", [b"a\0", [[b"", b"\xff\0"], [b"caf\xc3\xa9", b"\0x"]], []])
def test_string_tensors_keep_every_byte(store, get, text):
    found = get(store.put(tf.constant(text, tf.string)))
    assert found.dtype == tf.string
    assert np.asarray(found).tolist() == text


@pytest.mark.parametrize("dtype", ["U", ">U4", object])
def test_numpy_text_becomes_utf8(store, get, dtype):
    found = get(store.put(np.array([["a", "é"], ["", "long"]], dtype).T))
    assert found.numpy().tolist() == [[b"a", b""], ["é".encode(), b"long"]]


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.zeros(2, "M8[s]"), "datetime64"),
        (np.zeros(2, "m8[s]"), "timedelta64"),
        (np.zeros(2, np.longdouble), "no dtype"),
        (np.zeros(2, [("qint8", "i1")]), "no dtype"),
        (np.zeros(2, "V2"), "no dtype"),
        (np.zeros(2, ml_dtypes.float8_e8m0fnu), "float8_e8m0fnu"),
        (np.array(["a", None], object), "NoneType"),
        (np.array([1, 2], object), "int"),
        (np.array(["\ud800"], object), "Unicode"),
    ],
)
def test_what_tensorflow_lacks_is_an_error_that_names_the_key(store, get, array, words):
    with pytest.raises(cd.ConversionError, match=rf"\['bad'\].*{words}"):
        get(store.put({"good": np.ones(2), "bad": array}))


def test_tensors_without_plain_values_are_refused(store):
    with pytest.raises(cd.ConversionError, match="qint8"):
        store.put(tf.constant([1], tf.qint8))
    with pytest.raises(cd.ConversionError, match="resource"):
        store.put(tf.Variable(1).handle)
    with pytest.raises(cd.ConversionError, match="RaggedTensor"):
        store.put(tf.ragged.constant([[1], []]))
    with tf.Graph().as_default(), pytest.raises(cd.ConversionError, match="symbolic"):
        store.put(tf.constant(1))
    assert store.ls() == []


@pytest.mark.parametrize(
    "make", [pd.Series, pa.array, lambda values: pa.chunked_array([values[:1], values[1:]])]
)
def test_a_column_is_a_tensor(store, get, make):
    assert get(store.put(make([1, 2**60 + 1]))).numpy().tolist() == [1, 2**60 + 1]
    assert get(store.put(make(["a", "é"]))).numpy().tolist() == [b"a", "é".encode()]
    gappy = store.put(make([1.5, None]))
    with pytest.raises(cd.ConversionError, match="missing="):
        get(gappy)
    np.testing.assert_array_equal(get(gappy, missing=0, dtype="float32"), np.float32([1.5, 0]), strict=True)


def test_options_reach_the_members_of_a_dict(store, get):
    oid = store.put({"rows": pd.DataFrame({"a": [1, 2, 3]}), 5: {"t": np.ones(2), "n": 1}})
    found = get(oid, batch_size=2)
    assert (len(found["rows"]), found[5]["t"].dtype, found[5]["n"]) == (2, tf.float64, 1)
    with pytest.raises(TypeError, match="batch_sise"):
        get(oid, batch_sise=2)
