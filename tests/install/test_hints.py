"""Hints in the less usual environments. Those of the usual ones are run in test_ways.py."""

import shlex
import shutil

import pytest

from install.environments import PLAIN, WITH_MPI


def test_a_wheel_given_by_path_leads_to_its_folder(new_environment, dist):
    environment = new_environment("uv")
    environment.install("--find-links", ".", *(file.name for file in dist.glob("crossdock-*.whl")), cwd=dist)
    assert environment.ours() == PLAIN
    place, command = environment.hint("mpi")
    environment.shell(command)
    assert (place, environment.ours()) == ("", WITH_MPI)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_editable_core_stays_editable(new_environment, clone, installer):
    environment = new_environment(installer)
    environment.add_libraries()
    environment.install("-e", "./core", cwd=clone)
    assert environment.hint("xgboost")[1].endswith("/plugins/xgboost xgboost")
    environment.shell(environment.hint("mpi")[1])
    assert environment.ours() == WITH_MPI - {"crossdock"}
    assert environment.run("print(cd.__file__)") == str(clone / "core/src/crossdock/__init__.py")


def test_a_missing_framework_is_asked_for_with_the_plugins_extra(new_environment, clone):
    environment = new_environment("pip")
    environment.add_libraries()
    environment.install(".", "./plugins/xgboost", cwd=clone)  # as the README has it, beside xgboost-cpu
    assert environment.ours() == PLAIN | {"crossdock-xgboost"}
    _, command = environment.hint("xgboost")
    assert shlex.split(command)[-1] == f"crossdock[xgboost] @ {clone.as_uri()}"


def test_a_hint_does_without_the_clone_its_record_and_pip(new_environment, clone, dist, tmp_path):
    environment = new_environment("uv")
    shutil.copytree(clone / "core", tmp_path / "core")
    environment.install("--link-mode", "copy", tmp_path / "core")
    shutil.rmtree(tmp_path / "core")
    place, command = environment.hint("mpi")
    assert (place, shlex.split(command)[-1]) == ("in a clone of crossdock", ".[mpi]")

    (record,) = environment.folder.glob("my env/lib/*/site-packages/crossdock_core-*.dist-info")
    for damaged in ("{", "[]", '{"url": 1}', '{"url": "", "vcs_info": {}}', '{"url": "", "dir_info": 1}'):
        (record / "direct_url.json").write_text(damaged)
        assert environment.hint("mpi")[0] == "in the folder of crossdock's wheels"

    (record / "direct_url.json").unlink()
    (record / "INSTALLER").unlink()
    _, command = environment.hint("mpi")
    assert command.startswith("pip --python ")
    environment.shell(command, cwd=dist)
    assert environment.ours() == WITH_MPI


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_file_asks_for_the_extra_of_its_format(new_environment, clone, installer):
    environment = new_environment(installer)
    environment.add_libraries()
    environment.install(".[files]", cwd=clone)
    environment.call("uv", "pip", "uninstall", "--python", environment.python, "h5py")
    code = """
        import numpy as np, crossdock_files as files
        files.write(np.arange(3), "numbers.h5")
        print(cd.get(files.ingest("numbers.h5")))
    """
    environment.shell(environment.hint("hdf5", code)[1])
    assert environment.run(code) == "[0 1 2]"
