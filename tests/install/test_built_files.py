"""What `tools/build.py` makes. The heavy extras are checked here, by their metadata alone."""

import re
import shutil
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from install import archives
from install.environments import PLAIN, PLUGINS, call
from support.processes import ROOT

NAMES = ["crossdock", "crossdock-core", *(f"crossdock-{plugin}" for plugin in PLUGINS)]
EXTRAS = sorted(set(PLUGINS) - {"tables"})
READERS = {
    "delta": "deltalake",
    "hdf5": "h5py",
    "libsvm": "scikit-learn",
    "safetensors": "safetensors",
    "sparse": "scipy",
    "xlsx": "python-calamine",
}
FRAMEWORKS = {
    "dask": "dask",
    "datasets": "datasets",
    "jax": "jax",
    "mpi": "mpi4py",
    "mxnet": "mxnet",
    "polars": "polars",
    "sklearn": "scikit-learn",
    "tensorflow": "tensorflow",
    "torch": "torch",
    "xgboost": "xgboost",
}


def test_each_distribution_has_an_sdist_and_a_wheel_of_one_version(dist):
    found = [(archives.metadata(file), file.suffix) for file in dist.iterdir()]
    expected = [(name, suffix) for name in NAMES for suffix in (".gz", ".whl")]
    assert sorted((metadata.name, suffix) for metadata, suffix in found) == sorted(expected)
    (version,) = {metadata.version for metadata, _ in found}
    assert version.local, "without a local label, an index could hold the same version"
    source = (ROOT / "core/src/crossdock/__init__.py").read_text()
    assert Version(re.search(r'__version__ = "(.*)"', source)[1]).public == version.public


def test_they_pin_each_other_and_name_no_url(dist):
    for found in map(archives.metadata, dist.iterdir()):
        assert not any(need.url for need in found.requires_dist), found.name
        ours = [need for need in found.requires_dist if need.name.startswith("crossdock")]
        assert all(str(need.specifier) == f"=={found.version}" for need in ours), found.name
        assert ("crossdock-core" in {need.name for need in ours}) == (found.name != "crossdock-core")


def test_they_hold_no_path_of_this_machine(dist, clone):
    # The folder above the clone, since the clone's own name is spelled in another way in a URL.
    paths = [str(path).encode() for path in (clone.parent, sys.prefix)]
    for file in dist.iterdir():
        for name, content in archives.contents(file).items():
            assert not any(path in content for path in paths), f"{name} in {file.name}"


@pytest.mark.parametrize("part", ["core", *PLUGINS])
def test_a_wheel_has_all_of_its_package_with_its_types_and_license(dist, clone, part):
    source = clone / ("core" if part == "core" else f"plugins/{part}") / "src"
    package = "crossdock" if part == "core" else f"crossdock_{part}"
    (wheel,) = dist.glob(f"crossdock_{part}-*.whl")
    files = archives.contents(wheel)
    modules = {str(file.relative_to(source)) for file in source.rglob("*.py")}
    assert {name for name in files if ".dist-info/" not in name} == {*modules, f"{package}/py.typed"}
    (license_text,) = (content for name, content in files.items() if name.endswith("/LICENSE"))
    assert license_text == (ROOT / "LICENSE").read_bytes()


@pytest.mark.parametrize("plugin", PLUGINS)
def test_uv_watches_a_plugins_source_as_it_does_the_cores(plugin):
    files = [ROOT / folder / "pyproject.toml" for folder in (f"plugins/{plugin}", "core")]
    own, cores = (tomllib.loads(file.read_text())["tool"]["uv"] for file in files)
    assert own == cores


def test_there_is_an_extra_for_each_plugin(wheels):
    assert sorted(wheels["crossdock"].provides_extra) == sorted([*EXTRAS, *READERS, "http", "all"])


def test_the_core_needs_numpy_and_pluggy_and_a_plain_install_no_framework(wheels):
    assert {need.name for need in wheels["crossdock-core"].requires_dist} == {"numpy", "pluggy"}
    ours, others = archives.closure(wheels)
    assert ours == PLAIN
    assert {need.name for need in others} == {"numpy", "pandas", "pluggy", "pyarrow", "tqdm"}


@pytest.mark.parametrize("extra", READERS)
def test_the_library_of_a_file_format_comes_with_its_extra_and_all_but_not_with_files(wheels, extra):
    assert archives.closure(wheels, extra)[0] == PLAIN | {"crossdock-files"}
    brought = [{need.name for need in archives.closure(wheels, each)[1]} for each in (extra, "all", "files")]
    assert [READERS[extra] in names for names in brought] == [True, True, False]


@pytest.mark.parametrize("extra", [*EXTRAS, "all"])
def test_an_extra_brings_its_plugin_and_framework_and_no_other(wheels, extra):
    plugins = set(PLUGINS) - {"mxnet"} if extra == "all" else {extra}
    ours, others = archives.closure(wheels, extra)
    assert ours == PLAIN | {f"crossdock-{plugin}" for plugin in plugins}
    frameworks = {need.name for need in others} & set(FRAMEWORKS.values())
    assert frameworks == {FRAMEWORKS[plugin] for plugin in plugins & set(FRAMEWORKS)}


@pytest.mark.parametrize("plugin", ["tensorflow", "xgboost"])
def test_a_plugin_without_its_extra_leaves_room_for_a_cpu_build(wheels, plugin):
    assert not any(need.name.startswith(plugin) for need in wheels[f"crossdock-{plugin}"].requires_dist)


def test_a_clone_has_the_same_extras_with_each_part_in_its_folder(wheels, clone, tmp_path):
    call(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", tmp_path, clone)
    (wheel,) = tmp_path.glob("*.whl")
    expected = set()
    for need in map(Requirement, map(str, wheels["crossdock"].requires_dist)):
        if (part := need.name.removeprefix("crossdock-")) != need.name:
            need.specifier, need.url = (
                "",
                (clone / ("core" if part == "core" else f"plugins/{part}")).as_uri(),
            )
        expected.add(str(need))
    assert set(map(str, archives.metadata(wheel).requires_dist)) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('version = "', 'version = "1!', "plugins/torch/pyproject.toml has the version 1!"),
        (
            "crossdock-core==",
            "crossdock-core>=",
            "plugins/torch/pyproject.toml must require crossdock-core==",
        ),
        (
            "crossdock-tables==",
            "crossdock-tables>=",
            "plugins/torch/pyproject.toml must require crossdock-tables==",
        ),
        ('"README.md"', '"absent.md"', "absent.md"),
    ],
)
def test_a_faulty_plugin_stops_the_build_and_leaves_no_file(clone, tmp_path, old, new, message):
    for folder in ("core", "plugins/torch", "tools"):
        shutil.copytree(clone / folder, tmp_path / folder)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(clone / file, tmp_path)
    settings = tmp_path / "plugins/torch/pyproject.toml"
    settings.write_text(settings.read_text().replace(old, new))
    assert message in call(sys.executable, tmp_path / "tools/build.py", fails=True)
    assert list(tmp_path.glob("dist/*")) == []
