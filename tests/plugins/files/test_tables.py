"""Tables in every format: round trips, several files, and streams."""

import math
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossdock as cd
import crossdock_files as files
from support.processes import run

FORMATS = ["csv", "tsv", "parquet", "arrow", "orc", "jsonl"]
TABLE = pa.table(
    {
        "n": pa.array(range(300)),
        "whole": [3.0, None, -0.0] * 100,
        "text": ['a "b",\n\tc', None, " é; "] * 100,
        "zip": ["00123", "10115", None] * 100,
        "ok": [True, False, None] * 100,
    }
)
THEIR_READERS = {
    "parquet": pyarrow.parquet.read_table,
    "arrow": lambda path: pa.ipc.open_file(path).read_all(),
    "orc": pyarrow.orc.read_table,
}


@pytest.mark.parametrize("format", FORMATS)
def test_round_trip(tmp_path, load, format):
    files.write(TABLE, path := tmp_path / f"t.{format}")
    assert load(path).equals(TABLE)
    assert load(path, block_size=900).equals(TABLE)
    assert load(path, columns=["zip", "n"]).equals(TABLE.select(["zip", "n"]))
    with pytest.raises(cd.ConversionError, match=r"no column 'zap'.* Did you mean 'zip'"):
        load(path, columns=["zap"])


@pytest.mark.parametrize("format", THEIR_READERS)
def test_pyarrow_reads_what_is_written(tmp_path, load, format):
    table = TABLE.append_column("lists", pa.array([[1], None, []] * 100))
    for rows in (table, table.slice(0, 0)):
        files.write(rows, path := tmp_path / f"t.{format}")
        assert THEIR_READERS[format](path).equals(rows)
        assert load(path).equals(rows)


def test_arrow_streams_and_compressed_feather_are_read(tmp_path, load):
    with pa.ipc.new_stream(str(tmp_path / "t.arrows"), TABLE.schema) as writer:
        writer.write_table(TABLE, 7)
    files.write(TABLE, tmp_path / "t.feather", compression="zstd")
    assert load(tmp_path / "t.arrows").equals(TABLE)
    assert load(tmp_path / "t.feather").equals(TABLE)


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_a_frame_keeps_its_index_and_categories(tmp_path, load, format):
    frame = pd.DataFrame({"kind": pd.Categorical(["b", "a"] * 50, ["b", "z", "a"])}, index=range(5, 205, 2))
    files.write(frame.rename_axis("id"), path := tmp_path / f"t.{format}")
    pd.testing.assert_frame_equal(load(path, block_size=50).to_pandas(), frame.rename_axis("id"))


@pytest.mark.parametrize("format", ["csv", "jsonl", "orc"])
def test_an_index_that_means_something_becomes_a_column(tmp_path, format):
    frame, path = pd.DataFrame({"x": [5, 6, 7]}), tmp_path / f"t.{format}"
    for value, expected in [
        (frame[frame.x > 5], {"x": [6, 7]}),
        (frame.rename_axis("id"), {"id": [0, 1, 2], "x": [5, 6, 7]}),
        (frame.set_axis(list("abc")), {"index": ["a", "b", "c"], "x": [5, 6, 7]}),
    ]:
        files.write(value, path)
        assert files.read(path).to_pydict() == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (pa.table({"a": [1, None, 3]}), {"a": [1, None, 3]}),
        (pa.table({"a": [1, None], "b": ["x", None]}), {"a": [1, None], "b": ["x", None]}),
        (pa.record_batch({"a": pa.array(["x", "y"]).dictionary_encode()}), {"a": ["x", "y"]}),
        (pd.DataFrame([[1, 2], [3, 4]]), {"0": [1, 3], "1": [2, 4]}),
        (pd.Series([1.0], name="s"), {"s": [1.0]}),
        ({"a": np.arange(2), "b": ["x", "y"]}, {"a": [0, 1], "b": ["x", "y"]}),
        ([{"a": 1}, {"b": "x"}], {"a": [1, None], "b": [None, "x"]}),
        (np.array([[1, 2], [3, 4]], ">i4"), {"column_1": [1, 3], "column_2": [2, 4]}),
        (np.ma.masked_equal([1, 2], 2), {"column_1": [1, None]}),
        (np.array([(1, 2.5)], [("a", "i2"), ("b", "f4")]), {"a": [1], "b": [2.5]}),
        ([pa.table({"a": [1]}), pa.table({"a": [2]})], {"a": [1, 2]}),
    ],
)
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_what_can_be_written_as_a_table(tmp_path, value, expected, format):
    files.write(value, path := tmp_path / f"t.{format}")
    assert files.read(path).to_pydict() == expected


@pytest.mark.parametrize("format", FORMATS)
def test_text_as_polars_gives_it(tmp_path, format):
    views = pa.array(["x", "y"]).cast(pa.string_view())
    kinds = pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.uint32()), views)
    files.write(pa.table({"s": views, "kind": kinds}), path := tmp_path / f"t.{format}")
    assert files.read(path).to_pydict() == {"s": ["x", "y"], "kind": ["y", "x"]}


def test_times_and_decimals_as_text(tmp_path):
    moment = datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC)
    table = pa.table({"t": pa.array([moment], pa.timestamp("s", "Asia/Tokyo")), "d": [date(2024, 1, 2)]})
    files.write(table, tmp_path / "t.csv")
    assert files.read(tmp_path / "t.csv").to_pylist() == [{"t": moment, "d": date(2024, 1, 2)}]
    files.write(
        table.append_column("m", [[Decimal("0.10")]]).append_column("f", [[math.nan]]), tmp_path / "t.jsonl"
    )
    text = '{"t":"2024-01-02T12:04:05+09:00","d":"2024-01-02","m":"0.10","f":null}\n'
    assert (tmp_path / "t.jsonl").read_text() == text


@settings(max_examples=50)
@given(
    rows=st.lists(
        st.tuples(st.floats(allow_nan=False), st.text(min_size=1), st.integers(-(2**63), 2**63 - 1)),
        max_size=5,
    ),
    format=st.sampled_from(["csv", "tsv"]),
)
def test_text_files_keep_every_float_and_every_text(tmp_path, rows, format):
    table = pa.table(list(zip((0.5, "word", 1), *rows, strict=True)), names=["f", "s", "i"])
    files.write(table, path := tmp_path / f"t.{format}")
    assert files.read(path).equals(table)


@pytest.mark.parametrize("format", FORMATS)
def test_several_files_become_partitions_in_natural_order(tmp_path, store, format):
    for number, value in {10: 2.5, 2: 2, 1: 1}.items():
        columns = {"a": [value], "b": ["x"]}
        files.write(dict(sorted(columns.items(), reverse=number == 2)), tmp_path / f"part-{number}.{format}")
    oid = files.ingest(tmp_path / f"part-*.{format}", name="all")
    assert cd.Partitions(store.node(oid)).shapes == [(1, 2)] * 3
    assert store.get("all").equals(pa.table({"a": [1, 2, 2.5], "b": ["x"] * 3}))
    assert [entry.name for entry in store.ls()] == ["all"]


def test_one_csv_file_decides_the_type_for_all(saved, load):
    paths = [saved("zip,day\n10115,01/02/2024\n", "a.csv"), saved("zip,day\n00123,13/02/2024\n", "b.csv")]
    assert load(paths).to_pydict() == {
        "zip": ["10115", "00123"],
        "day": [date(2024, 2, 1), date(2024, 2, 13)],
    }


@pytest.mark.parametrize(
    ("format", "second", "message"),
    [
        ("csv", {"b": [1]}, "only one of them has 'b', 'a'"),
        ("parquet", {"b": [1]}, "only one of them has 'b', 'a'"),
        ("parquet", {"a": ["x"]}, "'a' is string here, but int64"),
        ("arrow", {"a": [0.5]}, "'a' does not fit double"),
    ],
)
def test_files_that_do_not_fit_together(tmp_path, load, format, second, message):
    files.write({"a": [2**53 + 1]}, tmp_path / f"1.{format}")
    files.write(second, tmp_path / f"2.{format}")
    with pytest.raises(cd.ConversionError, match=message):
        load(tmp_path)


def test_decimals_are_not_rounded_to_fit_another_files_floats(tmp_path):
    files.write({"a": [Decimal("0.1")]}, tmp_path / "1.parquet")
    files.write({"a": [0.5]}, tmp_path / "2.parquet")
    with pytest.raises(cd.ConversionError, match="'a' is double here, but decimal"):
        files.read(tmp_path)


def test_a_partitioned_folder_gives_its_keys_as_columns(tmp_path, load):
    table = pa.table({"x": [1, 2, 3], "year": [2023, 2024, 2024], "zip": ["007", "a/b", None]})
    pyarrow.parquet.write_to_dataset(table, tmp_path / "set", partition_cols=["year", "zip"])
    (tmp_path / "set/_SUCCESS").touch()
    assert load(tmp_path / "set").sort_by("x").equals(table)
    assert (
        load(tmp_path / "set/*/*/*.parquet", columns=["year", "x"]).sort_by("x").equals(table.select([1, 0]))
    )


@pytest.mark.parametrize("format", FORMATS)
def test_a_stream_in_and_out(tmp_path, store, format):
    files.write(TABLE, path := tmp_path / f"t.{format}")
    files.ingest(path, name="rows", stream=True, block_size=900)
    assert store.node("rows").typename == "crossdock::Stream"
    chunks = list(store.get("rows"))
    assert len(chunks) > 3
    assert pa.concat_tables(chunks).equals(TABLE)
    files.write(store.get("rows"), copy := tmp_path / f"copy.{format}")
    assert files.read(copy).equals(TABLE)


@pytest.mark.parametrize("format", THEIR_READERS)
def test_a_file_cut_short_is_named(tmp_path, load, format):
    files.write(TABLE, path := tmp_path / f"t.{format}")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(cd.ConversionError, match=f"t.{format}': cannot be read as"):
        load(path)


def test_an_ingested_table_is_model_input(saved, store):
    files.ingest(saved("x,kind\n" + "1.5,b\n" * 20 + "2,a\n"), name="train", block_size=40)
    assert cd.tabular.coding(store.get("train"), label="kind").classes == ["a", "b"]


def with_ids(ids):
    return pd.DataFrame({"v": np.arange(len(ids)) / 2}, ids).rename_axis("id")


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
@pytest.mark.parametrize(
    "ids", [pd.RangeIndex(100, 40, -3), pd.Index([100, 101, 105])], ids=["range", "other"]
)
def test_a_named_index_is_a_column_whatever_its_values(tmp_path, load, suffix, ids):
    frame, path = with_ids(ids), tmp_path / f"t.{suffix}"
    frame.to_parquet(path) if suffix == "parquet" else pa.feather.write_feather(frame, path)
    table = load(path, block_size=32)
    assert table.to_pydict() == {"v": frame["v"].tolist(), "id": list(ids)}
    pd.testing.assert_frame_equal(table.to_pandas(), frame)
    for columns in (["id"], ["id", "v"], ["v"]):
        assert load(path, columns=columns).to_pydict() == frame.reset_index()[columns].to_dict("list")


def test_each_shard_keeps_its_own_range_of_ids(tmp_path, load):
    for at, ids in enumerate([pd.RangeIndex(10, 12), pd.Index([3, 9, 4]), pd.RangeIndex(20, 22)]):
        with_ids(ids).to_parquet(tmp_path / f"{at}.parquet")
    assert load(tmp_path).to_pandas().index.tolist() == [10, 11, 3, 9, 4, 20, 21]


def test_a_noted_range_of_ids_is_written_as_text_only_while_it_fits(tmp_path):
    table = pa.Table.from_pandas(with_ids(pd.RangeIndex(7, 9)))
    for value, text in ((table, "v,id\n0.0,7\n0.5,8\n"), (table[1:], "v\n0.5\n")):
        files.write(value, tmp_path / "t.csv")
        assert (tmp_path / "t.csv").read_text() == text


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_an_offset_with_seconds_does_not_shift_its_instant(tmp_path, suffix):
    moments = pa.array(
        [datetime(year, 1, 1, tzinfo=UTC) for year in (1971, 2020)], pa.timestamp("s", "Africa/Monrovia")
    )
    files.write(pa.table({"t": moments}), tmp_path / f"t.{suffix}")
    assert (
        files.read(tmp_path / f"t.{suffix}")["t"].cast(pa.int64()).to_pylist()
        == moments.cast(pa.int64()).to_pylist()
    )


def test_a_table_is_read_after_the_main_thread_has_ended(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n3,4\n")
    code = """
        import threading
        import pandas  # which cannot be imported once the main thread has ended
        import crossdock_files

        def late():
            threading.main_thread().join()
            print(cd.get(crossdock_files.ingest(sys.argv[1]))["b"].to_pylist())

        threading.Thread(target=late).start()
    """
    assert run(code, tmp_path / "a.csv") == "[2, 4]"


def test_partitions_are_larger_than_the_blocks_of_a_stream_unless_a_size_is_given(tmp_path, store):
    table = pa.table({"row": np.arange(4 << 20)})  # 32 MiB
    files.write(table, path := tmp_path / "t.arrow")
    assert [chunk.nbytes >> 20 for chunk in files.read(path, stream=True)] == [8] * 4
    for block_size, count in [(None, 2), (4 << 20, 8)]:
        stored = files.ingest(path, store=store, block_size=block_size)
        assert len(cd.Partitions(store.node(stored)).ids) == count
        assert store.get(stored).equals(table)
