"""`crossdock put` and `crossdock export`, in real processes."""

import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd

import crossdock as cd
import crossdock_files as files


def crossdock(*arguments, status=0, **how):
    command = [sys.executable, "-W", "error", "-m", "crossdock", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, **how)
    assert done.returncode == status, done.stderr
    return done


def test_put_and_export(tmp_path, saved, store):
    saved("x;1;01/02/2024\n", "a [1]/1.csv")
    saved("y;?;03/04/2024\n", "a [1]/2.csv")
    options = ["--names", "s,n,day", "--no-dayfirst", "--types", "n=float32", "--null-values", "?"]
    done = crossdock("put", tmp_path / "a [1]/*.csv", "--name", "größe", *options)
    assert (done.stdout, done.stderr) == (f"{store.ls()[0].id}\n", "")
    assert crossdock("export", "größe", tmp_path / "out.parquet").stdout == ""
    table = files.read(tmp_path / "out.parquet")
    assert table.to_pydict() == {"s": ["x", "y"], "n": [1, None], "day": [date(2024, 1, 2), date(2024, 3, 4)]}
    assert table["n"].type == "float"


def test_standard_input_to_a_stream_in_another_store(memory_path):
    other = f"{memory_path}/other"
    done = crossdock(
        "put", "-", "--format", "csv", "--stream", "--store", other, "--json", input="a\n1\n2.5\n"
    )
    (chunk,) = cd.connect(other).get(json.loads(done.stdout)["id"])
    assert (chunk.to_pydict(), cd.ls()) == ({"a": [1, 2.5]}, [])


def test_export_of_what_others_have_put(tmp_path, store):
    store.assemble([store.stage(pd.DataFrame({"a": [at]})) for at in (1, 2)], name="frame")
    crossdock("export", "frame", tmp_path / "out", "--format", "csv", "--no-header")
    assert (tmp_path / "out").read_text() == "1\n2\n"
    store.put(np.eye(2), name="x")
    crossdock("export", "x", tmp_path / "x.h5", "--dataset", "in/x")
    assert files.read(tmp_path / "x.h5", dataset="in/x").tolist() == [[1, 0], [0, 1]]


def test_a_failure_is_one_line_that_speaks_of_flags(tmp_path, saved, store):
    path = saved("header=1,n\n01/02/2024,1\n")
    (line,) = crossdock("put", path, status=1).stderr.splitlines()
    assert "line 2: '01/02/2024' in column 'header=1'" in line
    assert line.endswith("Pass --dayfirst or --no-dayfirst.")
    (line,) = crossdock("put", path, "--n-features", "3", status=1).stderr.splitlines()
    assert "takes no option --n-features" in line
    (line,) = crossdock("export", "none", tmp_path / "out.csv", status=1).stderr.splitlines()
    assert "no object named 'none'" in line
    assert (store.ls(), (tmp_path / "out.csv").exists()) == ([], False)


def test_the_flag_that_an_error_names_settles_it(saved, store):
    path = saved("land,n\nDE,NA\nNA,1\n")
    assert "--null-values 'NA' for a null, or --null-values '' for" in crossdock("put", path, status=1).stderr
    crossdock("put", path, "--null-values", "", "--name", "lands")
    assert store.get("lands").to_pydict() == {"land": ["DE", "NA"], "n": [None, 1]}


def test_export_and_put_carry_any_object_in_a_saved_file(tmp_path, store):
    store.put({"weights": np.arange(3), "pickled": slice(2)}, name="job", allow_pickle=True)
    assert crossdock("export", "job", tmp_path / "job.crossdock").stdout == ""
    crossdock("put", tmp_path / "job.crossdock", "--name", "again")
    again = store.get("again", allow_pickle=True)
    assert (again["weights"].tolist(), again["pickled"]) == ([0, 1, 2], slice(2))


def test_export_escapes_formulas_on_request(tmp_path, store):
    store.put(pd.DataFrame({"s": ["=1+1"]}), name="t")
    assert (
        "Pass --escape-formulas to" in crossdock("export", "t", path := tmp_path / "t.csv", status=1).stderr
    )
    assert crossdock("export", "t", path, "--escape-formulas").stderr == ""
    assert path.read_text() == "s\n'=1+1\n"
