"""Imports go one way, and a plugin uses nothing that a stranger's could not."""

import ast
import sys

import pytest

from support.processes import ROOT, run

# Lowest first. A module may import from its own room and from lower levels.
LEVELS = [
    ["_buffers _card _errors _into _json _node _once"],
    ["_store", "_contexts"],
    ["_hooks"],
    ["_active _partitions _streams _tabular _types"],
    ["_client _connect _draft _model_input _verify"],
    ["__init__ tabular"],
    ["__main__ _cli", "_notebook", "testing"],
]
ROOMS = {name: (at, room) for at, level in enumerate(LEVELS) for room in level for name in room.split()}
# What the core may import: its dependencies, and libraries only once a value of theirs has turned up.
LIBRARIES = {
    "numpy",
    "pandas",
    "pluggy",
    "pyarrow",
    "dateutil",
    "ml_dtypes",
    "pytz",
    "scipy",
    "IPython",
    "pytest",
}


def imports(tree):
    """Every dotted name that is imported at run time, also inside functions."""
    if isinstance(tree, ast.If) and ast.unparse(tree.test).endswith("TYPE_CHECKING"):
        return
    if isinstance(tree, ast.Import):
        yield from (alias.name for alias in tree.names)
    elif isinstance(tree, ast.ImportFrom):
        assert not tree.level, "imports are absolute"
        yield from (f"{tree.module}.{alias.name}" for alias in tree.names)
    for child in ast.iter_child_nodes(tree):
        yield from imports(child)


def imports_under(folder):
    files = sorted(folder.rglob("*.py"))
    assert files
    return [
        (file.relative_to(folder), name.split("."))
        for file in files
        for name in imports(ast.parse(file.read_text()))
    ]


def test_the_core_imports_only_downwards():
    wrong = []
    for file, (package, *inner) in imports_under(ROOT / "core/src/crossdock"):
        ours = ROOMS[file.parts[0].removesuffix(".py")]
        if package == "crossdock":
            theirs = ROOMS.get(inner[0] if inner else "", ROOMS["__init__"])
            if theirs != ours and theirs[0] >= ours[0]:
                wrong.append(f"{file}: {'.'.join([package, *inner])}")
        elif package not in LIBRARIES | sys.stdlib_module_names:
            wrong.append(f"{file}: {package}")
    assert wrong == []


@pytest.mark.parametrize("source", sorted(ROOT.glob("plugins/*/src/crossdock_*")), ids=lambda path: path.name)
def test_a_plugin_imports_only_public_names_of_the_core(source):
    wrong = [
        f"{file}: {'.'.join([package, *inner])}"
        for file, (package, *inner) in imports_under(source)
        if (package == "crossdock" and any(part.startswith("_") for part in inner))
        or (package.startswith("crossdock_") and package != source.name)
    ]
    assert wrong == []


def test_importing_the_core_loads_numpy_and_no_other_library():
    code = """
    import sys
    before = set(sys.modules)
    import crossdock
    print(sorted({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
    """
    assert run(code, prelude="import numpy\n") == "['crossdock']"
