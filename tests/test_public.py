"""The public names and signatures are those in `public/`. A release may add lines there, but remove none.

After adding to the API, run `python -m test_public PACKAGE` in this folder.
"""

import dataclasses
import importlib
import inspect
import sys
import typing
from pathlib import Path

import pytest

import crossdock as cd
from crossdock._active import registry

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
    ".Partition",
    ".Samples",
    ".SampleStream",
    ".Store",
    ".StreamWriter",
)


def surface(package):
    lines = list(describe(package, importlib.import_module(package)))
    if inner := {"crossdock": "crossdock.testing", "crossdock_loader": "crossdock_loader.transforms"}.get(
        package
    ):
        lines += describe(inner, importlib.import_module(inner))
    if package.removeprefix("crossdock_") in [plugin.name for plugin in cd.plugins()]:
        for typename, resolver in sorted(
            registry.converters(package.removeprefix("crossdock_")).resolvers.items()
        ):
            lines.append(f"get {typename}: {', '.join(sorted(resolver._parameters[0]))}".rstrip())
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("package", sorted(file.stem for file in FOLDER.glob("*.txt")))
def test_surface(package):
    assert surface(package) == (FOLDER / f"{package}.txt").read_text()


if __name__ == "__main__":
    (FOLDER / f"{sys.argv[1]}.txt").write_text(surface(sys.argv[1]))
