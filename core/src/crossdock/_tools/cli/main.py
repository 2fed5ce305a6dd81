"""Choosing a command, running it, and reporting its result or its failure."""

from __future__ import annotations

import argparse
import contextlib
import inspect
import json
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import metadata
from typing import Any, NoReturn

import crossdock
from crossdock._errors import CrossdockError, PluginError, did_you_mean, printable, shortlist
from crossdock._kernel.hints import install_hint
from crossdock._tools.cli import saved
from crossdock._tools.cli.commands import COMMANDS, Report

_GROUP = "crossdock.commands"
_OF_PLUGINS = {"put": "files", "export": "files"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None, **more: Any) -> None:
        raw = argparse.RawDescriptionHelpFormatter
        super().__init__(prog, description=description, formatter_class=raw, allow_abbrev=False, **more)
        default = argparse.SUPPRESS  # so that they can stand before the command or after it
        self.add_argument(
            "--store", metavar="PATH", default=default, help="the store, in place of the default"
        )
        self.add_argument("--json", action="store_true", default=default, help="print the result as JSON")

    def error(self, message: str) -> NoReturn:
        _say(f"{message.rstrip('.')}. See: {self.prog} --help")
        sys.exit(2)


class _MainParser(_Parser):
    def format_help(self) -> str:
        """Plugins' commands are listed from their metadata: none is imported."""
        lines = {name: (command.__doc__ or "").splitlines()[0] for name, command in COMMANDS.items()}
        for entry in metadata.entry_points(group=_GROUP):
            lines.setdefault(entry.name, f"From {entry.dist.name if entry.dist else 'a plugin'}.")
        listed = "".join(f"  {printable(name):<12}  {printable(line)}\n" for name, line in lines.items())
        return f"{super().format_help()}\ncommands:\n{listed}"


def _say(message: object) -> None:
    print(f"crossdock: {printable(message)}", file=sys.stderr)


def _find(name: str, parser: _Parser) -> Callable[[argparse.ArgumentParser], Any]:
    if name in COMMANDS:
        return COMMANDS[name]
    entries = metadata.entry_points(group=_GROUP)
    found = list(entries.select(name=name))
    if not found and name in _OF_PLUGINS:
        raise PluginError(f"{name} needs the plugin {_OF_PLUGINS[name]!r}. {install_hint(_OF_PLUGINS[name])}")
    if not found:
        known = [*COMMANDS, *sorted(entries.names)]
        parser.error(f"there is no command {name!r}.{did_you_mean(name, known)} There are {shortlist(known)}")
    owners = " and ".join(entry.dist.name if entry.dist else entry.value for entry in found)
    if len(found) > 1:
        raise PluginError(f"{owners} both provide the command {name!r}. Uninstall one.")

    def define(parser: argparse.ArgumentParser) -> Any:
        try:
            command = found[0].load()
            parser.description = inspect.getdoc(command)
            run = command(parser)
            if not callable(run):
                raise TypeError(f"it returned {run!r:.80}, not a function of the store and the arguments")
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise PluginError(f"the command {name!r} of {owners} failed to load: {problem}") from error
        return run

    return define


def _run(argv: Sequence[str] | None) -> int:
    main_parser = _MainParser("crossdock", "Look into a crossdock store, and tidy it.")
    main_parser.add_argument("--version", action="version", version=f"crossdock {crossdock.__version__}")
    main_parser.add_argument(
        "command", nargs=argparse.REMAINDER, help="one of those below, and its arguments"
    )
    arguments = main_parser.parse_args(argv, argparse.Namespace(store=None, json=False))
    if not arguments.command:
        main_parser.error("name a command")
    name, *rest = vars(arguments).pop("command")
    define = saved.put if name == "put" and saved.is_put_of_one(rest) else _find(name, main_parser)
    parser = _Parser(f"crossdock {name}", inspect.getdoc(define))
    run = define(parser)
    parser.parse_args(rest, arguments)
    if report := saved.report(name, arguments):
        return _print(report, arguments.json)
    # A mistyped path is not to become a new, empty store that passes every check.
    if (
        name in COMMANDS
        and arguments.store is not None
        and not os.path.isdir(os.path.join(os.path.expanduser(arguments.store), "objects"))
    ):
        raise crossdock.StoreError(f"there is no store at {arguments.store!r}.")
    result = run(crossdock.connect(arguments.store), arguments)
    return _print(result if isinstance(result, Report) else _report(result), arguments.json)


def _report(result: Any) -> Report:
    """Of what a plugin's command returns."""
    if isinstance(result, dict):
        lines = [f"{key}: {value}" for key, value in result.items()]
    else:
        lines = [] if result is None else str(result).split("\n")
    return Report(result, "\n".join(map(printable, lines)))


def _print(report: Report, as_json: bool) -> int:
    if as_json:
        print(json.dumps(report.data, indent=2, default=str))
    elif report.text:
        encoding = sys.stdout.encoding or "utf-8"
        print(report.text.encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()
    for problem in report.problems:
        _say(problem)
    return int(bool(report.problems))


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
