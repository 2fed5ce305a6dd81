"""A test that takes `comm` runs on every rank of a real mpiexec job, with 1, 2, 3 and 4 ranks.

The jobs last for the whole run. `@on_ranks(3)` chooses among them.
"""

import contextlib
import inspect
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from multiprocessing.connection import Listener, wait
from pathlib import Path

import mpi4py
import pytest

from support.processes import environment

mpi4py.rc.initialize = False  # this process is no rank

MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
SETTINGS = {
    "UCX_TLS": "self,sm",  # no network
    "FI_PROVIDER": "shm",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",  # there may be more ranks than cores
    "OPENBLAS_NUM_THREADS": "1",
}
PATIENCE = 60


@contextlib.contextmanager
def launched(ranks, *arguments, **how):
    command = [MPIEXEC, "-hosts", "127.0.0.1", "-n", str(ranks), sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=environment(SETTINGS), stdin=subprocess.DEVNULL, **how) as process:
        try:
            yield process
        finally:
            process.terminate()  # mpiexec ends its ranks


class Job:
    def __init__(self, size):
        self.size = size
        self.connections = []
        self._resources = contextlib.ExitStack()

    def run(self, *task):
        try:
            if not self.connections:
                self._start()
            for connection in self.connections:
                connection.send(task)
            self._await_success()
        except BaseException:
            self.stop()  # its ranks may be out of step
            raise

    def _start(self):
        enter = self._resources.enter_context
        listener = enter(Listener(f"{enter(tempfile.TemporaryDirectory())}/socket"))
        self._process = enter(launched(self.size, Path(__file__).with_name("rank.py"), listener.address))
        self.connections = [enter(listener.accept()) for _ in range(self.size)]
        assert sorted(connection.recv() for connection in self.connections) == list(range(self.size))

    def _await_success(self):
        busy = set(self.connections)
        while busy:
            ready = wait(busy, PATIENCE)
            assert ready, f"{len(busy)} of {self.size} ranks hang"
            for connection in ready:
                busy.remove(connection)
                if failure := connection.recv():
                    pytest.fail(failure, pytrace=False)

    def finish(self):
        for connection in self.connections:
            connection.send(None)
        code = self._process.wait(PATIENCE) if self.connections else 0
        self.stop()
        assert code == 0

    def stop(self):
        self.connections = []
        self._resources.close()


@pytest.fixture(scope="session")
def jobs():
    jobs = {size: Job(size) for size in (1, 2, 3, 4)}
    with contextlib.ExitStack() as finishing:
        for job in jobs.values():
            finishing.callback(job.finish)
        yield jobs


@pytest.fixture(params=[1, 2, 3, 4], ids="{} ranks".format)
def comm(request, jobs):
    """Here a Job, and on its ranks their communicator."""
    return jobs[request.param]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    names = inspect.signature(pyfuncitem.function).parameters
    if "comm" not in names:
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in names}
    variables = {name: os.environ[name] for name in ("CROSSDOCK_STORE", "XDG_CACHE_HOME")}
    arguments.pop("comm").run(str(pyfuncitem.path), pyfuncitem.originalname, arguments, variables)
    return True


@pytest.fixture
def mpiexec():
    """Runs Python in a job of its own."""

    def run(ranks, *arguments, cwd=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with launched(ranks, "-W", "error", *arguments, text=True, cwd=cwd, **pipes) as process:
            output = process.communicate(timeout=PATIENCE)
        return subprocess.CompletedProcess(arguments, process.returncode, *output)

    return run


@pytest.fixture
def distributions():
    return ["MC_MR", "VC_STAR", "VR_STAR", "STAR_VC", "STAR_VR", "STAR_STAR", "CIRC_CIRC"]
