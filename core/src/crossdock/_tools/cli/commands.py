"""The built-in commands. As a plugin's does, each adds its arguments and returns what runs it."""

from __future__ import annotations

import dataclasses
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import crossdock
from crossdock._errors import CrossdockError, ObjectNotFound, printable
from crossdock._kernel.display import TitledTable, size_text

if TYPE_CHECKING:  # the store's modules need POSIX, which connect() explains
    from crossdock._client.store import Store


@dataclasses.dataclass(frozen=True)
class Report:
    data: Any
    text: str
    problems: Sequence[object] = ()


Run = Callable[["Store", Namespace], Report]


def ls(parser: ArgumentParser) -> Run:
    """List the objects, and the space that is used and free."""
    parser.add_argument("pattern", nargs="?", default="*", help="a shell pattern for names, such as 'train*'")

    def run(store: Store, arguments: Namespace) -> Report:
        from crossdock._store.usage import usage
        from crossdock._tools.cli.inspection import facts, listed

        with warnings.catch_warnings(record=True) as damaged:
            warnings.simplefilter("always")
            entries = store.ls(arguments.pattern)
        found = [(entry, known) for entry in entries if (known := facts(store, entry))]
        space = usage(store._directory)
        total = TitledTable(f"{len(found):,} object{'s' * (len(found) != 1)} in {store.path}: {space}")
        return Report(
            {"store": store.path, "objects": [known for _, known in found], **dataclasses.asdict(space)},
            "\n".join(filter(None, [listed(found).text(whole=True), total.text()])),
            [warning.message for warning in damaged],
        )

    return run


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a number of rows")
    return int(text)


def info(parser: ArgumentParser) -> Run:
    """Show the schema and the first rows of an object or a saved file."""
    parser.add_argument("name", help="a name, an id, or a file that crossdock.save wrote")
    parser.add_argument(
        "--rows", type=_count, default=5, metavar="N", help="how many rows to show (default: 5)"
    )

    def run(store: Store, arguments: Namespace) -> Report:
        from crossdock._tools.cli.inspection import details

        data, tables = details(store, arguments.name, arguments.rows)
        return Report(data, "\n\n".join(filter(None, (table.text() for table in tables))))

    return run


def rm(parser: ArgumentParser) -> Run:
    """Delete objects."""
    parser.add_argument("names", nargs="+", metavar="name", help="a name or an id; not a pattern")
    parser.add_argument("-f", "--force", action="store_true", help="pass over those that are not there")

    def run(store: Store, arguments: Namespace) -> Report:
        deleted, problems = [], []
        for name in arguments.names:
            try:
                store.delete(name)
                deleted.append(name)
            except CrossdockError as error:
                if not (arguments.force and isinstance(error, ObjectNotFound)):
                    problems.append(error)
        return Report({"deleted": deleted}, "", problems)

    return run


def gc(parser: ArgumentParser) -> Run:
    """Free what dead processes held, and derived objects that are not in use."""

    def run(store: Store, arguments: Namespace) -> Report:
        freed = store.gc()
        return Report({"freed": freed}, f"freed {size_text(freed)}")

    return run


def verify(parser: ArgumentParser) -> Run:
    """Read every object in full, and fail if one is damaged."""
    parser.add_argument("files", nargs="*", metavar="FILE", help="saved files to read, in place of the store")

    def run(store: Store, arguments: Namespace) -> Report:
        from crossdock._client.verify import Verifier

        verifier = Verifier(store._directory)
        return verified(verifier.of_store(), verifier.unchecked())

    return run


def verified(faults: Sequence[object], unchecked: list[str]) -> Report:
    from crossdock._client.verify import remark_on

    data, text = {"damaged": list(map(str, faults))}, f"{len(faults) or 'none'} damaged"
    if unchecked:
        return Report(data | {"unchecked": unchecked}, f"{text}; {printable(remark_on(unchecked))}", faults)
    return Report(data, text, faults)


def plugins(parser: ArgumentParser) -> Run:
    """List the installed plugins."""
    parser.add_argument("--load", action="store_true", help="import each, and fail if one is broken")

    def run(store: Store, arguments: Namespace) -> Report:
        problems = []
        for plugin in crossdock.plugins() if arguments.load else ():
            try:
                crossdock.use(plugin.name)
            except crossdock.PluginError as error:
                problems.append(error)
        found = crossdock.plugins()
        table = TitledTable(
            "" if found else "no plugins",
            ("NAME", "DISTRIBUTION", "VERSION", "STATE"),
            list(map(dataclasses.astuple, found)),
        )
        return Report({"plugins": list(map(dataclasses.asdict, found))}, table.text(whole=True), problems)

    return run


COMMANDS = {command.__name__: command for command in (ls, info, rm, gc, verify, plugins)}
