"""What is written comes back unchanged, or is refused."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
import crossdock_files as files

DAY, NAIVE = date(2024, 1, 1), datetime(2024, 1, 1, 5)
AWARE = NAIVE.replace(tzinfo=timezone(timedelta(hours=2)))

TABLES = {
    "columns": lambda values: {"a": values},
    "iterator": lambda values: {"a": iter(values)},
    "rows": lambda values: [{"a": value} for value in values],
    "lists": lambda values: {"a": [[value] for value in values]},
    "dicts": lambda values: {"a": [{"k": value} for value in values]},
    "objects": lambda values: {"a": np.array(values, object)},
    "frame": lambda values: pd.DataFrame({"a": pd.Series(values, dtype=object)}),
    "index": lambda values: pd.DataFrame({"b": 1}, pd.Index(values, dtype=object, name="a")),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([DAY, NAIVE], "'a' holds a date, .* and a datetime"),
        ([NAIVE, AWARE], "'a' holds a datetime, .* with a time zone"),
        ([AWARE, None, NAIVE], "'a' holds a datetime with a time zone"),
        ([0.5, True], "a number, 0.5, and a truth value"),
        ([2, True], "a truth value"),
        (["x", b"y"], "text, 'x', and bytes"),
        ([NAIVE, 5], "a number, 5"),
        ([timedelta(1), 5], "a duration"),
        ([time(1, tzinfo=UTC)], "zone would be lost"),
        ([pd.Timestamp(1), datetime(3000, 1, 1)], "column 'a' has no Arrow type"),
        ([0.5, 2**53 + 1], "9007199254740993"),
        ([0.5, Decimal("0.1")], "Decimal"),
        ([{b"k": 1}], "keys must be text"),
    ],
)
def test_values_that_one_type_would_change(tmp_path, table, values, message):
    with pytest.raises(cd.ConversionError, match=message):
        files.write(table(values), tmp_path / "t.parquet")
    assert not (tmp_path / "t.parquet").exists()


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("value", [pd.Timestamp(1001), pd.Timedelta(1001)])
def test_nanoseconds_are_kept(tmp_path, table, value):
    files.write(table([value]), tmp_path / "t.parquet")
    assert files.read(tmp_path / "t.parquet")["a"].to_pylist() in ([value], [[value]], [{"k": value}])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, None, 0.5], [1, None, 0.5]),
        ([AWARE, NAIVE.replace(tzinfo=UTC)], [AWARE, NAIVE.replace(tzinfo=UTC)]),
        ([{"x": 1}, {"y": "z"}], [{"x": 1, "y": None}, {"x": None, "y": "z"}]),
        (np.array(["a\0b", "c"]), ["a\0b", "c"]),
        (np.array([b"a\0b", b"c"]), [b"a\0b", b"c"]),
        (pd.Series(["x", np.nan], dtype=object), ["x", None]),
        (pd.Series([DAY, pd.NaT]), [DAY, None]),
        ([np.arange(2), [0.5]], [[0, 1], [0.5]]),
    ],
)
def test_values_that_one_type_holds(tmp_path, values, expected):
    files.write({"a": values}, tmp_path / "t.parquet")
    assert files.read(tmp_path / "t.parquet")["a"].to_pylist() == expected


@pytest.mark.parametrize(
    ("value", "name", "message"),
    [
        ({"a": "abc"}, "t.csv", "one str, not a list"),
        ({"a": [np.ma.array([1, 2], mask=[0, 1])]}, "t.parquet", "masked"),
        ([[0.5], [2**53 + 1]], "t.npy", "9007199254740993, which an array of float64"),
        ([np.array([0.5]), np.array([2**53 + 1])], "t.npy", "9007199254740993"),
        ([-1, 2**63 + 1], "t.npy", "9223372036854775809"),
        ({"a": [1, "x"]}, "t.npz", "a number, 1, and text"),
        ([2, True], "t.npy", "a truth value"),
        (["x\0"], "t.npy", "would change"),
        ([np.datetime64(1, "ns"), np.datetime64("3000-01-01")], "t.npy", "3000-01-01.* would change"),
        ([np.array([1], "m8[ns]"), np.array([10**6], "m8[D]")], "t.npy", "1000000.* would change"),
        ({"a": [np.array([1], "m8[ns]"), np.array([5], "m8[s]")]}, "t.arrow", "in the units .'ns', 's'."),
        ({"a": [np.array([], "M8[ns]"), np.array([5], "M8[s]")]}, "t.arrow", "in the units .'ns', 's'."),
        ({"a": [[timedelta(1)], np.array([5], "m8[s]")]}, "t.arrow", "in the units .'s', 'us'."),
    ],
)
def test_other_changes_are_refused(tmp_path, value, name, message):
    with pytest.raises(cd.ConversionError, match=message):
        files.write(value, tmp_path / name)


def test_a_frame_with_big_endian_numbers_is_written(tmp_path):
    frame = pd.DataFrame({"x": np.arange(2, dtype=">f8"), "n": [2, 3]})
    files.write(frame, tmp_path / "t.parquet")
    assert files.read(tmp_path / "t.parquet").to_pydict() == {"x": [0, 1], "n": [2, 3]}
    assert frame["x"].dtype == ">f8"


def test_times_of_several_units_take_the_finest(tmp_path):
    times = [np.datetime64("2020-01-02"), np.datetime64("NaT", "D"), np.datetime64(5, "s")]
    files.write(times, tmp_path / "t.npy")
    expected = ["2020-01-02T00:00:00", "NaT", "1970-01-01T00:00:05"]
    assert files.read(tmp_path / "t.npy").astype(str).tolist() == expected


@pytest.mark.parametrize("block_size", [None, 5])
@pytest.mark.parametrize("values", [[2**64 - 1, 1], [1, None, 2**63]])
def test_uint64_comes_back_from_json_lines(tmp_path, load, values, block_size):
    nested = pa.array([{"k": [value]} for value in values], pa.struct({"k": pa.list_(pa.uint64())}))
    table = pa.table({"a": pa.array(values, pa.uint64()), "b": nested, "c": [-1] * len(values)})
    files.write(table, tmp_path / "t.jsonl")
    assert load(tmp_path / "t.jsonl", block_size=block_size).equals(table)


@pytest.mark.parametrize("kind", "US")
def test_shards_of_text_take_the_greatest_width(tmp_path, load, kind):
    shards = [np.array(texts, kind) for texts in (["a"], ["bcd", "e"], ["fg"])]
    whole = np.concatenate(shards)
    for at, shard in enumerate(shards):
        files.write(shard, tmp_path / f"{at}.npy")
        files.write({"x": shard}, tmp_path / f"{at}.npz")
    files.write(iter(shards), tmp_path / "all", format="npy")
    for got in (load(tmp_path / "*.npy"), load(tmp_path / "*.npz")["x"], load(tmp_path / "all")):
        assert (got.dtype, got.tolist()) == (whole.dtype, whole.tolist())
    assert {chunk.dtype for chunk in files.read(tmp_path / "*.npy", stream=True)} == {whole.dtype}
