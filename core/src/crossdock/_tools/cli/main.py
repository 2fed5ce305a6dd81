"""Choosing a command, running it, and reporting its result or its failure."""

from __future__ import annotations

import argparse
import contextlib
import inspect
import json
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib import metadata
from typing import Any, NoReturn

import crossdock
from crossdock._errors import CrossdockError, PluginError, did_you_mean, printable, require_posix, shortlist
from crossdock._kernel.hints import install_hint

_GROUP = "crossdock.commands"


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None, epilog: str | None = None) -> None:
        raw = argparse.RawDescriptionHelpFormatter
        super().__init__(prog, None, description, epilog, formatter_class=raw, allow_abbrev=False)
        default = argparse.SUPPRESS  # so that they can stand before the command or after it
        self.add_argument(
            "--store", metavar="PATH", default=default, help="the store, in place of the default"
        )
        self.add_argument("--json", action="store_true", default=default, help="print the result as JSON")

    def error(self, message: str) -> NoReturn:
        _say(f"{message.rstrip('.')}. See: {self.prog} --help")
        sys.exit(2)


def _say(message: object) -> None:
    print(f"crossdock: {printable(message)}", file=sys.stderr)


def _help(commands: Mapping[str, object]) -> str:
    """Plugins' commands are listed from their metadata: none is imported."""
    lines = {name: command.__doc__ for name, command in commands.items()}
    for entry in metadata.entry_points(group=_GROUP):
        lines.setdefault(entry.name, f"From {entry.dist.name if entry.dist else 'a plugin'}.")
    return "commands:" + "".join(f"\n  {printable(name):<12}  {printable(lines[name])}" for name in lines)


def _of_plugin(name: str, parser: _Parser, built_in: Sequence[str]) -> Callable[[_Parser], Any]:
    entries = metadata.entry_points(group=_GROUP)
    found = list(entries.select(name=name))
    if not found and name in ("put", "export"):
        raise PluginError(f"{name} needs the plugin 'files'. {install_hint('files')}")
    if not found:
        known = [*built_in, *sorted(entries.names)]
        parser.error(f"there is no command {name!r}.{did_you_mean(name, known)} There are {shortlist(known)}")
    owners = " and ".join(entry.dist.name if entry.dist else entry.value for entry in found)
    if len(found) > 1:
        raise PluginError(f"{owners} both provide the command {name!r}. Uninstall one.")

    def define(parser: _Parser) -> Any:
        try:
            command = found[0].load()
            parser.description = inspect.getdoc(command)
            run = command(parser)
            if not callable(run):
                raise TypeError(f"it returned {run!r:.80}, not a function of the store and the arguments")
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise PluginError(f"the command {name!r} of {owners} failed to load: {problem}") from error
        return lambda arguments: _report(run(crossdock.connect(arguments.store), arguments))

    return define


def _report(result: Any) -> tuple[Any, str, Sequence[object]]:
    """Of what a plugin's command returns."""
    if isinstance(result, dict):
        lines = [f"{key}: {value}" for key, value in result.items()]
    else:
        lines = [] if result is None else str(result).split("\n")
    return result, "\n".join(map(printable, lines)), ()


def _run(argv: Sequence[str] | None) -> int:
    require_posix()  # before the store's modules are imported
    from crossdock._tools.cli.commands import COMMANDS, is_put_of_saved, put

    main_parser = _Parser("crossdock", "Look into a crossdock store, and tidy it.", _help(COMMANDS))
    main_parser.add_argument("--version", action="version", version=f"crossdock {crossdock.__version__}")
    main_parser.add_argument(
        "command", nargs=argparse.REMAINDER, help="one of those below, and its arguments"
    )
    arguments = main_parser.parse_args(argv, argparse.Namespace(store=None, json=False))
    if not arguments.command:
        main_parser.error("name a command")
    name, *rest = vars(arguments).pop("command")
    built_in = put if name == "put" and is_put_of_saved(rest) else COMMANDS.get(name)
    define = built_in or _of_plugin(name, main_parser, list(COMMANDS))
    parser = _Parser(f"crossdock {name}", inspect.getdoc(define))
    run = define(parser)
    data, text, problems = run(parser.parse_args(rest, arguments))
    if arguments.json:
        print(json.dumps(data, indent=2, default=str))
    elif text:
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()
    for problem in problems:
        _say(problem)
    return int(bool(problems))


def main(argv: Sequence[str] | None = None) -> int:
    """The exit code: 0 for success, 1 for a failure, and 2 for wrong usage."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(f"warning: {message}")
            return _run(argv)
    except BrokenPipeError:  # as after `| head`. Python would complain again when it flushes at exit
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (CrossdockError, OSError) as error:
        _say(error)
        return 1
    except KeyboardInterrupt:
        return 130
