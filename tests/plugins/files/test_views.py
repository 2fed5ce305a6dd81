"""A view is written as its copy is."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import crossdock as cd
import crossdock_files
from crossdock._tools.cli.main import main


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "npy"])
def test_a_view_is_written_as_its_copy(tmp_path, suffix):
    frame = pd.DataFrame({"n": [0, 1, 2], "who": ["left out", "b", "c"]})
    view = (
        cd.view(np.arange(9), window=2)
        if suffix == "npy"
        else cd.view(frame, rows=[2, 1], add={"x": [0.5, 1.5]})
    )
    crossdock_files.write(view, tmp_path / f"view.{suffix}")
    crossdock_files.write(cd.get(view), tmp_path / f"copy.{suffix}")
    assert (tmp_path / f"view.{suffix}").read_bytes() == (tmp_path / f"copy.{suffix}").read_bytes()


@pytest.mark.parametrize("rows", [slice(1, 3), slice(0, 2), [2, 1]])
@pytest.mark.parametrize("suffix", ["arrow", "parquet"])
def test_a_file_has_no_byte_of_the_rows_that_a_view_left_out(tmp_path, suffix, rows):
    kept = np.arange(4)[rows].tolist()
    words = [f"row {at} is {'kept' if at in kept else 'secret'}" for at in range(4)]
    names = pa.array(words).dictionary_encode()
    table = pa.table({"text": words, "name": names, "list": pa.ListArray.from_arrays(range(5), names)})
    table = table.append_column("view", pa.array(words, pa.string_view()))
    for source in (table, pd.DataFrame({"text": words, "name": pd.Categorical(words)})):
        options = {"compression": "none"} if suffix == "parquet" else {}
        crossdock_files.write(cd.view(source, rows=rows), path := tmp_path / f"t.{suffix}", **options)
        assert b"secret" not in path.read_bytes()
        assert crossdock_files.read(path)["name"].to_pylist() == [words[at] for at in kept]


def test_an_exported_view_has_only_its_own_categories(tmp_path):
    cd.view(pd.DataFrame({"who": pd.Categorical(["kept", "secret"])}), rows=[0], name="view")
    assert main(["export", "view", str(path := tmp_path / "t.arrow")]) == 0
    assert b"secret" not in path.read_bytes()
    assert crossdock_files.read(path).to_pydict() == {"who": ["kept"]}
