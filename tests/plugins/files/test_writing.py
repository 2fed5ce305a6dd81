"""A write is whole or absent, and refuses what the format would lose."""

import os
import stat
import threading

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import crossdock as cd
import crossdock_files as files
from support.processes import started

TABLE = pa.table({"a": [1, 2]})


@pytest.mark.parametrize(
    ("value", "name", "message"),
    [
        (pa.table({"v": [[1]]}), "t.csv", "column 'v' holds list"),
        (pa.table({"v": [b"x"]}), "t.jsonl", "column 'v' holds b'x'"),
        (pa.table({"v": [np.inf]}), "t.jsonl", "column 'v' holds inf"),
        (pa.table({"v": pa.array([2**63], pa.uint64())}), "t.orc", "not in range"),
        (np.zeros((2, 2, 2)), "t.parquet", r"shape \(2, 2, 2\) is no table"),
        (iter([]), "t.csv.gz", "no chunks"),
        ([TABLE, pa.table({"a": ["x"]})], "t.arrow", "chunks differ"),
        (TABLE, "t.npy", "is a table"),
        (np.array([{}]), "t.npy", "pickle"),
        (np.ones(2, ml_dtypes.bfloat16), "t.npy", "bfloat16"),
        (np.ma.masked_equal([1, 2], 2), "t.npy", "masked"),
        (pd.Series([2**53 + 1, None], dtype="Int64"), "t.npy", "has nulls"),
        (sparse.eye(2), "t.h5", "sparse"),
        (np.array(["2024"], "M8[D]"), "t.h5", "datetime64"),
        (np.ones(2), "t.safetensors", "a dict of arrays"),
        ({"a": np.array(["x"])}, "t.safetensors", "'a' is <U1"),
        ({"a": {"b": np.ones(1)}, "a/b": np.ones(1)}, "t.npz", "two arrays would be named 'a/b'"),
        (np.ones((2, 2)), "t.svm", r"\(X, y\)"),
        ((np.ones((2, 2)), np.ones(3)), "t.svm", "2 rows, but y has 3"),
        (np.ones(3), "t.mtx", "a matrix of numbers"),
    ],
)
def test_a_refusal_names_the_cause_and_keeps_the_old_file(tmp_path, value, name, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(cd.ConversionError, match=f"cannot write '{name}' as .*{message}"):
        files.write(value, tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


def test_a_killed_writer_leaves_the_old_file(tmp_path):
    files.write(TABLE, path := tmp_path / "t.csv")
    code = """
        import pyarrow as pa, crossdock_files as files
        def chunks():
            yield pa.table({"a": range(100_000)})
            print("half", flush=True)
            input()
        files.write(chunks(), sys.argv[1])
    """
    with started(code, path) as writer:
        assert writer.stdout.readline() == "half\n"
    assert files.read(tmp_path).equals(TABLE)


@pytest.mark.parametrize("name", ["t.csv", "t.safetensors"])
def test_permissions_and_links_are_kept(tmp_path, name):
    (usual := tmp_path / "usual").touch()
    files.write({"a": np.ones(1)}, path := tmp_path / name)
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o640)
    (link := tmp_path / f"link-{name}").symlink_to(path)
    files.write({"a": np.ones(2)}, link)
    assert (link.is_symlink(), stat.S_IMODE(path.stat().st_mode), len(files.read(path)["a"])) == (
        True,
        0o640,
        2,
    )


def test_a_file_can_be_rewritten_from_its_own_stream(tmp_path):
    files.write(TABLE, path := tmp_path / "t.csv")
    files.write(files.read(path, stream=True, block_size=1), path, delimiter=";", header=False)
    assert path.read_text() == "1\n2\n"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe.csv")
    writer = threading.Thread(target=files.write, args=(TABLE, path))
    writer.start()
    assert path.read_text() == "a\n1\n2\n"
    writer.join()
    assert path.is_fifo()


def test_standard_output_is_appended_to(tmp_path):
    (path := tmp_path / "log").write_text("before\n")
    with path.open("a") as log:
        files.write(TABLE, f"/dev/fd/{log.fileno()}", format="csv")
    assert path.read_text() == "before\na\n1\n2\n"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"none/t\.csv"):
        files.write(TABLE, tmp_path / "none/t.csv")


@pytest.mark.parametrize("name", ["t.npy", "t.npz", "t.h5", "t.csv"])
def test_the_name_of_a_stored_object_is_not_written_in_its_place(name, tmp_path):
    with pytest.raises(cd.ConversionError, match=r"not the text 'weights'.*handle\(name\)"):
        files.write("weights", tmp_path / name)
    assert not (tmp_path / name).exists()
