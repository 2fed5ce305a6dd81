"""Each way of installing: one extra, then the hinted command for a second, then the main job."""

import json
import tomllib

import pytest

from install.environments import PLAIN, WITH_MPI, call
from support.processes import ROOT

PUT = """
    import numpy as np, pyarrow as pa
    cd.put(pa.table({"x": np.arange(5.0), "y": np.arange(5) % 2}), name="train")
"""
GET = """
    from crossdock_loader import Loader
    print([(x.ravel().tolist(), y.tolist()) for x, y in Loader("train", label="y", batch_size=3)])
"""
CLAIMS = """
    from importlib.metadata import entry_points
    print(sorted(entry_points(group="crossdock.typenames").names))
"""


def assert_tables_claim_their_typenames(environment):
    """Their names have colons, at which a reader of entry_points.txt could split them."""
    project = tomllib.loads((ROOT / "plugins/tables/pyproject.toml").read_text())["project"]
    assert environment.run(CLAIMS) == str(sorted(project["entry-points"]["crossdock.typenames"]))


def add_the_loader_and_use_it(environment, place="", cwd=None):
    assert environment.ours() == WITH_MPI
    where, command = environment.hint("loader")
    assert where == place
    environment.shell(command, cwd=cwd)
    assert environment.ours() == WITH_MPI | {"crossdock-loader"}
    assert_tables_claim_their_typenames(environment)
    environment.run(PUT)
    assert environment.run(GET) == "[([0.0, 1.0, 2.0], [0, 1, 0]), ([3.0, 4.0], [1, 0])]"
    for command in ([environment.python, "-m", "crossdock"], [environment.python.with_name("crossdock")]):
        assert "train" in json.dumps(json.loads(environment.call(*command, "ls", "--json")))


def test_from_a_clone(new_environment, clone):
    environment = new_environment("pip")
    environment.install(".[mpi]", cwd=clone)
    add_the_loader_and_use_it(environment)


@pytest.mark.parametrize("installer", ["bundled pip", "uv"])
def test_from_a_git_url(new_environment, repository, installer):
    environment = new_environment(installer)
    commit = call("git", "rev-parse", "HEAD", cwd=repository)
    environment.install(f"crossdock[mpi] @ git+file://localhost{repository}@{commit}")
    # Not the installer's own checkout, which is gone or will be.
    frozen = environment.call("uv", "pip", "freeze", "--python", environment.python)
    assert f"{repository}@{commit}#subdirectory=plugins/mpi\n" in frozen
    # The hint names the same commit, so pip answers it with the wheel that it cached above.
    add_the_loader_and_use_it(environment)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_from_wheels(new_environment, dist, wheels, installer):
    environment = new_environment(installer)
    environment.install("--find-links", dist, f"crossdock[mpi]=={wheels['crossdock'].version}")
    add_the_loader_and_use_it(environment, "in the folder of crossdock's wheels", cwd=dist)


@pytest.mark.parametrize(("way", "installer"), [("clone", "uv"), ("git", "uv"), ("wheels", "pip")])
def test_the_core_alone_and_then_its_command_for_tables(
    new_environment, repository, clone, dist, way, installer
):
    environment = new_environment(installer)
    sources = {
        "clone": "./core",
        "git": f"crossdock-core @ git+file://localhost{repository}#subdirectory=core",
        "wheels": next(dist.glob("crossdock_core-*.whl")).relative_to(clone),
    }
    environment.install(sources[way], cwd=clone)
    assert environment.installed().keys() - {"pip", "setuptools", "wheel", "packaging"} == {
        "crossdock-core",
        "numpy",
        "pluggy",
    }
    environment.run("import numpy; cd.put(numpy.arange(4), name='numbers')")
    code = "print(cd.get(cd.view('numbers', rows=slice(1, 3))))"
    environment.shell(environment.hint("tables", code)[1])
    assert (environment.ours(), environment.run(code)) == (PLAIN, "[1 2]")
    assert_tables_claim_their_typenames(environment)


def test_uv_installs_a_clone_as_it_is_now(new_environment, repository, tmp_path):
    call("git", "clone", repository, tmp_path)
    environment = new_environment("uv")
    environment.install(".[loader]", cwd=tmp_path)
    for package in ("core/src/crossdock", "plugins/loader/src/crossdock_loader"):
        with (tmp_path / package / "__init__.py").open("a") as source:
            source.write("print('pulled')")
    environment.install(".[loader]", cwd=tmp_path)
    assert environment.run("import crossdock_loader").split() == ["pulled", "pulled"]
