"""The public names, signatures, options and flags are those in `public/`. A release may only add to them.

After adding to the API, run `python -m test_public PACKAGE` in this folder.
"""

import dataclasses
import importlib
import inspect
import pkgutil
import sys
import typing
from importlib import metadata
from pathlib import Path

import pytest

from crossdock._kernel.active import registry
from crossdock._tools.cli.commands import COMMANDS
from crossdock._tools.cli.main import _Parser

FOLDER = Path(__file__).with_name("public")


def signature(function):
    """Without annotations, whose text differs between Pythons."""
    found = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    return str(found.replace(parameters=parameters, return_annotation=found.empty))


def describe(name, value):
    if inspect.ismodule(value):
        for inner in sorted(value.__all__):
            yield from describe(f"{name}.{inner}", getattr(value, inner))
    elif typing.is_typeddict(value):
        yield f"{name}: {', '.join(value.__annotations__)}"
    elif inspect.isclass(value):
        yield from describe_class(name, value)
    else:
        yield name + signature(value) if inspect.isfunction(value) or inspect.ismethod(value) else name


def describe_class(name, cls):
    if issubclass(cls, Exception):
        yield f"{name}: {', '.join(base.__name__ for base in cls.__mro__[1:-3])}"
        return
    ours = [base for base in cls.__mro__ if base.__module__.startswith("crossdock")]
    members = {key for base in ours for key in (*vars(base), *vars(base).get("__annotations__", ()))}
    # The methods by which another library calls a class are that library's to explain.
    members = {each for each in members if not each.endswith("_request")}
    if name.endswith((".StoreReader", ".StoreWriter")):
        members = {"__init__"}
    if name == "crossdock.Store":
        members.update(set(registry.verbs()) - {"map"})  # which is listed with its plugin
    is_made_by_users = "__init__" in members and not name.endswith(MADE_BY_CROSSDOCK)
    yield name + signature(cls) if is_made_by_users else name
    fields = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    for member in sorted(members | fields):
        if not member.startswith(("_", "test_")):
            yield from describe(f"{name}.{member}", getattr(cls, member, None))


MADE_BY_CROSSDOCK = (
    ".Host",
    ".Value",
    "Context",
    ".Draft",
    ".Follower",
    ".Partition",
    ".Samples",
    ".SampleStream",
    ".Store",
    ".StreamWriter",
)


def options_of_converters(plugin):
    converters = registry.converters(plugin)
    for typename, resolver in sorted(converters.resolvers.items()):
        yield f"get {typename}: {', '.join(sorted(resolver.parameters[0]))}".rstrip()
    options = {name for builder in converters.builders.values() for name in builder.parameters[0]}
    if options:
        yield f"put: {', '.join(sorted(options))}"


def flags_of_commands(package):
    installed = metadata.entry_points(group="crossdock.commands")
    commands = {entry.name: entry.load() for entry in installed if entry.module.startswith(f"{package}.")}
    for name, define in sorted((COMMANDS if package == "crossdock" else commands).items()):
        define(parser := _Parser(name, None))
        words = (word for action in parser._actions for word in action.option_strings)
        yield f"$ crossdock {name} {' '.join(sorted(words))}"


def options_of_formats():
    from crossdock_files._formats import FORMATS

    for format in FORMATS:
        for verb in ("open", "write"):
            parameters = inspect.signature(format.function(verb)).parameters.values()
            names = sorted(each.name for each in parameters if each.kind is each.KEYWORD_ONLY)
            yield f"{verb} {format.name}: {', '.join(names)}".rstrip()


# What a get returns, beyond the framework's own class.
RETURNED = {
    "crossdock_mxnet": ["_datasets:Rows", "_datasets:Batches", "_datasets:StreamBatches"],
    "crossdock_torch": ["_datasets:RowDataset", "_datasets:BatchDataset", "_streams:StreamDataset"],
    "crossdock_xgboost": ["_guard:DMatrix"],
}
SUBMODULES = {"crossdock": "crossdock.testing", "crossdock_loader": "crossdock_loader.transforms"}


def members_of_returned(package):
    for path in RETURNED.get(package, ()):
        cls = pkgutil.resolve_name(f"{package}.{path}")
        ours = [base for base in cls.__mro__ if base.__module__.startswith("crossdock")]
        names = {name for base in ours for name in vars(base) if not name.startswith("_")}
        yield f"{cls.__name__} has: {', '.join(sorted(names - {'handle', 'slice'}))}"


def surface(package):
    lines = list(describe(package, importlib.import_module(package)))
    if inner := SUBMODULES.get(package):
        lines += describe(inner, importlib.import_module(inner))
    if package != "crossdock":
        lines += options_of_converters(package.removeprefix("crossdock_"))
    if package == "crossdock_files":
        lines += options_of_formats()
    return "\n".join([*lines, *members_of_returned(package), *flags_of_commands(package)]) + "\n"


@pytest.mark.parametrize("package", sorted(file.stem for file in FOLDER.glob("*.txt")))
def test_surface(package):
    assert surface(package) == (FOLDER / f"{package}.txt").read_text()


if __name__ == "__main__":
    (FOLDER / f"{sys.argv[1]}.txt").write_text(surface(sys.argv[1]))
