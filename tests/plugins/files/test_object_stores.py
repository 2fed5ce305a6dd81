"""A bucket of S3, which other programs change and whose requests can fail."""

import io
import itertools
import zipfile

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import crossdock_files as files
from support.buckets import mock_bucket


@pytest.fixture
def s3(monkeypatch):
    with mock_bucket(monkeypatch) as bucket:
        yield bucket


def numbers(s3, key, **options):
    return files.read(s3.url(key), storage_options=s3.options | options)["n"].to_pylist()


def test_each_read_finds_what_the_bucket_has_now(s3):
    s3.put("days/", b"")
    for day in (1, 2):
        s3.put(f"days/day={day}/a.csv", b"n\n%d\n" % day)
        assert numbers(s3, f"days/day={day}/a.csv") == [day]
        for key in ("", "days", "days/", "days/*/*.csv", "*/day=?", "**/a.csv"):
            assert numbers(s3, key) == [1, 2][:day]
    for url in (s3.url("days/none.csv"), s3.url("none/*.csv"), "s3://no-such-bucket/a.csv"):
        with pytest.raises(FileNotFoundError) as caught:
            files.read(url, storage_options=s3.options)
        assert caught.value.filename == url


def test_an_archive_is_read_as_it_is_now(s3):
    s3.put("a.csv", b"n\n0\n")
    for count in (1, 200):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            archive.writestr("a.csv", "n\n" + "1\n" * count)
        s3.put("all.zip", content.getvalue())
        assert (
            files.read(f"zip://a.csv::{s3.url('all.zip')}", storage_options={"s3": s3.options}).num_rows
            == count
        )
        assert numbers(s3, "*.csv") == [0]  # which lists the archive


@pytest.mark.parametrize(("key", "failing"), [("sales/*/*.csv", "day=2"), ("sales", "sales")])
def test_a_listing_that_fails_is_an_error(s3, key, failing):
    for day in (1, 2, 3):
        s3.put(f"sales/day={day}/a.csv", b"n\n%d\n" % day)
    s3.refuse_listing(failing, 503, "SlowDown")
    with pytest.raises(OSError, match=r"SlowDown.*/sales"):
        numbers(s3, key)


def test_a_listing_that_fails_does_not_hide_the_log_of_a_table(s3, tmp_path):
    write_deltalake(tmp_path, pa.table({"n": [1, 2], "k": [0, 0]}), partition_by=["k"])
    DeltaTable(tmp_path).delete("n = 2")
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        s3.put(f"table/{path.relative_to(tmp_path)}", path.read_bytes())
    assert numbers(s3, "table") == numbers(s3, "table/k=0") == [1]
    s3.refuse_listing("_delta_log", 503, "SlowDown")
    with pytest.raises(OSError, match="SlowDown"):
        numbers(s3, "table/k=0")


def test_a_download_in_pieces_is_of_one_version(s3):
    versions = (b"n\n" + b"%d\n" % (at % 10) * 500 for at in itertools.count())
    s3.put("a.csv", next(versions))
    s3.replace_after_each_get("a.csv", itertools.islice(versions, 3))
    assert numbers(s3, "a.csv", default_block_size=300) == [3] * 500
    s3.replace_after_each_get("a.csv", versions)
    with pytest.raises(OSError, match=r"replaced during each download.*a\.csv"):
        numbers(s3, "a.csv")


def test_a_write_is_one_put(s3):
    s3.put("out/a.csv", b"n\n1\n")
    s3.requests.clear()
    files.write({"n": [2]}, s3.url("out/a.csv"), storage_options=s3.options)
    assert s3.requests == [("PUT", "/out/a.csv")]
    s3.refuse_listing("", 403, "AccessDenied")
    assert numbers(s3, "out/a.csv") == [2]


def test_a_dataset_is_added_to_an_object(s3):
    for name in "xy":
        files.write([1], s3.url("t.h5"), dataset=name, storage_options=s3.options)
    assert list(files.read(s3.url("t.h5"), dataset="/", storage_options=s3.options)) == ["x", "y"]


@pytest.mark.parametrize("exists", [False, True])
def test_a_dataset_that_another_writer_adds_meanwhile_is_not_lost(s3, tmp_path, exists):
    files.write([1], theirs := tmp_path / "t.h5", dataset="theirs")
    if exists:
        files.write([2], s3.url("t.h5"), dataset="old", storage_options=s3.options)

    def come_first(environ, start):
        if environ["REQUEST_METHOD"] == "PUT":
            s3.intercept = None
            s3.put("t.h5", theirs.read_bytes())

    s3.intercept = come_first
    with pytest.raises(OSError, match=r"pre-conditions.*t\.h5"):
        files.write([3], s3.url("t.h5"), dataset="ours", storage_options=s3.options)
    assert list(files.read(s3.url("t.h5"), dataset="/", storage_options=s3.options)) == ["theirs"]


def test_an_endpoint_that_cannot_be_reached_is_an_error_that_names_the_file(s3):
    for call in (files.read, files.ingest, lambda url, **options: files.write({"n": [1]}, url, **options)):
        with pytest.raises(OSError, match="Could not connect") as caught:
            call(s3.url("a.csv"), storage_options=s3.unreachable)
        assert caught.value.filename == s3.url("a.csv")
