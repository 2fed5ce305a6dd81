"""What is shared and what is stored, and values that work as their library's own after a get."""

import datetime as dt

import dateutil.tz
import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import pytz
import scipy.sparse

import crossdock as cd
from support.corpus import PARIS, objects
from support.processes import is_mapped
from support.sameness import assert_same

N = 20_000
NUMBERS = np.arange(N)


@pytest.fixture
def again(store):
    """Puts a value, and gets it."""
    return lambda value: store.get(store.put(value))


def count_nodes(node):
    return 1 + sum(map(count_nodes, node.members.values()))


def test_small_inputs_that_break_similar_tools(again):
    assert again(np.array([1], ">i4")).tolist() == [1]
    assert again(np.arange(6).reshape(2, 3).T).tolist() == [[0, 3], [1, 4], [2, 5]]
    assert again(np.arange(6).reshape(2, 3)[::-1, ::-1]).tolist() == [[5, 4, 3], [2, 1, 0]]
    assert list(again(pd.DataFrame([[1, 2]], columns=[("a", 1), ("b", 2)]))) == [("a", 1), ("b", 2)]
    assert again(pa.array([2**53 + 1, None])).to_pylist() == [2**53 + 1, None]
    assert again({0: {"step": 3}, "betas": (0.9, 0.99)}) == {0: {"step": 3}, "betas": (0.9, 0.99)}
    default_strings = pd.DataFrame({"text": ["a", None]})
    assert_same(again(default_strings), default_strings)


def test_a_memmap_comes_as_an_array(again, tmp_path):
    mapped = np.memmap(tmp_path / "file", "f4", "w+", shape=(3, 2), order="F")
    mapped[:] = np.arange(6).reshape(3, 2)
    assert_same(again(mapped), mapped)
    assert again(mapped).flags.f_contiguous


@pytest.mark.skipif(np.__version__ < "2", reason="StringDType came with numpy 2")
@pytest.mark.parametrize(
    "options", [{}, {"coerce": False}, {"na_object": None}, {"na_object": np.nan}, {"na_object": pd.NA}]
)
def test_variable_length_text(again, options):
    text = np.array(
        [["é\0", "long" * 9], ["", options.get("na_object", "x")]], np.dtypes.StringDType(**options)
    ).T
    assert_same(again(text), text)


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_long_doubles_and_matrices(again):
    for array in (np.array([1], np.longdouble) / 3, np.array([1j], np.clongdouble) / 3, np.matrix([[1, 2]])):
        assert_same(again(array), array)


ZONES = [
    pytz.utc,
    pytz.timezone("Europe/Paris"),
    pytz.FixedOffset(90),
    dateutil.tz.tzutc(),
    dateutil.tz.tzoffset("x", 60),
]


@pytest.mark.parametrize("zone", [*ZONES, dateutil.tz.gettz("Europe/Paris"), PARIS], ids=repr)
def test_time_zones_of_every_library(again, zone):
    twice = [dt.datetime(2024, 10, 27, hour, 30, tzinfo=dt.UTC).astimezone(zone) for hour in (0, 1)]
    for value in (
        twice,
        dt.datetime(2024, 1, 1, tzinfo=zone),
        pd.to_datetime(twice, utc=True).tz_convert(zone),
    ):
        assert_same(again(value), value)


def test_masked_and_sparse_arrays_are_not_copied(again):
    masked = again(np.ma.array(NUMBERS, mask=NUMBERS % 2))
    csr, coo = (scipy.sparse.eye(N, format=layout) for layout in ("csr", "coo"))
    csr.indices, csr.indptr = csr.indices.astype("i8"), csr.indptr.astype("i8")
    assert_same(again(csr), csr)
    csr, coo = again(csr), again(coo)
    assert all(
        is_mapped(a.ctypes.data) for a in (masked.data, masked.mask, csr.data, csr.indices, coo.data, coo.row)
    )


@pytest.mark.skipif(np.lib.NumpyVersion(scipy.__version__) < "1.15.0", reason="came with scipy 1.15")
def test_sparse_arrays_of_other_dimensions(again):
    for array in (scipy.sparse.coo_array(np.eye(2)[None]), scipy.sparse.csr_array(np.arange(3))):
        got = again(array)
        assert (type(got), got.toarray().tolist()) == (type(array), array.toarray().tolist())


@pytest.mark.parametrize(
    "make",
    [
        lambda: list(range(1_000_000)),
        lambda: [at / 2 for at in range(1_000_000)],
        lambda: list(map(str, range(1_000_000))),
        lambda: pd.DataFrame(np.ones((3, 2000))).astype({5: "int8", 7: "int8"}),
        lambda: pd.Series(objects(*np.ones((5000, 3)))),
        lambda: pd.Series([{"at": [at]} for at in range(5000)]),
    ],
)
def test_many_values_are_a_few_nodes(store, make):
    value = make()
    oid = store.put(value)
    assert count_nodes(store.node(oid)) <= 6
    if isinstance(value, list):  # of a million items, which assert_same would take one by one
        assert store.get(oid) == value
    else:
        assert_same(store.get(oid), value)


def offering(value, *methods):
    return type(
        "Foreign", (), {name: lambda _, *a, name=name, **k: getattr(value, name)(*a, **k) for name in methods}
    )()


@pytest.mark.parametrize(
    ("value", "methods"),
    [
        (np.arange(6.0).reshape(2, 3).T, ("__dlpack__", "__dlpack_device__")),
        (pa.array([1, None]), ("__arrow_c_array__",)),
        (pa.record_batch({"a": [1]}), ("__arrow_c_array__",)),
        (pa.chunked_array([["a"], ["b"]]), ("__arrow_c_stream__",)),
    ],
)
def test_anything_that_offers_a_protocol_can_be_put(again, value, methods):
    assert_same(again(offering(value, *methods)), value)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4])
def test_a_dlpack_array_of_a_dtype_that_numpy_cannot_import_is_put(again, dtype):
    array = np.array([[1, -2], [3, 0]], dtype).T
    foreign = offering(array, "__dlpack_device__", "__array__")
    type(foreign).__dlpack__ = lambda *_, **__: None  # which no numpy can import
    foreign.dtype = array.dtype
    assert_same(again(foreign), array)
    foreign.__dlpack_device__ = lambda: (2, 0)  # CUDA
    with pytest.raises(cd.ConversionError, match="DLPack export fails"):
        again(foreign)


def test_a_put_leaves_the_default_fill_value_open(again):
    masked = np.ma.array([1, 2], mask=[0, 1])
    for each in (again(masked), masked):
        assert each.astype("f8").filled().tolist() == [1, 1e20]
