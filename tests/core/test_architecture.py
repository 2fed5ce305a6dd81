"""Imports go one way, and a plugin uses nothing that a stranger's could not."""

import ast
import graphlib
import re
import sys
from pathlib import Path

import pytest

from support.processes import ROOT, run

CORE = ROOT / "core/src/crossdock"
PLUGINS = sorted(ROOT.glob("plugins/*/src/crossdock_*"))
TABLES = ROOT / "plugins/tables/src/crossdock_tables"
# Lowest first. The files in the root are public, but for the one folder that pickled Codings name.
LAYERS = {
    CORE: [
        "_kernel _errors _node",
        "_store",
        "_types",
        "_client",
        "__init__ extend tabular",
        "_tools __main__ testing _tabular",
    ],
    TABLES: [
        "_frames",
        "_views",
        "_codings",
        "_joins",
        "_batches",
        "_libraries _showing",
        "__init__ _conformance _kinds hooks signatures tabular verbs",
    ],
}
# What the core may import: its dependencies, and libraries only once a value or use of theirs has turned up.
LIBRARIES = {"numpy", "pluggy", "dateutil", "ml_dtypes", "pytz", "scipy", "tqdm", "IPython", "pytest"}


def imports(tree, *, for_types=False):
    """Every dotted name that is imported, also inside functions."""
    if (
        not for_types
        and isinstance(tree, ast.If)
        and ast.unparse(tree.test) in ("TYPE_CHECKING", "_typing.TYPE_CHECKING")
    ):
        return
    if isinstance(tree, ast.Import):
        yield from (alias.name for alias in tree.names)
    elif isinstance(tree, ast.ImportFrom):
        assert not tree.level, "imports are absolute"
        yield from (f"{tree.module}.{alias.name}" for alias in tree.names)
    for child in ast.iter_child_nodes(tree):
        yield from imports(child, for_types=for_types)


def imports_under(folder, **how):
    files = sorted(folder.rglob("*.py"))
    assert files
    return [
        (file.relative_to(folder), name.split("."))
        for file in files
        for name in imports(ast.parse(file.read_text()), **how)
    ]


def file_of(source, inner):
    """The file of a package that a dotted name leads into."""
    for end in range(len(inner), -1, -1):
        path = Path(*inner[:end])
        for file in (path / "__init__.py", Path(f"{path}.py")):
            if (source / file).is_file():
                return file
    raise AssertionError(inner)


def inner_imports(source):
    """In a plugin, those for types count too. The kernel's contexts must name their Store."""
    found = imports_under(source, for_types=source != CORE)
    return [(file, file_of(source, inner)) for file, (package, *inner) in found if package == source.name]


def layer(source, file):
    return next(
        at for at, names in enumerate(LAYERS[source]) if file.parts[0].removesuffix(".py") in names.split()
    )


def each(sources):
    return pytest.mark.parametrize("source", sources, ids=lambda path: path.name)


@each(LAYERS)
def test_no_import_points_to_a_higher_layer(source):
    pairs = inner_imports(source)
    assert [
        f"{ours}: {theirs}" for ours, theirs in pairs if layer(source, theirs) > layer(source, ours)
    ] == []


@each([CORE, *PLUGINS])
def test_no_modules_import_each_other(source):
    order = graphlib.TopologicalSorter()
    for ours, theirs in inner_imports(source):
        order.add(ours, theirs)
    order.prepare()  # it raises for a cycle, and names it


def test_the_core_imports_only_its_own_libraries():
    allowed = {"crossdock", *LIBRARIES, *sys.stdlib_module_names}
    found = {(str(file), name[0]) for file, name in imports_under(CORE) if name[0] not in allowed}
    assert found == set()


def test_the_kernel_imports_no_library_of_types_but_numpy():
    found = {name[0] for file, name in imports_under(CORE) if layer(CORE, file) == 0}
    assert found - sys.stdlib_module_names == {"crossdock", "numpy", "pluggy", "tqdm"}


@each(PLUGINS)
def test_a_plugin_imports_only_public_names_of_the_core(source):
    wrong = [
        f"{file}: {'.'.join([package, *inner])}"
        for file, (package, *inner) in imports_under(source, for_types=True)
        if (package == "crossdock" and any(part.startswith("_") for part in inner))
        or (package.startswith("crossdock_") and package != source.name)
    ]
    assert wrong == []


def test_tables_use_only_names_that_the_manual_gives_a_stranger():
    manual = " ".join(
        re.findall(
            "`([^`]+)`", "".join(page.read_text() for page in ROOT.glob("docs/*.md")).replace("```", "")
        )
    )
    used = {
        name[-1] for _, name in imports_under(TABLES, for_types=True) if name[:2] == ["crossdock", "extend"]
    }
    assert used > {"Kind"}
    assert used - set(re.findall(r"\w+", manual)) == set()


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


PYTHONS_OWN = {"_asdict", "_exit", "_fields", "_getframe", "_make", "_replace", "_thread"}


def test_no_file_of_tables_reads_the_private_attributes_of_another():
    foreign = {}
    for file in TABLES.rglob("*.py"):
        defined, used = private_names(ast.parse(file.read_text()))
        if found := used - defined - PYTHONS_OWN:
            foreign[str(file.relative_to(TABLES))] = found
    assert foreign == {  # each library's in one module
        "_frames/columns/arrays.py": {"_concat_same_type", "_data", "_mask"},  # pandas
        "_batches/groups.py": {"_collective_ops_server_def", "_context"},  # TensorFlow
    }


@each([source for source in PLUGINS if source != TABLES])
def test_a_plugin_uses_the_private_names_of_its_framework_in_one_module(source):
    names = {
        file.relative_to(source): private_names(ast.parse(file.read_text())) for file in source.rglob("*.py")
    }
    own = PYTHONS_OWN.union(*(defined for defined, _ in names.values()))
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


def test_an_array_is_put_and_got_without_a_look_at_any_plugin():
    code = """
    assert cd.get(cd.put({"weights": [np.ones(3), 2]}))["weights"][1] == 2
    print({"importlib.metadata", "crossdock_tables"} & sys.modules.keys())
    """
    assert run(code) == "set()"


def test_a_table_is_listed_without_its_libraries():
    run(
        "import pandas, pyarrow as pa; cd.put(pandas.DataFrame([1])); cd.view(pa.table({'a': [1]}), name='v')"
    )
    code = """
    import crossdock.tabular
    from crossdock._tools.cli.main import main
    main(["ls"]), crossdock.tabular.Coding
    print({"pandas", "pyarrow"} & sys.modules.keys())
    """
    listed = run(code)
    assert (listed.count("1 x 1"), listed.splitlines()[-1]) == (2, "set()")
