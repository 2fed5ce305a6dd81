"""`crossdock put` and `crossdock export`."""

from __future__ import annotations

import argparse
import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import crossdock as cd
from crossdock_files._options import OPTIONS
from crossdock_files._reading import ingest
from crossdock_files._writing import write

Run = Callable[["cd.Store", argparse.Namespace], Any]


_OF_PUT = [name for name in OPTIONS if name not in ("compression", "escape_formulas")]
_OF_EXPORT = ["format", "delimiter", "header", "dataset", "zero_based", "compression", "escape_formulas"]


def put(parser: argparse.ArgumentParser) -> Run:
    """Read files into the store, and print the object's id."""
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a path, folder, glob or URL; - for standard input"
    )
    parser.add_argument("--name", help="the object's name; it replaces the object that has it now")
    _add_options(parser, _OF_PUT)

    def run(store: cd.Store, arguments: argparse.Namespace) -> Any:
        options = _given(arguments, _OF_PUT)
        if "types" in options:
            options["types"] = dict(options["types"])
        paths = ["/dev/stdin" if path == "-" else path for path in arguments.files]
        with _speaking_of_flags():
            oid = ingest(paths, store=store, name=arguments.name, **options)
        return {"id": oid, "name": arguments.name} if arguments.json else oid

    return run


def export(parser: argparse.ArgumentParser) -> Run:
    """Write a stored object to a file."""
    parser.add_argument("object", metavar="NAME", help="a name or an id")
    parser.add_argument("file", metavar="FILE", help="a path or URL, whose name tells the format")
    _add_options(parser, _OF_EXPORT)

    def run(store: cd.Store, arguments: argparse.Namespace) -> Any:
        if arguments.file.endswith(".crossdock") and not _given(arguments, _OF_EXPORT):
            cd.save(store.handle(arguments.object), arguments.file)
            return
        with _speaking_of_flags():
            write(store.handle(arguments.object), arguments.file, **_given(arguments, _OF_EXPORT))

    return run


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _add_options(parser: argparse.ArgumentParser, names: list[str]) -> None:
    for name in names:
        parser.add_argument(_flag(name), help=OPTIONS[name][1], **OPTIONS[name][0].argument)


def _given(arguments: argparse.Namespace, names: list[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _in_flags(message: str) -> str:
    """A message with its remedies as they are typed in a shell. What it quotes from the user stays."""

    def flag(match: re.Match[str]) -> str:
        option, value = match["option"], match["value"]
        if option is None:
            return match[0]
        if value == "False":
            return _flag(f"no_{option}")
        if value and value.startswith("["):
            value = value[1:-1] or "''"
        return _flag(option) if value in (None, "True") else f"{_flag(option)} {value}"

    quoted = r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
    return re.sub(
        rf"{quoted}|\b(?P<option>{'|'.join(OPTIONS)})=(?P<value>True|False|\d+|'.'|'[\w-]+'|\[('\w+')?\])?",
        flag,
        message,
    )


@contextlib.contextmanager
def _speaking_of_flags() -> Iterator[None]:
    try:
        yield
    except (cd.ConversionError, cd.ArgumentTypeError, cd.ArgumentValueError) as error:
        raise cd.ConversionError(_in_flags(str(error))) from error
