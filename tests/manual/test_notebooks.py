"""The example notebooks and the magics, in real kernels."""

import contextlib

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from support.processes import ROOT, bytes_in


@contextlib.contextmanager
def kernel(folder):
    """A function that runs a cell, and returns the forms of its result."""
    notebook = nbformat.v4.new_notebook()
    client = NotebookClient(notebook, kernel_name="python3", resources={"metadata": {"path": folder}})
    client.extra_arguments = ["--InteractiveShell.cache_size=0"]  # or IPython itself keeps every result
    client.create_kernel_manager()
    client.km.transport, client.km.ip = "ipc", str(folder / f"kernel-{id(client)}")

    def run(source):
        notebook.cells.append(nbformat.v4.new_code_cell(source))
        outputs = client.execute_cell(notebook.cells[-1], len(notebook.cells) - 1).outputs
        return next((output.data for output in outputs if output.output_type == "execute_result"), {})

    with client.setup_kernel():
        yield run


def cells(name):
    notebook = nbformat.read(ROOT / f"docs/examples/{name}.ipynb", 4)
    nbformat.validate(notebook)
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def test_two_kernels_share_data_and_running_everything_again_leaks_nothing(store, tmp_path):
    with kernel(tmp_path) as first, kernel(tmp_path) as second:
        sizes = []
        for _ in range(3):
            prepared = list(map(first, cells("prepare")))
            trained = list(map(second, cells("train")))
            sizes.append(bytes_in(store.path))
        assert sizes[0] == sizes[1] == sizes[2]
        assert first("list(cd.get('birds/model'))")["text/plain"] == "['weight', 'bias']"
    assert all("birds" in prepared[1][form] for form in ("text/plain", "text/html"))
    assert "gentoo" in prepared[2]["text/html"]
    assert prepared[3]["text/plain"] == "<DMatrix of 5,000 rows and 2 features>"
    assert prepared[4]["text/plain"] == "((5000, 2), (5000,))"
    assert "5,000 rows" in trained[2]["text/plain"]
    assert "Biscoe" in trained[2]["text/html"]
    assert float(trained[3]["text/plain"]) > 0.95


def test_the_magics_last_for_as_long_as_they_say(tmp_path):
    with kernel(tmp_path) as run:

        def kind(magic=""):
            return run(f"{magic}type(cd.get('x')).__name__")["text/plain"].strip("'")

        run("%load_ext crossdock\nimport numpy as np, crossdock as cd\ncd.put(np.eye(2), name='x')")
        assert (kind("%%crossdock xgboost\n"), kind()) == ("DMatrix", "ndarray")
        run("%crossdock xgboost  # from here on")
        assert (kind(), kind("%%crossdock default\n"), kind()) == ("DMatrix", "ndarray", "DMatrix")
        assert run("%crossdock")["text/plain"] == "'xgboost'"
        run("cd.use(None)")
        with pytest.raises(CellExecutionError, match="ZeroDivisionError"):
            run("%%crossdock xgboost\nkept = 1\n1 / 0")
        assert (kind(), run("kept")["text/plain"]) == ("ndarray", "1")
        assert run("%%crossdock xgboost\nkept;") == {}
        with pytest.raises(CellExecutionError, match="Did you mean 'torch'"):
            run("%crossdock troch")


def test_a_notebook_shows_progress(store, tmp_path):
    with kernel(tmp_path) as run:
        run(
            "import sys, crossdock as cd; from crossdock.extend import progress; progress.DELAY = 0\n"
            "written, write = [], sys.stdout.write\n"
            "sys.stdout.write = lambda text: (written.append(text), write(text))[1]\n"
            "cd.put(1); cd.connect().verify()"
        )
        assert "crossdock: verifying: objects: 100%" in run("''.join(written)")["text/plain"]
