import h5py
import numpy as np

import crossdock as cd
from support.pages import python_of
from support.processes import ROOT, run


def test_the_example_predicts_as_one_process_does(mpiexec, tmp_path):
    script, path = ROOT / "docs/examples/mpi_predict.py", tmp_path / "samples.h5"
    run("import runpy; runpy.run_path(sys.argv.pop(1), run_name='__main__')", script, "train", path)
    model = cd.get("mpi_predict/model")
    with h5py.File(path) as file:
        expected = (file["x"][()] @ model["weights"] + model["bias"]).argmax(axis=1)
        correct = np.sum(expected == file["y"][()])
    assert 0.9 * 5003 < correct < 5003

    for ranks in (1, 3):
        done = mpiexec(ranks, script, "predict", path)
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout == f"accuracy {correct / 5003:.4f}: {correct} of 5003 samples on {ranks} ranks\n"
        with h5py.File(path, "a") as file:
            assert np.array_equal(file["predicted"][:, 0], expected)
            del file["predicted"]


def test_the_manual_runs_on_four_ranks(mpiexec, tmp_path):
    done = mpiexec(4, "-c", python_of("docs/plugins/mpi.md"), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert cd.get("counted").shape == (8, 10)
