"""The plugin without the libraries that come with its extras."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import openpyxl
import pyarrow as pa
from deltalake import write_deltalake
from scipy import sparse

import crossdock_files as files
from crossdock.extend import install_hint
from support.processes import run

ROOT = Path(__file__).parents[3]
LIBRARIES = "aiohttp deltalake h5py hdf5plugin ml_dtypes python_calamine safetensors scipy sklearn"
# The extra that each path needs.
NEEDS = {
    "t.h5": "hdf5",
    "t.svm": "libsvm",
    "t.mtx": "sparse",
    "t.npz": "sparse",
    "t.safetensors": "safetensors",
    "t.xlsx": "xlsx",
    "table": "delta",
    "http://127.0.0.1:9/t.csv": "http",
    "zip://t.csv::https://127.0.0.1:9/t.zip": "http",
}


def without(libraries, code, folder, *arguments):
    start = f"""
        import json, os
        sys.modules.update(dict.fromkeys({libraries.split()}))
        os.chdir(sys.argv[1])
        import crossdock_files as files

        def error_of(call, *arguments):
            try:
                call(*arguments)
            except cd.PluginError as error:
                return str(error)
    """
    return json.loads(run(start + code, folder, *arguments))


def assert_asks_for(extra, error):
    assert error.endswith(f" needs the extra {extra!r}. {install_hint('files', extra)}")
    assert any(re.search(rf"\[{extra}\]( @|==|$)", word) for word in shlex.split(error.partition("Run")[2]))


def test_what_pyarrow_and_numpy_read_needs_no_extra(tmp_path, store):
    code = """
        found = []
        for name in ("t.csv", "t.parquet", "t.arrow", "t.orc", "t.jsonl", "memory://t.csv.gz"):
            files.write({"n": [1, 2]}, name)
            found += [files.read(name)["n"].to_pylist(), cd.get(files.ingest(name))["n"].to_pylist()]
        files.write(np.array([1, 2]), "t.npy")
        files.write({"n": np.array([1, 2])}, "t.npz")
        found += [files.read("t.npy").tolist(), cd.get(files.ingest("t.npz"))["n"].tolist()]
        print(json.dumps(found))
    """
    assert without(LIBRARIES, code, tmp_path) == [[1, 2]] * 14


def test_a_file_that_needs_an_extra_gives_the_command(tmp_path):
    for name in ("t.h5", "t.mtx", "t.npz", "t.safetensors"):
        value = sparse.csr_matrix(np.eye(2)) if NEEDS[name] == "sparse" else {"x": np.eye(2)}
        files.write(value, tmp_path / name)
    files.write((np.eye(2), np.arange(2)), tmp_path / "t.svm")
    openpyxl.Workbook().save(tmp_path / "t.xlsx")
    write_deltalake(tmp_path / "table", pa.table({"n": [1]}))
    code = """
        errors = [error_of(files.read, path) for path in sys.argv[2:]]
        print(json.dumps([*errors, error_of(files.write, np.eye(2), "new.h5")]))
    """
    errors = without(LIBRARIES, code, tmp_path, *NEEDS)
    for extra, error in zip([*NEEDS.values(), "hdf5"], errors, strict=True):
        assert_asks_for(extra, error)


def test_h5py_alone_reads_all_but_the_filters_of_hdf5plugin(tmp_path):
    files.write(np.arange(2), tmp_path / "plain.h5")
    with h5py.File(tmp_path / "zstd.h5", "w") as file:
        file.create_dataset("x", data=np.arange(999), **hdf5plugin.Zstd())
    code = """
        print(json.dumps([files.read("plain.h5").tolist(), error_of(files.read, "zstd.h5")]))
    """
    values, error = without("hdf5plugin", code, tmp_path)
    assert values == [0, 1]
    assert_asks_for("hdf5", error)


def test_crossdock_offers_each_extra_that_an_error_names():
    root, plugin = (tomllib.loads((ROOT / at / "pyproject.toml").read_text()) for at in ("", "plugins/files"))
    offered = root["tool"]["hatch"]["metadata"]["hooks"]["custom"]["extras-of-plugins"]["files"]
    assert set(offered) == set(plugin["project"]["optional-dependencies"]) == set(NEEDS.values())
