"""In a job of one rank, which needs no mpiexec. MPI is started in a process of its own."""

from support.processes import pytest_passes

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
    assert pytest_passes(tmp_path) == 14
