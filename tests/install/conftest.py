"""One copy of the working tree, built once, and one index that every installer here is confined to."""

import os
import shutil
import sys
import sysconfig

import pytest

from install import archives
from install.environments import Environment, call
from install.index import add_libraries, add_stranger, served
from support.processes import ROOT


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A repository whose one commit is the working tree as it is now."""
    path = tmp_path_factory.mktemp("origin") / "crossdock.git"
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    call("git", "init", "--bare", path, env=variables)
    git = ["git", "--git-dir", path, "--work-tree", ROOT, "-c", "user.name=test", "-c", "user.email="]
    call(*git, "add", "--all", env=variables, cwd=ROOT)
    call(*git, "commit", "--message", "The working tree", env=variables, cwd=ROOT)
    return path


@pytest.fixture(scope="session")
def clone(repository, tmp_path_factory):
    path = tmp_path_factory.mktemp("clones") / "it's a $clone; é"
    call("git", "clone", repository, path)
    return path


@pytest.fixture(scope="session")
def dist(clone):
    call(sys.executable, "tools/build.py", cwd=clone)
    return clone / "dist"


@pytest.fixture(scope="session")
def wheels(dist):
    """The metadata of each wheel, by name."""
    return {found.name: found for found in map(archives.metadata, dist.glob("*.whl"))}


@pytest.fixture(scope="session")
def index(wheels, tmp_path_factory):
    """Only this fixture reaches the real index, through pip and so with the user's configuration of it."""
    downloads, folder = tmp_path_factory.mktemp("downloads"), tmp_path_factory.mktemp("index")
    needed = (need for extra in ("loader", "mpi", "hdf5") for need in archives.closure(wheels, extra)[1])
    needs = {str(need).partition(";")[0] for need in needed}  # pip would skip those that name an extra
    tools = ["editables", "hatchling", "pip", "setuptools", "wheel"]
    call(sys.executable, "-m", "pip", "download", "--only-binary", ":all:", "-d", downloads, *needs, *tools)
    add_libraries(folder, list(downloads.iterdir()))
    for name, wheel in wheels.items():
        for version in (wheel.version.public, f"{wheel.version.public}.post1", "99"):
            add_stranger(folder, name, version)
    with served(folder) as index:
        yield index


@pytest.fixture(scope="session")
def variables(index, tmp_path_factory):
    caches = tmp_path_factory.mktemp("caches")
    foreign = ("PIP_", "UV_", "PYTHON", "VIRTUAL_ENV", "CONDA_")
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(foreign)},
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "no_proxy": "127.0.0.1",
        "PIP_CACHE_DIR": str(caches / "pip"),
        "PIP_COMPILE": "0",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_INDEX_URL": index.url,
        "PYTHONPYCACHEPREFIX": str(caches / "bytecode"),
        "UV_CACHE_DIR": str(caches / "uv"),
        "UV_DEFAULT_INDEX": index.url,
        "UV_NO_CONFIG": "1",
        "UV_PYTHON_DOWNLOADS": "never",
    }


@pytest.fixture
def new_environment(variables, index, tmp_path_factory):
    """Makes an environment with its own store, and fails the test if that fetches from a stranger."""
    # At one path, the environments share the bytecode of the files that uv links from its cache.
    folder = tmp_path_factory.mktemp("user", numbered=False)
    own = {**variables, "CROSSDOCK_STORE": str(folder / "store")}
    index.strangers.clear()
    yield lambda installer: Environment(folder, installer, own)
    shutil.rmtree(folder)  # it has hundreds of megabytes
    assert index.strangers == []
