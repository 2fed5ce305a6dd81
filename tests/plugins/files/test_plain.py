"""The formats lines and files."""

import gzip
import os
import zipfile

import pytest

import crossdock as cd
import crossdock_files as files

LINES = ['a,"b', "", "  007\t", "NA", "é\u2028\x0c"]


@pytest.mark.parametrize("block_size", [3, None])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_line_is_a_row_of_unchanged_text(saved, load, encoding, end, block_size):
    path = saved(end.join(LINES).encode(encoding), "book.txt")
    assert load(path, format="lines", block_size=block_size).to_pydict() == {"text": LINES}


def test_lines_of_a_folder_come_in_natural_order(folder, fill, store):
    fill({"10.txt": b"c\n", "2.txt.gz": gzip.compress(b"a\nb"), "3.txt": b"", ".DS_Store": b"\0"})
    node = store.node(files.ingest(folder, format="lines"))
    assert store.get(node.handle)["text"].to_pylist() == ["a", "b", "c"]
    assert len(cd.Partitions(node).ids) == 1
    assert files.read(f"{folder}/3*", format="lines").to_pydict() == {"text": []}


def test_folders_that_name_a_value_become_a_column(folder, fill):
    fill({"lang=de/a.txt": b"ja", "lang=en/a.txt": b"yes"})
    assert files.read(folder, format="lines").to_pydict() == {"text": ["ja", "yes"], "lang": ["de", "en"]}


def test_what_is_no_text_is_refused(saved):
    with pytest.raises(cd.ConversionError, match=r"line 2.*encoding="):
        files.read(path := saved(b"a\ncaf\xe9\n"), format="lines")
    assert files.read(path, format="lines", encoding="cp1252")["text"][1].as_py() == "café"
    with pytest.raises(cd.ConversionError, match="line 3: it has a zero byte"):
        files.read(saved(b"abcd\nb\n\0\1"), format="lines")


@pytest.mark.parametrize("block_size", [1, None])
def test_each_file_is_a_row_of_its_own_bytes(folder, fill, load, block_size):
    contents = {
        "cat/1.gz": gzip.compress(b"x"),
        "cat/2.html": b"<html>",
        "dog/1": b"",
        "dog/2.zip": b"PK\3\4",
    }
    fill(contents)
    table = load(folder, format="files", block_size=block_size).to_pydict()
    assert (table["folder"], table["bytes"]) == (["cat", "cat", "dog", "dog"], [*contents.values()])
    assert all(map(str.endswith, table["path"], contents))
    assert files.read(table["path"], format="files").to_pydict() == table


def test_files_are_not_read_unless_their_bytes_are_wanted(folder, fill, load, monkeypatch):
    fill({"cat/1.jpg": b"1", "dog/2.jpg": b"2"})
    table = load(folder, format="files", columns=["bytes", "folder"]).to_pydict()
    assert list(table.items()) == [("bytes", [b"1", b"2"]), ("folder", ["cat", "dog"])]
    with pytest.raises(cd.ConversionError, match=r"no column 'paths'.*'path'"):
        load(folder, format="files", columns=["paths"])
    monkeypatch.delattr("crossdock_files._files.File.as_it_is")
    assert load(folder, format="files", columns=["folder"]).to_pydict() == {"folder": ["cat", "dog"]}


def test_files_of_an_archive_and_of_this_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("photos.zip", "w") as archive:
        archive.writestr("cat/1.jpg", b"1")
    assert files.read("zip://*/*.jpg::photos.zip", format="files")["folder"].to_pylist() == ["cat"]
    assert files.read("*.zip", format="files")["folder"].to_pylist() == [tmp_path.name]


def test_a_name_that_is_no_text_is_refused(saved, tmp_path):
    saved(b"", os.fsdecode(b"caf\xe9"))
    with pytest.raises(cd.ConversionError, match="its name is not UTF-8"):
        files.read(tmp_path / "caf*", format="files")


@pytest.mark.parametrize("format", ["lines", "files", "xlsx"])
def test_these_formats_are_only_read(tmp_path, format):
    with pytest.raises(cd.ConversionError, match="only reads"):
        files.write({"text": ["a"]}, tmp_path / "out", format=format)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("pattern", ["", "/**/*", "/*/*"])
def test_names_with_an_underscore_are_data_and_what_tools_leave_is_not(folder, fill, pattern):
    own = ["_other/a.jpg", "cats/_DSC0001.JPG", "cats/__init__.py", "cats/b.jpg"]
    left = ["cats/Thumbs.db", "cats/desktop.ini", "cats/._b.jpg", "cats/_SUCCESS", "__pycache__/a.pyc"]
    fill({name: name.encode() for name in [*own, *left, "__MACOSX/b.jpg", "_temporary/b.jpg"]})
    assert files.read(f"{folder}{pattern}", format="lines")["text"].to_pylist() == own
    table = files.read(f"{folder}{pattern}", format="files")
    assert table["folder"].to_pylist() == ["_other", "cats", "cats", "cats"]
