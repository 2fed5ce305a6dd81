"""Delta Lake and its kin: no deleted row comes back."""

import json
import shutil
import struct
import sys
import uuid
import zlib
from datetime import UTC, date, datetime
from urllib.parse import quote

import fsspec
import pyarrow as pa
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, write_deltalake

import crossdock as cd
import crossdock_files as files


def rows(table):
    return table.sort_by("id").to_pylist()


@pytest.fixture
def table(tmp_path):
    return tmp_path / "made"


@pytest.fixture
def publish(table, folder):
    """Copy the table to a local or a remote folder."""

    def copy(inside=""):
        for path in filter(lambda path: path.is_file(), table.rglob("*")):
            system, target = fsspec.core.url_to_fs(f"{folder}/{inside}{path.relative_to(table)}")
            system.makedirs(target.rpartition("/")[0], exist_ok=True)
            system.pipe_file(target, path.read_bytes())
        return folder

    return copy


def commit(table, *actions):
    version = len(list(table.glob("_delta_log/*.json")))
    (table / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def last_add(table):
    lines = max(table.glob("_delta_log/*.json")).read_text().splitlines()
    return next(action["add"] for action in map(json.loads, lines) if "add" in action)


def test_the_current_rows_and_types_of_a_delta_table(table, publish, load):
    days = [date(2024, 1, 1), date(2024, 1, 1), None]
    write_deltalake(
        table,
        pa.table({"k": ["a b%/é", "007", "007"], "day": days, "id": [1, 2, 3]}),
        partition_by=["k", "day"],
    )
    write_deltalake(
        table,
        pa.table({"k": ["7"], "day": days[:1], "id": [4], "tip": [0.5]}),
        mode="append",
        schema_mode="merge",
    )
    DeltaTable(table).delete("id = 2")
    DeltaTable(table).create_checkpoint()
    DeltaTable(table).update(new_values={"tip": 1.5}, predicate="id = 4")
    (table / "README.md").write_text("about")
    expected, folder = DeltaTable(table).to_pyarrow_dataset().to_table(), publish()
    assert [(row["id"], row["tip"]) for row in rows(expected)] == [(1, None), (3, None), (4, 1.5)]
    found = load(folder)
    assert (found.schema, rows(found)) == (expected.schema, rows(expected))
    assert rows(load(folder, columns=["tip", "id"])) == rows(expected.select(["tip", "id"]))
    assert sorted(load(folder, columns=["k"])["k"].to_pylist()) == ["007", "7", "a b%/é"]
    assert rows(pa.concat_tables(files.read(folder, stream=True))) == rows(expected)


@pytest.mark.parametrize(
    ("path", "ids"),
    [
        ("", [1, 3]),
        ("/v=2/t/k=1", [1]),
        ("/v=2/t/*/*.parquet", [1, 3]),
        ("/**/*.parquet", [1, 3]),
        ("/*", [1, 3]),
    ],
)
def test_no_way_into_a_delta_table_gives_deleted_rows(table, publish, path, ids):
    write_deltalake(table, pa.table({"id": [1, 2, 3], "k": [1, 1, 2]}), partition_by=["k"])
    DeltaTable(table).delete("id = 2")
    found = files.read(publish("v=2/t/") + path)
    assert sorted(found["id"].to_pylist()) == ids
    assert ("v" in found.column_names) == ("v=2" not in path)


def test_files_that_are_named_one_by_one_give_no_deleted_rows(table):
    write_deltalake(table, pa.table({"id": [1, 2]}))
    DeltaTable(table).delete("id = 2")
    write_deltalake(table, pa.table({"id": [3]}), mode="append")
    assert sorted(files.read(DeltaTable(table).file_uris())["id"].to_pylist()) == [1, 3]
    with pytest.raises(
        cd.ConversionError, match=r"has rows that do not\. Pass the folder, or ignore_log=True"
    ):
        files.read(every := list(table.glob("*.parquet")))
    assert files.read(every, ignore_log=True).num_rows == files.read(table, ignore_log=True).num_rows == 4


def test_renamed_columns(table, publish):
    given = pa.table({"id": [1, 2], "k": ["a", "b"], "s": [{"x": [{"y": 1}]}, None]})
    write_deltalake(table, given, partition_by=["k"], configuration={"delta.columnMapping.mode": "name"})
    assert "id" not in pyarrow.parquet.read_schema(next(table.glob("*/*.parquet"))).names
    assert rows(files.read(publish(), block_size=8)) == given.to_pylist()


def z85(data):
    letters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    words = struct.unpack(f">{len(data) // 4}I", data)
    return "".join(letters[word // 85**place % 85] for word in words for place in range(4, -1, -1))


def test_deletion_vectors(table, publish):
    settings = {"delta.enableDeletionVectors": "true"}
    write_deltalake(
        table, pa.table({"id": range(10), "k": ["a b"] * 10}), partition_by=["k"], configuration=settings
    )
    # deltalake rewrites a file to delete rows. Spark marks them in a Roaring bitmap, here rows 1 and 4.
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIHH", 12346, 1, 0, 1, 16, 1, 4)
    name, add = uuid.UUID(int=7), last_add(table)
    content = b"\x01" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (table / f"deletion_vector_{name}.bin").write_bytes(content)
    vector = {"storageType": "u", "pathOrInlineDv": z85(name.bytes), "offset": 1, "sizeInBytes": len(bitmap)}
    gone = {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}
    commit(table, {"remove": gone}, {"add": add | {"deletionVector": vector | {"cardinality": 2}}})
    folder = publish()
    for block_size in (None, 50):
        assert files.read(folder, block_size=block_size)["id"].to_pylist() == [0, 2, 3, 5, 6, 7, 8, 9]


def test_sparks_timestamps_in_a_delta_table(table):
    given = pa.table({"t": pa.array([datetime(9999, 12, 31, tzinfo=UTC)])})
    write_deltalake(table, given)
    pyarrow.parquet.write_table(given, table / last_add(table)["path"], use_deprecated_int96_timestamps=True)
    assert files.read(table).equals(given)


def test_a_delta_table_whose_rows_are_all_deleted(table, publish, load):
    write_deltalake(table, pa.table({"id": [1]}))
    DeltaTable(table).delete()
    assert load(publish()).equals(pa.table({"id": pa.array([], pa.int64())}))


def test_a_delta_table_that_cannot_be_read_is_refused(table, monkeypatch):
    def refused(message, path=table):
        with pytest.raises(cd.ConversionError, match=message):
            files.read(path)

    write_deltalake(table, pa.table({"id": [1]}))
    data = table / last_add(table)["path"]
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "deltalake", None)
        with pytest.raises(cd.PluginError, match=r"is a Delta Lake table.*needs the extra 'delta'"):
            files.read(table)
    shutil.move(data, table / "stray.parquet")
    refused("lists none of the files", table / "*.parquet")
    refused("log lists .*parquet', which is missing")
    features = {"readerFeatures": ["timeMachine"], "writerFeatures": ["timeMachine"]}
    commit(table, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    refused("timeMachine")


@pytest.mark.parametrize(
    ("kind", "others", "data"),
    [
        ("Hudi", [".hoodie/hoodie.properties"], "2024/01/a.parquet"),
        ("Iceberg", ["metadata/00001-ab.metadata.json", "metadata/snap-1.avro"], "data/k=1/a.parquet"),
        ("Paimon", ["snapshot/LATEST", "manifest/list-0", "schema/schema-0"], "bucket-0/a.parquet"),
        ("Hive", [], "delta_0000002_0000002_0000/a.orc"),
    ],
)
def test_other_tables_with_a_log_are_refused_by_name(folder, fill, kind, others, data):
    fill({data: {"id": [1]}, **dict.fromkeys(others, b"{}")})
    for path in (folder, f"{folder}/{data.partition('/')[0]}", f"{folder}/**/a.*"):
        with pytest.raises(cd.ConversionError, match=f"{kind} table, whose log"):
            files.read(path)
    assert files.read(f"{folder}/{data}").num_rows == 1


def batch(*names):
    """As Spark writes it, in a folder that has since been moved."""
    entries = (
        {"path": f"s3a://old/v=1/out/{quote(name)}", "isDir": False, "action": "add"} for name in names
    )
    return "\n".join(["v1", *map(json.dumps, entries)]).encode()


@pytest.mark.parametrize("suffix", ["snappy.parquet", "json"])
def test_a_failed_batch_of_a_spark_stream_does_not_count(folder, fill, load, suffix):
    days = {"a": "08%3A00", "failed": "08%3A00", "b": "x y", "c": "x y"}
    a, failed, b, c = names = [f"at={at}/part-00000-{name}.c000.{suffix}" for name, at in days.items()]
    logs = {"8": batch(a), "9.compact": batch(a, b), "10": batch(c), ".11.tmp": batch(failed)}
    fill({f"out/{name}": {"id": [at]} for at, name in enumerate(names)})
    fill({f"out/_spark_metadata/{name}": log for name, log in logs.items()})
    for path in (folder, f"{folder}/out", f"{folder}/out/*/*.{suffix}"):
        assert load(path).to_pydict() == {"id": [0, 2, 3], "at": ["08:00", "x y", "x y"]}
    assert load(f"{folder}/out/at=08%3A00").to_pydict() == {"id": [0]}
    assert load([f"{folder}/out/{name}" for name in (a, b)]).num_rows == 2
    with pytest.raises(cd.ConversionError, match=r"Spark stream.*failed.c000.* has rows that do not"):
        load([f"{folder}/out/{name}" for name in names])
    assert load(folder, ignore_log=True).num_rows == 4


@pytest.mark.parametrize(
    ("logs", "message"),
    [
        ({"0": b"v1"}, "lists none of the files.*ignore_log=True"),
        (
            {"0": batch("a.parquet", "gone.parquet")},
            "lists 'gone.parquet', which is missing.*ignore_log=True",
        ),
        ({"1": batch("a.parquet")}, "lacks batch 0.*ignore_log=True"),
        ({"0": b"v2"}, "version b'v2' is unknown"),
        ({"0": b"v1\n{"}, "cannot be read as the log of a Spark stream"),
    ],
)
def test_a_spark_stream_whose_log_does_not_fit_is_refused(folder, fill, logs, message):
    fill({"a.parquet": {"id": [1]}} | {f"_spark_metadata/{name}": log for name, log in logs.items()})
    with pytest.raises(cd.ConversionError, match=message):
        files.read(folder)
