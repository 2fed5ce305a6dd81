"""A user's program passes mypy and pyright, a wrong one does not, and an editor completes its options."""

import inspect
import json
import subprocess
import sys

import jedi
import pytest

import crossdock as cd
from crossdock_tables import signatures

PROGRAM = """
import crossdock as cd

store: cd.Store = cd.connect()
for framework in (cd.for_torch, cd.for_tensorflow, cd.for_mxnet, cd.for_xgboost, cd.for_dask, cd.for_mpi):
    with framework() as (builders, resolvers):
        number: int = resolvers.framework  # wrong
with cd.for_framework("strangers"), store.stream() as writer:
    name: str = store.assemble([writer.id])
coding: cd.tabular.Coding = cd.tabular.coding("table", label="y", missing="median", stack=True)
cd.tabular.coding("table", rare="20")  # wrong
cd.tabular.coding("table", lable="y")  # wrong
cd.put(1, name=2)  # wrong
train, valid = cd.split("table", [0.8, 0.2], seed="1")  # wrong
rows: int = store.view(train, rows=[0])  # wrong
cd.get(train, label="y", like=coding, batch_size=64, shuffle="blocks", rank="auto", of_a_stranger=1)
cd.get(train, batch_size="64")  # wrong
store.get(train, missing="avg")  # wrong
cd.gte("table")  # wrong
store.splt("table", [0.5, 0.5])  # wrong
cd.tabular.codng("table")  # wrong
both: cd.Handle = cd.concat([train, cd.join(train, valid, on="id"), cd.append("table", [{"id": 1}])])
"""
WRONG = [at for at, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")]


def output_of(folder, *command):
    (folder / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", *command, "program.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_mypy_flags_what_is_wrong_and_nothing_else(tmp_path):
    errors = output_of(tmp_path, "mypy", "--strict").splitlines()
    assert [int(line.split(":")[1]) for line in errors if ": error:" in line] == WRONG, errors


def test_pyright_flags_what_is_wrong_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # or it asks the index for a newer release
    found = json.loads(output_of(tmp_path, "pyright", "--outputjson", "--pythonpath", sys.executable))
    errors = found["generalDiagnostics"]
    assert [each["range"]["start"]["line"] + 1 for each in errors] == WRONG, errors


@pytest.mark.parametrize("call", ["cd.get", "cd.connect().get"])
def test_an_editor_completes_the_options_of_get(call):
    typed = f"import crossdock as cd\n{call}('table', la"
    found = jedi.Script(typed, environment=jedi.InterpreterEnvironment()).complete()
    assert {"label=", "label_dtype="} <= {each.name for each in found}


def test_editors_see_every_argument_of_get_and_every_option_of_a_table():
    seen = inspect.signature(signatures.get).parameters
    assert set(seen) >= {*inspect.signature(cd.get).parameters, *cd.tabular.DatasetOptions.__annotations__}
