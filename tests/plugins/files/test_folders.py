"""Which files of a folder or a glob count, and how their columns are joined."""

import errno
import os

import pyarrow as pa
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import crossdock as cd
import crossdock_files as files

LEFT_BEHIND = {
    "_SUCCESS": b"",
    ".a.csv.crc": b"crc",
    "k=1_$folder$": b"",
    "_temporary/0/b.csv": {"n": [91]},
    "more/.ipynb_checkpoints/b.csv": {"n": [92]},
}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("", [1, 2]),
        ("/*", [1]),
        ("/**", [1, 2]),
        ("/**/*.csv", [1, 2]),
        ("/*/**/*.csv", [2]),
        ("/m*", [2]),
        ("/_temporary/*/*.csv", [91]),
        ("/_t*/**/*.csv", [91]),
        ("/**/.ipynb_checkpoints/*", [92]),
    ],
)
def test_a_wildcard_leaves_out_hidden_names_unless_it_asks_for_them(folder, fill, pattern, expected):
    fill({"a.csv": {"n": [1]}, "more/b.csv": {"n": [2]}, **LEFT_BEHIND})
    assert files.read(folder + pattern)["n"].to_pylist() == expected


def test_a_glob_of_partitions_beside_a_marker(folder, fill):
    fill({"run[1]/k=1/a.csv": {"n": [1]}, "run[1]/k=2/a.csv": {"n": [2]}, "run[1]/_SUCCESS": b""})
    assert files.read(f"{folder}/run[1]/*").to_pydict() == {"n": [1, 2], "k": [1, 2]}


def test_a_hidden_file_that_looks_like_data_is_not_left_out_unasked(folder, fill):
    fill({"a.csv": {"n": [1]}, "_old.csv": {"n": [2]}})
    for path in (folder, f"{folder}/*.csv"):
        with pytest.raises(cd.ConversionError, match=r"_old\.csv' may be data.*\[!_\]\*"):
            files.read(path)
    for pattern in ("[!_]*", "**/[!_]*"):
        assert files.read(f"{folder}/{pattern}")["n"].to_pylist() == [1]
    assert files.read([f"{folder}/*.csv", f"{folder}/_old.csv"])["n"].to_pylist() == [1, 2]


@pytest.mark.parametrize("pattern", ["", "/*/*.csv", "/**/*.csv"])
def test_a_folder_that_cannot_be_listed_is_an_error(folder, fill, pattern, monkeypatch):
    fill({"k=1/a.csv": {"n": [1]}, "k=2/a.csv": {"n": [2]}})

    def failing(real):
        def listing(*arguments, **options):
            if str(arguments[-1]).endswith("k=2"):
                raise PermissionError(errno.EACCES, "Permission denied")
            return real(*arguments, **options)

        return listing

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", failing(os.scandir))
        patch.setattr(MemoryFileSystem, "ls", failing(MemoryFileSystem.ls))
        with pytest.raises(PermissionError):
            files.read(folder + pattern)


@pytest.mark.parametrize("pattern", ["", "/**/*.csv"])
def test_a_circle_of_links_gives_no_row_twice(tmp_path, saved, pattern):
    saved("n\n1\n", "t/in/a.csv")
    for name in ("up", "again"):
        os.symlink("..", tmp_path / "t/in" / name)
    assert files.read(f"{tmp_path}/t{pattern}")["n"].to_pylist() == [1]


@pytest.mark.parametrize("format", ["csv", "parquet", "arrow", "orc", "jsonl"])
@pytest.mark.parametrize("folder", ["local"], indirect=True)
def test_a_column_that_some_files_lack_is_null_there(folder, fill, load, format):
    parts = {2023: {"n": [1, 2]}, 2024: {"n": [3], "tip": [0.5]}, 2025: {"n": [4]}}
    fill({f"year={year}/a.{format}": part for year, part in parts.items()})
    expected = {"n": [1, 2, 3, 4], "tip": [None, None, 0.5, None], "year": [2023, 2023, 2024, 2025]}
    assert load(folder, columns=["tip", "n", "year"]).to_pydict() == expected
    assert list(load(folder).to_pydict().items()) == list(expected.items())
    assert pa.concat_tables(files.read(folder, stream=True)).to_pydict() == expected


def test_required_columns_and_fields_may_be_added(tmp_path, load):
    required = pa.schema([pa.field("tip", pa.float64(), nullable=False), ("s", pa.struct({"x": pa.int64()}))])
    files.write(pa.table({"tip": [0.5], "s": [{"x": 1}]}, required), tmp_path / "1.parquet")
    files.write({"s": [{"x": 2, "y": "new"}]}, tmp_path / "2.parquet")
    table = load(tmp_path)
    assert table.to_pydict() == {"tip": [0.5, None], "s": [{"x": 1, "y": None}, {"x": 2, "y": "new"}]}
    assert table.schema.field("tip").nullable


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_renamed_column_is_not_split_in_two_unasked(tmp_path, format):
    files.write({"id": [1], "price": [2]}, tmp_path / f"1.{format}")
    files.write({"id": [3], "Price": [4]}, tmp_path / f"2.{format}")
    with pytest.raises(cd.ConversionError, match=r"only one of them has 'Price', 'price'.*columns="):
        files.read(tmp_path)
    table = files.read(tmp_path, columns=["price", "Price"])
    assert table.to_pydict() == {"price": [2, None], "Price": [None, 4]}
    with pytest.raises(cd.ConversionError, match=f"2.{format}': there is no column 'price'"):
        files.read(tmp_path, columns=["price"])


def test_files_without_a_header_must_be_of_one_width(saved):
    with pytest.raises(cd.ConversionError, match=r"it has 3 columns, but .* has 2"):
        files.read([saved("1,2\n", "a.csv"), saved("1,2,3\n", "b.csv")], header=False)


def test_a_folders_key_is_not_lost_to_another_files_column(tmp_path, saved):
    saved("n\n1\n", "k=1/a.csv")
    saved("n,k\n2,2\n", "k=2/a.csv")
    with pytest.raises(cd.ConversionError, match="'k' is the name of its folder"):
        files.read(tmp_path)
    assert files.read(tmp_path, columns=["n", "k"]).to_pydict() == {"n": [1, 2], "k": [1, 2]}
