import ctypes

import mxnet as mx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from mxnet import nd

import crossdock as cd
from support.processes import files_in, is_mapped

DTYPES = ["bool", "int8", "uint8", "int32", "int64", "float16", "float32", "float64"]
GRID = np.arange(6.0).reshape(2, 3)


def address(array):
    pointer = ctypes.c_void_p()
    mx.base.check_call(mx.base._LIB.MXNDArrayGetData(array.handle, ctypes.byref(pointer)))
    return pointer.value


def assert_holds(got, expected):
    values = got.asnumpy()
    assert (values.dtype.name, values.shape) == (expected.dtype.name, expected.shape)
    assert values.tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_comes_back_without_a_copy(store, get, dtype):
    values = (np.arange(100_000) % 5).astype(dtype).reshape(-1, 4)
    array = nd.array(values, dtype=dtype)
    got = get(array)
    assert type(got) is nd.NDArray
    assert_holds(got, values)
    assert is_mapped(address(got)) == (dtype != "int8")
    assert store.get(store.put(array)).dtype == dtype


@pytest.mark.parametrize(
    "values",
    [
        np.array([2**60 + 1]),
        np.array([0.1]),
        np.array([1, 2], ">i4"),
        np.array(3.5),
        np.array(3, "i1"),
        np.zeros((0, 3)),
        np.zeros((0, 3), "i1"),
        GRID.T,
        GRID[::-1, ::2],
        np.broadcast_to(np.float32(1), (2, 2)),
    ],
)
def test_any_layout_keeps_its_values(get, values):
    for got in (get(values), cd.convert(values, framework="mxnet"), get(get(values))):
        assert_holds(got, values)


def test_views_and_the_layouts_of_mkldnn_are_put_by_value(get):
    assert_holds(get(nd.array(GRID, dtype="f8")[1]), GRID[1])
    x, weight = nd.random.normal(shape=(1, 16, 5, 5)), nd.random.normal(shape=(16, 16, 3, 3))
    expected = weight.asnumpy()
    out = nd.Convolution(x, weight, kernel=(3, 3), num_filter=16, no_bias=True)
    assert_holds(get(out), out.asnumpy())
    assert_holds(get(weight), expected)


def test_a_convolution_can_use_stored_weights(get):
    x, weight = nd.random.normal(shape=(1, 60, 5, 5)), nd.random.normal(shape=(60, 60, 3, 3))
    stored = get(weight)
    for _ in range(2):  # the first may rearrange the weights in place
        ours, theirs = (
            nd.Convolution(x, w, kernel=(3, 3), num_filter=60, no_bias=True) for w in (stored, weight)
        )
        assert_holds(ours, theirs.asnumpy())
    assert_holds(stored, weight.asnumpy())


def test_numpy_mode_gives_its_own_arrays(get, numpy_mode):
    got = get(mx.np.ones(100_000, dtype="int64"))
    assert (type(got), got.dtype, int(got.sum())) == (mx.np.ndarray, np.int64, 100_000)
    assert is_mapped(address(got))
    assert_holds(get(mx.np.array(2.5)) + 1, np.array(3.5, "f4"))


def test_writing_in_place_is_private(store):
    store.put(np.ones(100_000), name="a")
    with cd.for_mxnet():
        first, second = store.get("a"), store.get("a")
        first *= 2
        assert [each.sum().asscalar() for each in (first, second, store.get("a"))] == [2e5, 1e5, 1e5]


def test_convert_shares_memory_but_never_writes_to_what_is_read_only():
    array, column = np.zeros(1), pa.array([0.0])

    def add_one(value):
        converted = cd.convert(value, framework="mxnet")
        converted += 1
        converted.wait_to_read()

    add_one(array)
    assert array.flags.writeable
    array.flags.writeable = False
    add_one(array)
    add_one(column)
    assert (array.tolist(), column.to_pylist()) == ([1], [0])


def test_an_array_holds_its_object_until_its_last_view_dies(store):
    store.put(np.ones((2, 100_000)), name="a")
    view = store.get("a", framework="mxnet").reshape(-1)
    store.delete("a")
    assert files_in(store.path)
    assert view.asnumpy().sum() == 200_000
    del view
    assert files_in(store.path) == []


def test_containers_and_single_columns(get):
    got = get({"y": pd.Series([1, 2]), "names": pa.array(["a"]), "step": 3, "w": [np.ones(2)]})
    assert_holds(got["y"], np.array([1, 2]))
    assert_holds(got["w"][0], np.ones(2))
    assert (got["names"], got["step"]) == (["a"], 3)
    assert_holds(get(pa.array([1, None], pa.int16()), dtype="int32", missing=-1), np.array([1, -1], "i4"))
    with pytest.raises(cd.ConversionError, match=r"no dtype for int16.*dtype="):
        get(pd.Series([1], dtype="int16"))


@pytest.mark.parametrize("dtype", ["int16", "uint16", "uint32", "uint64", "complex64", "M8[s]", "U1", "O"])
def test_a_dtype_that_mxnet_lacks_names_its_key(get, dtype):
    with pytest.raises(cd.ConversionError, match=r"\['odd'\]: MXNet has no dtype for"):
        get({"odd": np.zeros(1, dtype)})


def test_an_array_too_large_for_mxnet_is_refused():
    with pytest.raises(cd.ConversionError, match="at most 2,147,483,646 elements"):
        cd.convert(np.zeros(2**31 - 1, np.uint8), framework="mxnet")  # whose pages are never touched


def test_bfloat16_is_refused(store):
    with pytest.raises(cd.ConversionError, match="bfloat16"):
        store.put(nd.amp_cast(nd.ones(3), dtype=np.dtype([("bfloat16", np.uint16)])))


SPARSE = np.array([[0, 2**60 + 1, 0], [0, 0, 0], [3, 0, 4]])


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
@pytest.mark.parametrize(
    "values", [SPARSE, SPARSE / 10, np.zeros((2, 3), "f4")], ids=["int", "float", "zeros"]
)
def test_sparse_arrays_come_back_exactly(get, stype, values):
    array = nd.array(values, dtype=values.dtype).tostype(stype)
    got = get(array)
    assert (got.stype, got.indices.asnumpy().tolist()) == (stype, array.indices.asnumpy().tolist())
    assert_holds(got, values)
    assert_holds(get(nd.sparse.zeros(stype, (2, 3), dtype=values.dtype)), np.zeros((2, 3), values.dtype))


def test_a_csr_array_is_scipys_by_default(store):
    got = store.get(store.put(nd.array(SPARSE, dtype="int64").tostype("csr")))
    assert (type(got), got.toarray().tolist()) == (sp.csr_array, SPARSE.tolist())


@pytest.mark.parametrize("form", ["coo", "csr", "csc", "bsr", "dia", "dok", "lil"])
def test_every_scipy_format_is_a_csr_array(get, form):
    got = get(sp.coo_matrix(SPARSE).asformat(form))
    assert got.stype == "csr"
    assert_holds(got, SPARSE)


def test_unsorted_and_repeated_entries_keep_their_meaning():
    matrix = sp.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    got = cd.convert(matrix, framework="mxnet")
    got.check_format()
    assert (got.asnumpy().tolist(), matrix.indices.tolist()) == ([[2, 0, 5]], [2, 0, 2])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sp.eye_array(2, dtype=bool), "bool"),
        (lambda: sp.eye_array(2, dtype="int16"), "no dtype for int16"),
        (lambda: sp.coo_array(np.ones(2)), "two dimensions"),
        (lambda: nd.ones((2, 2), dtype="float16").tostype("csr"), "float16"),
        (lambda: nd.sparse.csr_matrix(([1.0], [9], [0, 1]), (1, 3)), "MXNet's own rules"),
        (lambda: nd.sparse.row_sparse_array(([[1.0]], [9]), (2, 1)), "MXNet's own rules"),
    ],
)
def test_a_sparse_array_that_cannot_be_exact_is_refused(get, make, message):
    with pytest.raises(cd.ConversionError, match=message):
        get(make())


def test_an_index_outside_the_array_never_reaches_mxnet():
    matrix = sp.eye_array(20_000, format="csr")
    matrix.indices[-1] = 10**6
    rows = cd.default_builder_context(nd.ones((3, 1)).tostype("row_sparse"))
    rows.meta["shape"] = [2, 1]
    for value in (matrix, rows):
        with pytest.raises(cd.CorruptObject, match="malformed"):
            cd.convert(value, framework="mxnet")
