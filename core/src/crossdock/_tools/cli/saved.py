"""`info`, `verify` and `put` of a file that `crossdock.save` wrote. The first two need no store."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from crossdock._client.connect import require_posix
from crossdock._client.saving import about
from crossdock._errors import CrossdockError
from crossdock._kernel import progress
from crossdock._node import Node
from crossdock._tools.cli.commands import Report, verified
from crossdock._types import checks

if TYPE_CHECKING:
    from crossdock._client.store import Store
    from crossdock._client.verify import Verifier


def _looks_saved(word: str) -> bool:
    require_posix()
    from crossdock._store import saved

    return saved.looks_saved(word)


def _verified(path: str, verifier: Verifier | None = None) -> Node:
    from crossdock._client.verify import Verifier, verify_offsets
    from crossdock._store import saved

    with about(path), checks.verifying(), progress.shown("verifying"):
        node = saved.read(path)[1]
        verify_offsets(node)
        (verifier or Verifier(None)).of_node(node)
    return node


def report(command: str, arguments: Namespace) -> Report | None:
    """None unless the command is about saved files alone."""
    if command == "verify" and arguments.files:
        return _verify(arguments.files)
    if command == "info" and arguments.store is None and _looks_saved(arguments.name):
        return _info(arguments.name, arguments.rows)
    return None


def _verify(paths: list[str]) -> Report:
    require_posix()
    from crossdock._client.verify import Verifier

    faults, verifier = [], Verifier(None)
    for path in paths:
        try:
            _verified(path, verifier)
        except (CrossdockError, OSError) as error:
            faults.append(str(error))
    return verified(faults, verifier.unchecked())


def _info(path: str, rows: int) -> Report:
    from crossdock._store import saved
    from crossdock._store.listing import time_of
    from crossdock._tools.cli.inspection import describe, shown_shape

    with about(path), checks.verifying():
        header, node = saved.read(path)
        known = {
            "file": os.path.abspath(path),
            "typename": node.typename,
            "shape": shown_shape(node),
            "nbytes": header.size,
            "created": time_of(header).isoformat(),
        }
        data, tables = describe(node, known, rows)
    return Report(data, "\n\n".join(filter(None, (table.text() for table in tables))))


def is_put_of_one(words: list[str]) -> bool:
    """Other files are the files plugin's to read."""
    after_a_flag = [False, *(word in ("--name", "--store") for word in words)]
    return any(
        _looks_saved(word) for word, is_value in zip(words, after_a_flag, strict=False) if not is_value
    )


def put(parser: ArgumentParser) -> Callable[[Store, Namespace], Any]:
    """Check a file that crossdock.save wrote, store it as it is, and print the object's id."""
    parser.add_argument("file", metavar="FILE", help="one saved file")
    parser.add_argument("--name", help="the object's name; it replaces the object that has it now")

    def run(store: Store, arguments: Namespace) -> Any:
        # In full, since a get trusts the large arrays of a store.
        oid = store.put(_verified(arguments.file), name=arguments.name)
        return {"id": oid, "name": arguments.name} if arguments.json else oid

    return run
