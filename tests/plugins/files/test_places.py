"""Paths, URLs, compression, options and progress."""

import bz2
import functools
import gzip
import http.server
import lzma
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import termios
import threading
import zipfile

import fsspec
import numpy as np
import pyarrow as pa
import pytest

import crossdock as cd
import crossdock_files as files
from support.processes import files_in, run
from support.serving import serving

TABLE = pa.table({"a": [1, 2], "b": ["x", "y"]})
TEXT = b"a,b\n1,x\n2,y\n"


@pytest.fixture(autouse=True)
def no_temporary_file_is_left(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert os.listdir(folder) == []


@pytest.mark.parametrize("codec", ["gz", "bz2", "xz", "zst", "lz4", "zip"])
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_compressed(tmp_path, load, format, codec):
    files.write(TABLE, path := tmp_path / f"t.{format}.{codec}")
    assert not path.read_bytes().startswith((b"a,b", b"PAR1"))
    assert load(path).equals(TABLE)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(cd.ConversionError, match=f"t.{format}.{codec}': cannot be read as"):
        load(path)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_known_by_content_and_may_come_in_pieces(saved, compress):
    assert files.read(saved(compress(TEXT[:7]) + compress(TEXT[7:]), "T.CSV")).equals(TABLE)


def test_an_archive_of_several_files(tmp_path, load):
    with zipfile.ZipFile(path := tmp_path / "all.csv.zip", "w") as archive:
        archive.writestr("1.csv", TEXT)
        archive.writestr("2.csv", TEXT)
    with pytest.raises(cd.ConversionError, match=r"holds 2 files.*zip://"):
        load(path)
    assert load(f"zip://*.csv::{path}").equals(pa.concat_tables([TABLE] * 2))


@pytest.mark.parametrize("folder", ["a [1] *?", "данные", "a::b", "s3:", os.fsdecode(b"caf\xe9")])
@pytest.mark.parametrize("format", ["csv", "parquet", "arrow", "orc", "npz", "safetensors", "h5"])
def test_a_name_is_only_a_name(tmp_path, folder, format):
    (tmp_path / folder).mkdir()
    files.write({"x": np.arange(3)}, path := tmp_path / folder / f"t[0].{format}")
    for given in (path, tmp_path / folder / "t*"):
        got = files.read(given)
        assert np.asarray(got if format == "h5" else got["x"]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("format", ["parquet", "arrow", "orc", "npz", "safetensors", "hdf5"])
def test_the_content_tells_a_binary_format(tmp_path, format):
    files.write({"x": np.arange(3)}, path := tmp_path / "blob", format=format)
    assert np.asarray(files.read(path, **{"dataset": "/"} if format == "hdf5" else {})["x"]).tolist() == [
        0,
        1,
        2,
    ]


def test_format_overrides_the_name(saved):
    assert files.read(saved(TEXT, "t.parquet"), format="CSV").equals(TABLE)


def test_a_file_system_of_fsspec(load):
    memory = fsspec.filesystem("memory")
    try:
        for key in (1, 2):
            files.write(TABLE, f"memory://set/k={key}/t.csv.gz")
        assert memory.find("/set") == ["/set/k=1/t.csv.gz", "/set/k=2/t.csv.gz"]
        assert load("memory://set/k=1/t.csv.gz").equals(TABLE)
        for url in ("memory://set", "memory://set/*/*.gz"):
            assert load(url).to_pydict() == {"a": [1, 2, 1, 2], "b": ["x", "y"] * 2, "k": [1, 1, 2, 2]}
        with pytest.raises(FileNotFoundError, match=r"memory://set/none.csv"):
            load("memory://set/none.csv")
    finally:
        memory.rm("/set", recursive=True)


def test_http(tmp_path, load):
    files.write(TABLE, tmp_path / "t.parquet")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with serving(handler) as root:
        assert load(f"{root}/t.parquet?token=secret").equals(TABLE)
        with pytest.raises(FileNotFoundError, match=r"none.csv") as caught:
            load(f"{root}/none.csv?token=secret")
    assert "secret" not in str(caught.value)


def test_a_pipe_can_be_read_twice_and_a_file_url_is_a_path(tmp_path, load):
    os.mkfifo(path := tmp_path / "pipe.csv")
    writer = threading.Thread(target=path.write_text, args=("a\n" + "1\n" * 50 + "0.5\n",))
    writer.start()
    assert load(f"file://{path}", block_size=8)["a"].to_pylist() == [1] * 50 + [0.5]
    writer.join()


def test_a_file_that_changes_between_two_passes_is_refused(saved):
    chunks = files.read(path := saved(TEXT), stream=True)
    path.write_bytes(b"b,a\n" + TEXT)
    with pytest.raises(cd.ConversionError, match="changed while"):
        next(chunks)


@pytest.mark.parametrize("format", ["npy", "safetensors", "arrow", "h5"])
def test_writing_over_a_file_changes_no_value_that_was_read_from_it(tmp_path, load, format):
    for number, name in enumerate(["old", "new"]):
        numbers = np.full(50_000, number)
        files.write(numbers if format in ("npy", "h5") else {"x": numbers}, tmp_path / f"{name}.{format}")
    os.utime(path := tmp_path / f"old.{format}", (0, 0))
    whole, blocks = load(path), files.read(path, stream=True, block_size=8000)
    first = next(blocks)
    shutil.copyfile(tmp_path / f"new.{format}", path)
    for value in (whole, first):
        assert not np.any(value if format in ("npy", "h5") else value["x"])
    with pytest.raises(cd.ConversionError, match="changed while"):
        list(blocks)


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("none.csv", {}, FileNotFoundError, "none.csv"),
        ("*.none", {}, FileNotFoundError, "No file matches"),
        ("data.txt", {}, ValueError, "does not tell the format. Pass format="),
        ("data.*", {"format": "parket"}, ValueError, "Did you mean 'parquet'"),
        ("data.[cj]*", {}, ValueError, "is csv, but .* is jsonl"),
        ("data.csv", {"delimeter": ";"}, TypeError, "no option delimeter=.*Did you mean 'delimiter'"),
        ("data.csv", {"delimiter": ";;"}, ValueError, "one ASCII character"),
        ("data.csv", {"dayfirst": "no"}, ValueError, "True or False"),
        ("data.csv", {"columns": "ab"}, ValueError, "a list of"),
        ("data.csv", {"encoding": "rot13"}, ValueError, "text encoding"),
        ("data.csv", {"types": {"a": "integral"}}, ValueError, "unknown type 'integral'"),
        ("data.csv", {"types": {"c": int}}, ValueError, "no column 'c'"),
    ],
)
def test_mistakes_are_named(tmp_path, saved, name, options, error, message):
    for suffix in ("csv", "txt", "jsonl"):
        saved(TEXT, f"data.{suffix}")
    with pytest.raises(error, match=message):
        files.read(tmp_path / name, **options)


@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_ingest_leaves_the_old_object_and_nothing_else(saved, store, stream):
    store.put("old", name="t")
    before = files_in(store.path)
    with pytest.raises(cd.ConversionError, match="line 202") as caught:
        files.ingest(saved("a,b\n" + "1,2\n" * 200 + "3\n"), name="t", block_size=64, stream=stream)
    assert store.get("t") == "old"
    assert (files_in(store.path), caught.type) == (before, cd.ConversionError)  # while the traceback lives


def test_a_full_store_is_left_as_it_was(saved, memory_path):
    small = cd.connect(f"{memory_path}/small", limit="200KiB")
    with pytest.raises(cd.StoreFull):
        files.ingest(saved("a\n" + "1\n" * 50_000), store=small, block_size=8000)
    assert files_in(small.path) == []


def test_deleting_an_ingested_table_frees_its_blocks(saved, memory_path):
    other = cd.connect(f"{memory_path}/other")
    files.ingest(saved("a\n" + "1\n" * 200 + "0.5\n"), store=other, name="t", block_size=64)
    assert (other.get("t").num_rows, cd.ls()) == (201, [])
    other.delete("t")
    assert files_in(other.path) == []


def test_more_blocks_and_files_than_descriptors(tmp_path):
    code = """
        import resource, crossdock_files as files
        os.chdir(sys.argv[1])
        for at in range(80):
            for suffix in ("npy", "csv", "parquet"):
                files.write(np.array([at]), f"{at}.{suffix}")
        resource.setrlimit(resource.RLIMIT_NOFILE, (60, 60))
        print([len(cd.get(files.ingest(f"*.{suffix}"))) for suffix in ("npy", "csv", "parquet")])
    """
    assert run(code, tmp_path) == "[80, 80, 80]"


def test_progress_is_shown_on_a_terminal_only(saved):
    code = "import sys, crossdock_files as files; files.ingest(sys.argv[1])"
    code = f"import crossdock as cd; cd.extend.progress.DELAY = 0; {code}"
    path = saved(TEXT)
    run(code, path)  # which fails on any output
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    subprocess.run([sys.executable, "-c", code, path], stderr=theirs, check=True)
    os.write(theirs, b".")  # or a silent program would make the read wait
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert "reading data.csv" in shown


def test_importing_loads_no_format_library():
    code = (
        "import crossdock_files; print({'h5py', 'scipy', 'sklearn', 'fsspec', 'pandas'} & set(sys.modules))"
    )
    assert run(code) == "set()"


def test_it_loads_as_a_plugin(saved):
    assert cd.get(files.ingest(saved(TEXT)), framework="files").equals(TABLE)
    assert [plugin.state for plugin in cd.plugins() if plugin.name == "files"] == ["loaded"]
