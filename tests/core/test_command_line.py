"""The command line, as a shell sees it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import crossdock as cd
from crossdock._tools.cli.main import main
from support import corpus
from support.spreading import spread

NASTY = "a\x1b[2J\x9b\u202e\nb"


@pytest.fixture
def cli(capsys):
    def call(*arguments, code=0):
        try:
            found = main(list(map(str, arguments)))
        except SystemExit as exit:
            found = exit.code
        out, err = capsys.readouterr()
        assert found == code, err
        assert all(line.isprintable() for line in (out + err).split("\n"))
        assert bool(err) == bool(code)
        assert all(line.startswith("crossdock: ") for line in err.splitlines())
        return err if code else json.loads(out) if "--json" in arguments else out

    return call


def test_both_spellings_run_as_programs(store):
    store.put(1, name="日本")
    script = Path(sys.executable).with_name("crossdock")
    assert subprocess.check_output([script, "--version"], text=True) == f"crossdock {cd.__version__}\n"
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"\\u65e5" in subprocess.check_output([sys.executable, "-m", "crossdock", "ls"], env=ascii_only)


def test_a_closed_pipe_is_no_traceback(store):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "crossdock", "ls"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ls_shows_objects_with_their_parts_and_the_space_that_is_held(store, cli):
    store.put(np.ones((1000, 128)), name="old")
    held = store.get("old")
    store.delete("old")
    store.assemble([store.stage(np.ones((1024, 128)))] * 2, name="parts")
    store.put(pd.DataFrame({"a": [1, 2]}), name=NASTY)
    lines = cli("ls").splitlines()
    assert lines[0].split() == ["NAME", "TYPE", "SHAPE", "SIZE", "AGE"]
    assert lines[1].split()[:7] == ["parts", "GlobalTensor", "2,048", "x", "128", "1.0", "MiB"]
    assert "(1004.0 KiB of it deleted but still held)" in lines[3]
    listed = cli("--json", "ls", "a*")
    assert [(each["name"], each["shape"]) for each in listed["objects"]] == [(NASTY, [2, 1])]
    assert listed["used"] > 2 * held.nbytes > listed["held"] > held.nbytes
    del held
    assert cli("ls", "--json")["held"] == 0


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table])
def test_info_shows_the_schema_and_the_first_rows(store, cli, form):
    store.put(form({"n": [2**62, 2, 3], NASTY: [0.5, float("inf"), 1]}), name="t")
    shown = cli("info", "t", "--rows", 2, "--json")
    assert [column["name"] for column in shown["columns"]] == ["n", NASTY]
    assert (shown["shape"], shown["rows"]) == ([3, 2], [[2**62, 0.5], [2, "inf"]])
    assert str(2**62) in cli("info", shown["id"])


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table])
def test_a_view_is_shown_with_its_source_and_its_own_rows(store, cli, form):
    store.put(form({"n": np.arange(1 << 17), "m": np.zeros(1 << 17, bool)}), name=NASTY)
    store.view(NASTY, rows=[7, 3, 5], add={"half": [3.5, 1.5, 2.5]}, columns=["half", "n"], name="some")
    assert cli("ls").splitlines()[2].split()[:5] == ["some", "View", "3", "x", "2"]
    assert cli("ls").splitlines()[2].endswith("b")
    shown = cli("info", "some", "--rows", 2, "--json")
    assert (shown["source"], shown["shape"], shown["rows"]) == (NASTY, [3, 2], [[3.5, 7], [1.5, 3]])
    assert [column["name"] for column in shown["columns"]] == ["half", "n"]
    assert shown["nbytes"] < 5000 < 1 << 20 < shown["total_nbytes"]
    assert {"source", "total", "half"} <= set(cli("info", "some").split())


def test_every_kind_of_view_can_be_shown(store, cli, tmp_path):
    _, hosts = spread(tmp_path, [np.arange(4), np.arange(4, 8)], [0, 1], stores=3)
    for host, rows in zip(hosts, ([[0, 1], [2, 3]], [[4, 5], [6, 7]], None), strict=True):
        host.view("whole", window=2, name="windows")
        assert cli("--store", host.path, "info", "windows", "--json").get("rows") == rows
    store.view(store.put(pd.DataFrame({"cell": [print]}), allow_pickle=True), name="pickled")
    assert cli("info", "pickled", "--json")["columns"] == [{"name": "cell", "type": "object"}]
    store.split(scipy.sparse.eye(4).tocsr(), [3, 1], names=[None, "sparse"])
    assert cli("info", "sparse", "--json").items() >= {
        ("part", "held out"),
        ("of", "crossdock::SparseMatrix"),
    }


def test_every_kind_of_value_can_be_listed_and_shown(store, cli):
    values = corpus.corpus()
    for value in values.values():
        object_id = store.put(value)
        assert cli("info", object_id, "--json")["id"] in cli("info", object_id)
        assert len(cli("ls", "--json")["objects"]) == 1
        store.delete(object_id)


def test_info_neither_waits_for_a_stream_nor_unpickles(store, cli):
    with store.stream("s") as writer:
        assert cli("info", "s", "--json")["state"] == "open"
        writer.write(np.eye(2))
    shown = cli("info", "s", "--json")
    assert (shown["state"], shown["chunks"], shown["rows"]) == ("ended", 1, [[1, 0], [0, 1]])
    store.put(pd.Series([slice(1)]), name="p", allow_pickle=True)
    assert "cannot be shown" in cli("info", "p")


def test_rm_deletes_what_it_can_and_fails_for_the_rest(store, cli):
    for name in ("a", "-b", "*"):
        store.put(1, name=name)
    assert "no object named" in cli("rm", NASTY, "*", code=1)
    assert cli("rm", "--json", "-f", "--", "absent", "-b") == {"deleted": ["-b"]}
    assert [entry.name for entry in store.ls()] == ["a"]


def test_gc_and_verify(store, cli):
    object_id = store.put(np.ones(10), name="x")
    store.node("x").handle.derived("key", lambda: cd.Node("x::Y"))
    assert cli("gc", "--json") == {"freed": 4096}
    assert cli("verify") == "none damaged\n"
    path = Path(store.path, "objects", object_id)
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    assert "its data is damaged" in cli("verify", code=1)
    path.write_bytes(b"")
    assert "is not listed" in cli("ls", code=1)


def test_store_chooses_another_but_never_makes_one(cli, tmp_path):
    cd.connect(tmp_path / "other").put(1, name="there")
    assert "there" in cli("--store", tmp_path / "other", "ls")
    assert "there" in cli("ls", "--store", tmp_path / "other")
    assert "there is no store at" in cli("verify", "--store", tmp_path / "typo", code=1)
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a command"),
        (["lss"], "Did you mean 'ls'"),
        (["info"], "required"),
        (["ls", "--" + NASTY], "unrec"),
    ],
)
def test_wrong_usage_exits_with_2(cli, arguments, message):
    assert message in cli(*arguments, code=2)


def test_a_plugin_adds_a_command_and_is_imported_only_for_it(cli, tmp_path, monkeypatch):
    info = tmp_path / "counting-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: counting\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[crossdock.commands]\ncount = counting:count\nbroken = absent_module:f\n"
        "[crossdock]\nshaky = absent_module\n"
    )
    (tmp_path / "counting.py").write_text(
        "def count(parser):\n"
        "    'Count the objects.'\n"
        "    parser.add_argument('word')\n"
        "    return lambda store, arguments: {arguments.word: len(store.ls())}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "counting", raising=False)
    assert "From counting." in cli("--help")
    assert "shaky" in cli("plugins")
    assert "counting" not in sys.modules
    assert cli("count", "all", "--json") == {"all": 0}
    assert cli("count", NASTY).endswith("b: 0\n")
    assert "Count the objects." in cli("count", "--help")
    assert "'broken' of counting failed to load: ModuleNotFoundError" in cli("broken", code=1)
    assert "'shaky' failed to load" in cli("plugins", "--load", code=1)


def test_info_and_verify_take_a_saved_file_and_make_no_store(cli, tmp_path, memory_path):
    cd.save(pd.DataFrame({NASTY: [1, 2, 3]}), table := tmp_path / NASTY)
    cd.save({"weights": np.ones((2, 3)), "other": slice(1)}, both := tmp_path / "both", allow_pickle=True)
    known = cli("info", table, "--json", "--rows", 2)
    assert (known["file"], known["shape"], known["rows"]) == (str(table), [3, 1], [[1], [2]])
    assert known["nbytes"] == table.stat().st_size
    assert "int64" in cli("info", table)
    assert ["weights", "float64", "2", "x", "3", "48", "B"] in [
        line.split() for line in cli("info", both).splitlines()
    ]
    assert cli("verify", table, both) == "none damaged\n"
    assert os.listdir(memory_path) == []


def test_a_damaged_file_fails_every_command(cli, store, tmp_path):
    good, bad, other = (tmp_path / f"{name}.crossdock" for name in ("good", "bad", "other"))
    cd.save(np.ones(100_000), good)
    bad.write_bytes(good.read_bytes()[:-1] + b"x")
    other.write_text("<html>")
    for command in ("info", "verify", "put"):
        assert "bad.crossdock': its data is damaged" in cli(command, bad, code=1)
        assert "crossdock.save did not write it" in cli(command, other, code=1)
    assert len(cli("verify", bad, good, tmp_path / "absent", code=1).splitlines()) == 2
    assert store.ls() == []


def test_put_stores_a_saved_file_as_it_is(cli, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parts = store.handle(store.assemble([store.stage(np.arange(3)), store.stage(np.arange(3, 5))]))
    cd.save({"parts": parts, "pickled": slice(2), "plugin's": cd.Node("geo::Point")}, "x", allow_pickle=True)
    oid = cli("put", "--name", "x", "x", "--json")["id"]
    members = store.node("x").members
    assert (members["plugin's"].handle.id, members["plugin's"].typename) == (oid, "geo::Point")
    assert store.get(members["parts"].handle).tolist() == [0, 1, 2, 3, 4]
    assert store.get(members["pickled"].handle, allow_pickle=True) == slice(2)
    assert "file" in cli("info", "x", "--json")
    assert cli("info", "x", "--json", "--store", store.path)["id"] == oid
    assert "unrecognized arguments" in cli("put", "x", "x", code=2)


def test_info_shows_what_a_coding_has_learned(cli, store):
    table = pd.DataFrame({"mass": [1.0, None, 5.0], NASTY: ["a", "b", "a"]})
    store.put(cd.tabular.coding(table, missing="median", scale=True, rare=2), name="coding")
    assert "nulls are the median, 3; scaled by mean 3 and deviation 1.63299" in cli("info", "coding")
    assert cli("info", "coding", "--json")["columns"][1]["steps"].endswith("other is 1, with 1 rare values")
