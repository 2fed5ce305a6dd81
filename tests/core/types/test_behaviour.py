"""What is shared and what is stored, and values that work as their library's own after a get."""

import datetime as dt

import dateutil.tz
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import pytz
import scipy.sparse

import crossdock as cd
from support.corpus import PARIS, arrow_arrays, objects
from support.processes import is_mapped, run
from support.sameness import assert_same

N = 20_000
NUMBERS = np.arange(N)


@pytest.fixture
def again(store):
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


@pytest.mark.parametrize(
    ("column", "memory"),
    [
        (NUMBERS / 2, lambda array: array.to_numpy()),
        (NUMBERS.astype("M8[s]"), lambda array: array.view("i8")),
        (pd.DatetimeIndex(NUMBERS.astype("M8[ns]"), tz="UTC"), lambda array: array.view("i8")),
        (pd.period_range("2000", periods=N, freq="D"), lambda array: array.view("i8")),
        (pd.array(NUMBERS, "Int64"), lambda array: array._data),
        (pd.Categorical(NUMBERS % 3), lambda array: array.codes),
        (pd.interval_range(0, N), lambda array: array.left.to_numpy()),
        (pd.arrays.SparseArray(NUMBERS), lambda array: array.sp_values),
        (objects(*np.ones((N, 2))), lambda array: array[5]),
        (
            pd.array(NUMBERS.astype(str), "string[pyarrow]"),
            lambda array: np.frombuffer(array.__arrow_array__().chunk(0).buffers()[2], "u1"),
        ),
    ],
)
def test_the_columns_of_a_frame_are_not_copied(again, column, memory):
    got = again(pd.DataFrame({"a": NUMBERS, "it": column, "b": NUMBERS}, index=NUMBERS * 2))
    for array in (memory(got["it"].array), got["a"].to_numpy(), got["b"].to_numpy(), got.index.to_numpy()):
        assert is_mapped(array.ctypes.data)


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


@pytest.mark.parametrize("rows", [6, N])
def test_a_frame_that_was_got_can_be_worked_on(store, rows):
    numbers = NUMBERS[:rows]
    frame = pd.DataFrame(
        {"k": numbers % 3, "x": numbers / 2, "t": numbers.astype(str), "n": pd.array(numbers)}
    )
    frame["c"] = pd.Categorical(frame["k"])
    oid = store.put(frame)

    def work(frame):
        frame.loc[1, ["x", "t", "n", "c"]] = [-1.0, "new", None, 2]
        frame["k"] += 1
        frame["z"] = frame["x"] * 2
        return frame.merge(frame.groupby("k", as_index=False)[["x", "n"]].sum(), on="k").sort_values("t")

    assert_same(work(store.get(oid)), work(frame.copy()))
    assert_same(store.get(oid), frame)


def test_columns_that_pandas_shares_until_written_stay_independent(again):
    frame = pd.DataFrame({"a": NUMBERS, "c": pd.Categorical(NUMBERS % 2)})
    frame["d"] = frame["c"]
    first, second, series = again((frame, frame.copy(deep=False), frame["a"]))
    first.loc[0, ["a", "c"]] = 1
    assert (first.loc[0].tolist(), second.loc[0].tolist(), series[0]) == ([1, 1, 0], [0, 0, 0], 0)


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


def test_a_tall_frame_of_interleaved_dtypes(again):
    frame = pd.DataFrame({at: (NUMBERS * at).astype("f8" if at % 3 else "i8") for at in range(7)})
    for value in (
        frame,
        frame.iloc[::-1],
        frame[[4, 0, 2]],
        pd.DataFrame(frame.to_numpy().copy("C"), copy=False),
    ):
        assert_same(again(value), value)


ARROW = arrow_arrays()


@pytest.mark.parametrize("name", [name for name in ARROW if name != "null"])
def test_an_arrow_slice_stores_its_own_rows_in_aligned_buffers(store, name):
    array = ARROW[name]
    if "view" in name:  # concatenating would share the text between the copies
        long = pa.array(array.to_pylist() * 3000, array.type)
    else:
        long = pa.concat_arrays([array] * 2000)
    got = store.get(store.put(long.slice(1003, 10)))
    assert store.ls()[0].nbytes < 2000
    rows = array.to_pylist()
    assert repr(got.to_pylist()) == repr(rows[2:] + rows[:1])  # NaN is not equal to itself
    padded = store.get(store.put((long, NUMBERS)))[0]
    for buffer in padded.buffers():
        assert (
            buffer is None or not buffer.size or (buffer.address % 64, is_mapped(buffer.address)) == (0, True)
        )


def test_the_arrow_types_of_pandas_come_back_in_a_new_process(store):
    store.put(pa.table(pd.DataFrame({"p": pd.period_range("2020", periods=1, freq="D")})), name="t")
    assert run("print(cd.get('t')['p'].type.extension_name)") == "pandas.period"


def test_polars_and_arrow_streams_come_as_arrow(again):
    frame = pl.DataFrame(
        {"n": [2**53 + 1, None], "t": ["a", "long " * 9], "c": pl.Series(["x", "y"], dtype=pl.Categorical)}
    )
    assert again(frame).to_pydict() == frame.to_dict(as_series=False)
    assert_same(again(frame["n"]), pa.chunked_array([[2**53 + 1, None]]))
    assert isinstance(again(frame.to_struct()), pa.ChunkedArray)
    table = pa.table({"a": pa.chunked_array([[1], [2]])}, metadata={"k": "v"})
    assert_same(again(table.to_reader()), table)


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


def test_convert_never_lets_an_edit_reach_the_source_frame():
    frame = pd.DataFrame({"a": [1, 2]})
    converted = cd.convert(frame)
    converted.loc[0, "a"] = 9
    assert frame["a"].tolist() == [1, 2]


def test_polars_objects_are_refused_since_arrow_would_get_their_addresses(store):
    frame = pl.DataFrame({"id": pl.Series([object()], dtype=pl.Object)})
    for value in (frame, frame["id"]):
        with pytest.raises(cd.ConversionError, match="column 'id' has the Polars dtype Object"):
            store.put(value, allow_pickle=True)


def test_an_arrow_table_of_pandas_bins(again):
    table = pa.table(pd.DataFrame({"bin": pd.cut([1, 7], [0, 5, 10])}))
    assert_same(again(table), table)


def test_a_put_leaves_the_default_fill_value_open(again):
    masked = np.ma.array([1, 2], mask=[0, 1])
    for each in (again(masked), masked):
        assert each.astype("f8").filled().tolist() == [1, 1e20]


def test_arrow_types_that_only_compare_equal_each_keep_their_fields(again):
    for name, note in (("first", b"1"), ("second", b"2")):
        kind = pa.list_(pa.field(name, pa.int8(), metadata={b"note": note}))
        field = again(pa.array([[1]], kind)).type.value_field
        assert (field.name, field.metadata) == (name, {b"note": note})
        assert again(pa.table({"x": [1]}, metadata={b"note": note})).schema.metadata == {b"note": note}
