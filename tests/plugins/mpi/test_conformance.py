"""In a job of one rank, which needs no mpiexec. MPI is started in a process of its own."""

import subprocess
import sys

SUITE = """
import numpy as np

from crossdock.testing import PluginConformance
from crossdock_mpi import DistMatrix


class TestConformance(PluginConformance):
    framework = "mpi"

    def to_array(self, value):
        return value.gather()

    def native_values(self):
        return [DistMatrix.scatter(np.arange(6).reshape(2, 3))]
"""


def test_the_plugin_conforms(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, "9 passed" in done.stdout) == (0, True), done.stdout
