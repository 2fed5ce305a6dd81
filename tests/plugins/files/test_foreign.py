"""A file that is not what its name says is refused as what it is."""

import gzip
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
import xgboost

import crossdock as cd
import crossdock_files as files

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 5\n"
PAGE = '\n<!-- build 7 -->\n<!DOCTYPE html>\n<html lang="en"><body>Sign in, please</body></html>\n'


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "npy", "h5", "svm", "safetensors", "bin"])
@pytest.mark.parametrize(("content", "message"), [(POINTER, "Git LFS pointer"), (PAGE, "a web page")])
def test_a_placeholder_in_any_format(saved, load, suffix, content, message):
    with pytest.raises(cd.ConversionError, match=f"t.{suffix}': it is .*{message}"):
        load(saved(content, f"t.{suffix}"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"<html><head></head></html>"), "web page"),
        ('<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "XML document"),
        ("404: Not Found", "server's refusal"),
        ('{"error": "expired", "code": 401}', "JSON.*format='jsonl'"),
        ("/annex/objects/MD5E-s5--ab.csv\n", "git-annex pointer"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "workbook"),
        (b"CDF\x01\0\0\0\0", "classic NetCDF"),
        *((pickle.dumps({"a": np.zeros(2)}, protocol), "a pickle") for protocol in (2, 4, 5)),
    ],
)
def test_what_else_may_be_saved_as_csv(saved, content, message):
    with pytest.raises(cd.ConversionError, match=message):
        files.read([saved("a\n1\n", "sound.csv"), saved(content)])


def test_a_table_of_pages_or_of_json_is_a_table(saved):
    assert files.read(saved("page,n\n<html>x</html>,1\n")).num_rows == 1
    assert files.read(saved('{"run": 7}\na,b\n1,2\n')).to_pydict() == {"a": [1], "b": [2]}
    for field in ("<html>x</html>", '{"a": 1}'):
        path = saved(f"{field}\t1\n", "t.tsv")
        assert files.read(path, names=["text", "n"]).to_pydict() == {"text": [field], "n": [1]}


def test_a_tar_archive_is_not_read_as_text(tmp_path, saved):
    with tarfile.open(path := tmp_path / "t.csv.gz", "w:gz") as archive:
        archive.add(saved("a\n1\n"), "in.csv")
    with pytest.raises(cd.ConversionError, match=r"tar archive.*tar://"):
        files.read(path)
    assert files.read(f"tar://*.csv::{path}").to_pydict() == {"a": [1]}


def test_a_saved_file_is_for_load(tmp_path):
    cd.save({"a": 1}, path := tmp_path / "t.crossdock")
    with pytest.raises(cd.ConversionError, match=r"Open it with cd\.load"):
        files.read(path)


def test_a_binary_format_under_the_name_of_a_text_format(tmp_path):
    files.write({"a": [1]}, path := tmp_path / "t.csv", format="arrow")
    with pytest.raises(cd.ConversionError, match="starts as format='arrow' does"):
        files.read(path)


@pytest.mark.parametrize("name", ["model.pt", "model.npz", "model.safetensors"])
def test_a_checkpoint_of_pytorch(tmp_path, name):
    with zipfile.ZipFile(path := tmp_path / name, "w") as archive:
        for member in ("data.pkl", "byteorder", "data/0", "version"):
            archive.writestr(f"model/{member}", b"")
    with pytest.raises(cd.ConversionError, match=r"PyTorch checkpoint.*torch.load"):
        files.read(path)


@pytest.mark.parametrize("suffix", ["npz", "safetensors", "h5", "npy", "csv", "svm", "mtx"])
def test_a_value_without_an_end_is_not_written(tmp_path, suffix):
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(np.eye(2), label=[0, 1]), 2)
    circle = {}
    circle["again"] = circle
    for value in (booster, {"model": booster}, circle):
        with pytest.raises(cd.ConversionError, match=f"cannot write 't.{suffix}'"):
            files.write(value, tmp_path / f"t.{suffix}")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(cd.ConversionError, match="the value is a Booster, which is no array"):
        files.write(booster, tmp_path / "t.npy")
    with pytest.raises(cd.ConversionError, match="'model' is a Booster"):
        files.write({"model": booster}, tmp_path / "t.npz")
