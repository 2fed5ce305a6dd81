"""Imports go one way, and a plugin uses nothing that a stranger's could not."""

import ast
import graphlib
import re
import sys
from pathlib import Path

import pytest

from support.processes import ROOT, run

CORE = ROOT / "core/src/crossdock"
# Lowest first.
LAYERS = [
    "_kernel _errors _node",
    "_store",
    "_types",
    "_client",
    "_tabular",
    "__init__ tabular",
    "_tools __main__ testing",
]
LAYER_OF = {name: at for at, layer in enumerate(LAYERS) for name in layer.split()}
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


def file_of(inner):
    """The file of the core that a dotted name leads into."""
    for end in range(len(inner), -1, -1):
        path = Path(*inner[:end])
        for file in (path / "__init__.py", Path(f"{path}.py")):
            if (CORE / file).is_file():
                return file
    raise AssertionError(inner)


def inner_imports():
    return [
        (file, file_of(inner)) for file, (package, *inner) in imports_under(CORE) if package == "crossdock"
    ]


def layer(file):
    return LAYER_OF[file.parts[0].removesuffix(".py")]


def test_no_import_points_to_a_higher_layer():
    assert [f"{ours}: {theirs}" for ours, theirs in inner_imports() if layer(theirs) > layer(ours)] == []


def test_no_modules_import_each_other():
    order = graphlib.TopologicalSorter()
    for ours, theirs in inner_imports():
        order.add(ours, theirs)
    assert len(list(order.static_order())) > 50  # it raises for a cycle, and names it


def test_the_core_imports_only_its_own_libraries():
    allowed = {"crossdock", *LIBRARIES, *sys.stdlib_module_names}
    assert [f"{file}: {name[0]}" for file, name in imports_under(CORE) if name[0] not in allowed] == []


def test_the_kernel_imports_no_library_of_types_but_numpy():
    found = {name[0] for file, name in imports_under(CORE) if layer(file) == 0}
    assert found - sys.stdlib_module_names == {"crossdock", "numpy", "pluggy"}


@pytest.mark.parametrize("source", sorted(ROOT.glob("plugins/*/src/crossdock_*")), ids=lambda path: path.name)
def test_a_plugin_imports_only_public_names_of_the_core(source):
    wrong = [
        f"{file}: {'.'.join([package, *inner])}"
        for file, (package, *inner) in imports_under(source)
        if (package == "crossdock" and any(part.startswith("_") for part in inner))
        or (package.startswith("crossdock_") and package != source.name)
    ]
    assert wrong == []


def private_names(tree):
    """The private names that a module defines, and those that it uses of other objects and packages."""
    defined, used = (
        set(),
        {part for name in imports(tree) for part in name.split(".") if "crossdock" not in name},
    )
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            defined.add(node.name)
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            defined.add(node.target.id)
        elif isinstance(node, ast.ClassDef):
            fields = [each for each in node.body if isinstance(each, ast.Assign)]
            defined.update(ast.unparse(target) for each in fields for target in each.targets)
        elif isinstance(node, ast.Attribute):
            (defined if ast.unparse(node.value) in ("self", "cls") else used).add(node.attr)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr", "setattr"):
            used.add(str(getattr(node.args[1], "value", "")))
    return defined, {name for name in used if re.fullmatch(r"src|_(?!_|crossdock)\w*[^_]", name)}


@pytest.mark.parametrize("source", sorted(ROOT.glob("plugins/*/src/crossdock_*")), ids=lambda path: path.name)
def test_a_plugin_uses_the_private_names_of_its_framework_in_one_module(source):
    names = {
        file.relative_to(source): private_names(ast.parse(file.read_text())) for file in source.rglob("*.py")
    }
    own = {"_asdict", "_exit", "_fields", "_getframe", "_make", "_replace"}  # Python's
    own.update(*(defined for defined, _ in names.values()))
    foreign = {file: used - own for file, (_, used) in names.items() if used - own}
    assert len(foreign) <= 1, foreign


def test_importing_the_core_loads_numpy_and_no_other_library():
    code = """
    import sys
    before = set(sys.modules)
    import crossdock
    print(sorted({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
    """
    assert run(code, prelude="import numpy\n") == "['crossdock']"
