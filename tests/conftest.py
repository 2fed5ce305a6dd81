import gc
import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import crossdock as cd
from crossdock._store import system

pytest.register_assert_rewrite("support")
# A shell starts background jobs with SIGINT ignored, and the processes of the tests would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=HealthCheck,
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=3000)
settings.load_profile("seeded")

# Each full pass of the cycle collector walks all that has been imported, which is millions of objects with a
# framework. So it rests until the tests are collected, and later sees only what the running file has made.
gc.disable()
STARTUP = os.path.join(os.path.dirname(__file__), "support", "startup")  # for the tests' own processes
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), STARTUP]))


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    gc.collect()
    gc.freeze()


@pytest.fixture
def memory_path():
    """A new directory in shared memory."""
    path = tempfile.mkdtemp(prefix="crossdock-test-", dir="/dev/shm" if os.path.isdir("/dev/shm") else None)
    yield os.path.realpath(path)
    shutil.rmtree(path)


@pytest.fixture(autouse=True)
def private_default_store(memory_path, tmp_path, monkeypatch):
    """No test, and no process that a test starts, can reach the user's own store."""
    monkeypatch.setenv("CROSSDOCK_STORE", f"{memory_path}/store")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield
    cd.use(None)


@pytest.fixture
def store():
    """The default store of this test."""
    return cd.connect()


# core/store/test_containers.py runs these again as "overlay", with the temporary directory on such a mount.
@pytest.fixture(params=os.environ.get("TEST_STORES", "memory disk portable").split())
def any_store(request, memory_path, tmp_path, monkeypatch):
    """A store on tmpfs, one on a disk, and one that makes no Linux-only call. Each is the default store."""
    if request.param == "portable":
        monkeypatch.setattr(system, "LINUX", False)
        monkeypatch.setenv("TEST_PORTABLE", "1")
    if request.param == "overlay":
        assert system.file_system(tmp_path) == "overlay"
    folder = tmp_path if request.param in ("disk", "overlay") else memory_path
    monkeypatch.setenv("CROSSDOCK_STORE", f"{folder}/store")
    return cd.connect()


@pytest.fixture
def no_cycle_collector():
    """What is freed in this test is freed by its reference count."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def unpack(request, tmp_path):
    """Unpacks an archive beside the test's file into `tmp_path`, and returns what the release gave."""
    from support import released

    return lambda name: released.unpack(request.path.with_name(f"{name}.tar.xz"), tmp_path)
