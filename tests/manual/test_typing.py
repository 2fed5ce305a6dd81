"""A user's program passes a type checker, and a wrong one does not."""

import subprocess
import sys

PROGRAM = """
import crossdock as cd

store: cd.Store = cd.connect()
for framework in (cd.for_torch, cd.for_tensorflow, cd.for_mxnet, cd.for_xgboost, cd.for_dask, cd.for_mpi):
    with framework() as (builders, resolvers):
        wrong: int = resolvers.framework
with cd.for_lightgbm(), store.stream() as writer:
    name: str = store.assemble([writer.id])
coding: cd.tabular.Coding = cd.tabular.coding("table", label="y")
cd.put(1, name=2)
train, valid = cd.split("table", [0.8, 0.2], seed="1")
rows: int = store.view(train, rows=[0])
"""


def test_mypy_knows_the_installed_package(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    errors = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()
    assert [line.split(":")[1] for line in errors if ": error:" in line] == ["7", "11", "12", "13"], errors
