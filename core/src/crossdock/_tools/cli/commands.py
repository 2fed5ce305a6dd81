"""The built-in commands. Each adds its arguments and returns what runs it."""

from __future__ import annotations

import dataclasses
import os
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import crossdock
from crossdock._client import entries
from crossdock._client.info import info as of_object
from crossdock._client.info import of_file
from crossdock._client.saving import about
from crossdock._client.store import Store
from crossdock._client.verify import Verifier, remark_on, verify_offsets
from crossdock._errors import CrossdockError, ObjectNotFound, printable
from crossdock._kernel import progress
from crossdock._kernel.display import TitledTable, size_text
from crossdock._node import Node
from crossdock._store import saved
from crossdock._store.usage import usage
from crossdock._types.checks import verifying


class Report(NamedTuple):
    data: Any
    text: str
    problems: Sequence[object] = ()


Run = Callable[[Namespace], Report]


def _store(arguments: Namespace) -> Store:
    """A mistyped path is not to become a new, empty store that passes every check."""
    path = arguments.store
    if path is not None and not os.path.isdir(os.path.join(os.path.expanduser(path), "objects")):
        raise crossdock.StoreError(f"there is no store at {path!r}.")
    return crossdock.connect(path)


def ls(parser: ArgumentParser) -> Run:
    """List the objects, and the space that is used and free."""
    parser.add_argument("pattern", nargs="?", default="*", help="a shell pattern for names, such as 'train*'")

    def run(arguments: Namespace) -> Report:
        store = _store(arguments)
        with warnings.catch_warnings(record=True, action="always") as damaged:
            listed = entries.listing(store._directory, arguments.pattern)
        space, table = usage(store._directory), listed.table("")
        header, total = [each.upper() for each in table.header], f"{table.title} in {store.path}: {space}"
        objects = [entries.as_json(each) | {"created": each.created.isoformat()} for each in listed]
        return Report(
            {"store": store.path, "objects": objects, **dataclasses.asdict(space)},
            TitledTable("", header, table.rows, note=total).text(whole=True),
            [warning.message for warning in damaged],
        )

    return run


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a number of rows")
    return int(text)


def info(parser: ArgumentParser) -> Run:
    """Show the columns, their statistics and the first rows of an object or a saved file."""
    parser.add_argument("name", help="a name, an id, or a file that crossdock.save wrote")
    parser.add_argument("--rows", type=_count, default=5, metavar="N", help="how many to show (default: 5)")

    def run(arguments: Namespace) -> Report:
        if arguments.store is None and saved.looks_saved(arguments.name):
            known: dict[str, Any] = of_file(arguments.name, arguments.rows)
        else:
            known = of_object(_store(arguments), arguments.name, rows=arguments.rows)
        return Report(known, repr(known))

    return run


def rm(parser: ArgumentParser) -> Run:
    """Delete objects."""
    parser.add_argument("names", nargs="+", metavar="name", help="a name or an id; not a pattern")
    parser.add_argument("-f", "--force", action="store_true", help="pass over those that are not there")

    def run(arguments: Namespace) -> Report:
        store, deleted, problems = _store(arguments), [], []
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

    def run(arguments: Namespace) -> Report:
        freed = _store(arguments).gc()
        return Report({"freed": freed}, f"freed {size_text(freed)}")

    return run


def _verified(path: str, verifier: Verifier) -> Node:
    with about(path), verifying(), progress.shown("verifying"):
        node = saved.read(path)[1]
        verify_offsets(node)
        verifier.of_node(node)
    return node


def verify(parser: ArgumentParser) -> Run:
    """Read every object in full, and fail if one is damaged."""
    parser.add_argument("files", nargs="*", metavar="FILE", help="saved files to read, in place of the store")

    def run(arguments: Namespace) -> Report:
        verifier = Verifier(None if arguments.files else _store(arguments)._directory)
        faults = [] if arguments.files else list(map(str, verifier.of_store()))
        for path in arguments.files:
            try:
                _verified(path, verifier)
            except (CrossdockError, OSError) as error:
                faults.append(str(error))
        data, text = {"damaged": faults}, f"{len(faults) or 'none'} damaged"
        if unchecked := verifier.unchecked():
            data["unchecked"], text = unchecked, f"{text}; {printable(remark_on(unchecked))}"
        return Report(data, text, faults)

    return run


def plugins(parser: ArgumentParser) -> Run:
    """List the installed plugins."""
    parser.add_argument("--load", action="store_true", help="import each, and fail if one is broken")

    def run(arguments: Namespace) -> Report:
        problems = []
        for plugin in crossdock.plugins() if arguments.load else ():
            try:
                crossdock.use(plugin.name)
            except crossdock.PluginError as error:
                problems.append(error)
        found = crossdock.plugins()
        header = ("NAME", "DISTRIBUTION", "VERSION", "STATE")
        table = TitledTable("" if found else "no plugins", header, list(map(dataclasses.astuple, found)))
        return Report({"plugins": list(map(dataclasses.asdict, found))}, table.text(whole=True), problems)

    return run


def is_put_of_saved(words: list[str]) -> bool:
    """Other files are the files plugin's to read."""
    before = ["", *words]
    return any(
        saved.looks_saved(word) for at, word in enumerate(words) if before[at] not in ("--name", "--store")
    )


def put(parser: ArgumentParser) -> Run:
    """Check a file that crossdock.save wrote, store it as it is, and print the object's id."""
    parser.add_argument("file", metavar="FILE", help="one saved file")
    parser.add_argument("--name", help="the object's name; it replaces the object that has it now")

    def run(arguments: Namespace) -> Report:
        node = _verified(arguments.file, Verifier(None))  # a get trusts a store's large arrays
        oid = crossdock.connect(arguments.store).put(node, name=arguments.name)
        return Report({"id": oid, "name": arguments.name}, oid)

    return run


COMMANDS = {command.__name__: command for command in (ls, info, rm, gc, verify, plugins)}
