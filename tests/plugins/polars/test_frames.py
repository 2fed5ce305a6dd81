import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal, assert_series_equal

import crossdock as cd
from support.processes import is_mapped, run

SIZE = pl.Enum(["small", "größer", "unused"])
COLUMNS = [
    pl.Series("int", [2**63 - 1, None]),
    pl.Series("uint", [2**64 - 1, 0], pl.UInt64),
    pl.Series("float", [float("nan"), None], pl.Float32),
    pl.Series("", [True, None]),
    pl.Series("^te.*xt$", ["é", "long " * 9]),
    pl.Series("bytes", [b"\xff", None]),
    pl.Series("enum", ["größer", None], SIZE),
    pl.Series("category", ["b", "a"], pl.Categorical),
    pl.Series("named", ["b", "a"], pl.Categorical(pl.Categories("towns", "geo", pl.UInt8))),
    pl.Series("decimal", [Decimal("1.25"), None], pl.Decimal(20, 4)),
    pl.Series("date", [dt.date(1, 1, 1), None]),
    pl.Series("time", [dt.time(23, 59, 59, 1), None]),
    pl.Series("instant", [1, None], pl.Datetime("ns", "Asia/Kolkata")),
    pl.Series("span", [1, None], pl.Duration("ms")),
    pl.Series("lists", [["small"], []], pl.List(SIZE)),
    pl.Series("array", [[[1, 2]], None], pl.Array(pl.Int8, (1, 2))),
    pl.Series(
        "struct", [{"size": "small", "n": [1]}, None], pl.Struct({"size": SIZE, "n": pl.List(pl.UInt8)})
    ),
    pl.Series("null", [None, None]),
]
FRAME = pl.DataFrame(COLUMNS)


def again(value, **options):
    return cd.get(cd.put(value), framework="polars", **options)


@pytest.mark.parametrize("series", COLUMNS, ids=lambda series: series.name)
def test_a_series_comes_back_with_its_name_and_type(series):
    for rows in (series, series[1:], series.clear()):
        got = again(rows)
        assert (got.name, got.dtype, repr(got.to_list())) == (rows.name, rows.dtype, repr(rows.to_list()))


@pytest.mark.parametrize(
    "frame", [FRAME, FRAME.clear(), pl.concat([FRAME, FRAME[1:]], rechunk=False), pl.DataFrame(height=3)]
)
def test_a_frame_comes_back_exactly(frame):
    for got in (again(frame), cd.convert(frame, framework="polars")):
        assert (got.schema, got.shape, repr(got.rows())) == (frame.schema, frame.shape, repr(frame.rows()))


def test_categories_mean_the_same_in_a_process_that_knows_others():
    cd.put(FRAME.select("enum", "category"), name="frame")
    code = """
        import polars as pl
        held = pl.Series(["z", "a", "q"], dtype=pl.Categorical)
        with cd.for_polars():
            print(ascii(cd.get("frame").rows()))
    """
    assert run(code) == ascii([("größer", "b"), (None, "a")])


def test_with_no_framework_they_are_arrow_as_before(store):
    table, column = store.get(store.put((FRAME, FRAME["enum"])))
    assert table.drop("float") == pa.table(FRAME).drop("float")  # NaN equals nothing
    assert column == pa.chunked_array(FRAME["enum"])


def test_numbers_and_text_are_not_copied():
    numbers = np.arange(20_000)
    frame = again(pl.DataFrame({"n": numbers, "text": [f"a long text, number {n}" for n in numbers]}))
    views = [buffer for column in pa.table(frame).columns for buffer in column.chunk(0).buffers() if buffer]
    assert len(views) >= 3
    assert all(is_mapped(buffer.address) for buffer in views)
    from_pandas = again(pd.DataFrame({"a": numbers, "b": numbers + 1}))
    assert all(is_mapped(column.to_numpy().ctypes.data) for column in from_pandas)


def test_a_write_does_not_reach_the_store():
    cd.put(pl.Series("n", np.arange(20_000)), name="n")
    got = cd.get("n", framework="polars")
    got[0] = -1
    assert (got[0], cd.get("n", framework="polars")[0]) == (-1, 0)


def test_what_arrow_cannot_carry_is_refused_or_pickled_as_before():
    with pytest.raises(cd.ConversionError, match="column 'id' has the Polars dtype Object"):
        cd.put(pl.Series("id", [object()], pl.Object))
    wide = pl.Series("wide", [2**100], pl.Int128)
    with pytest.raises(cd.ConversionError, match="Arrow export fails"):
        cd.put(wide)
    assert_series_equal(cd.convert(wide, allow_pickle=True), wide)


def test_pandas_keeps_its_index_and_the_order_of_its_categories():
    sizes = pd.Categorical(["s", "l"], ["s", "m", "l"], ordered=True)
    frame = pd.DataFrame({"size": sizes, 7: [0.5, np.nan]}, pd.Index(["a", "b"], name="key"))
    expected = {
        "key": ["a", "b"],
        "size": pl.Series(["s", "l"], dtype=pl.Enum(["s", "m", "l"])),
        "7": [0.5, None],
    }
    assert_frame_equal(again(frame), pl.DataFrame(expected))
    assert_series_equal(again(frame["size"]), expected["size"].alias("size"))


@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (pa.array([1], pa.timestamp("s", "+05:30")), pl.Datetime("ms", "UTC")),
        (pa.array([[1]], pa.list_(pa.duration("s"))), pl.List(pl.Duration("ms"))),
        (pa.array([Decimal("1.5")], pa.decimal256(50, 2)), pl.Decimal(38, 2)),
    ],
)
def test_a_type_that_polars_lacks_comes_as_the_nearest(array, dtype):
    got = again(array)
    assert (got.dtype, got.to_list()) == (dtype, array.to_pylist())


@pytest.mark.parametrize(
    "array",
    [
        pa.array([2**62], pa.timestamp("s")),  # Polars' own import makes 1970 of it
        pa.array([{"inner": [2**62]}], pa.struct({"inner": pa.list_(pa.duration("s"), 1)})),
        pa.array([Decimal(10**40)], pa.decimal256(50)),
        pa.RunEndEncodedArray.from_arrays([1], [1]),
    ],
)
def test_a_column_that_polars_cannot_hold_is_named(array):
    with pytest.raises(cd.ConversionError, match="Polars cannot hold column 'odd'"):
        again(pa.table({"fine": [1], "odd": array}))


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(cd.ConversionError, match="two columns are named '1'"):
        again(pd.DataFrame({1: [0], "1": [0]}))


def enums(*names):
    return pl.DataFrame({"size": pl.Series(names, dtype=pl.Enum(names))})


def test_partitions_are_one_frame_with_the_categories_of_all(store):
    whole = store.assemble([store.stage(enums("b", "c")), store.stage(enums("a", "b"))])
    expected = pl.DataFrame({"size": list("bcab")}, {"size": pl.Enum(list("abc"))})
    assert_frame_equal(store.get(whole, framework="polars"), expected)
    series = store.assemble([store.stage(pd.Series([n], name="n")) for n in (1, 2)])
    assert_series_equal(store.get(series, framework="polars"), pl.Series("n", [1, 2]))


def test_partitions_whose_categories_cannot_be_joined_are_refused(store):
    for parts, message in (
        ((enums("a", "b"), enums("b", "a")), "'size' is ordered differently"),
        ([enums(name).select(pl.col("size").implode()) for name in "ab"], "'size' holds other ordered"),
    ):
        with pytest.raises(cd.ConversionError, match=message):
            store.get(store.assemble(map(store.stage, parts)), framework="polars")


def test_the_chunks_of_a_stream_and_the_members_of_a_dict_are_frames(store):
    with store.stream("rows") as writer:
        writer.write(FRAME.select("int", "enum"))
    (chunk,) = store.get("rows", framework="polars")
    assert_frame_equal(chunk, FRAME.select("int", "enum"))
    got = again({"rows": pa.record_batch({"a": [1]}), "weights": np.ones(1)})
    assert (type(got["rows"]), type(got["weights"])) == (pl.DataFrame, np.ndarray)


def test_as_model_input_an_enum_has_its_declared_codes_and_a_categorical_sorted_ones():
    kinds = {"size": pl.Enum(["z", "unused", "a"]), "town": pl.Categorical}
    frame = pl.DataFrame({"size": ["a", "z", "a"], "town": ["Oslo", "Kiel", "Lund"]}, kinds)
    x, y = cd.convert(frame, framework="numpy", label="town")
    assert (x.tolist(), y.tolist()) == ([[2], [0], [2]], [2, 0, 1])


def test_a_view_gives_what_its_copy_would():
    view = cd.view(cd.put(FRAME), rows=[1, 0, 1])
    got, expected = cd.get(view, framework="polars"), FRAME[[1, 0, 1]]
    assert (got.schema, repr(got.rows())) == (expected.schema, repr(expected.rows()))
