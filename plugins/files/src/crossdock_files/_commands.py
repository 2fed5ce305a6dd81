"""`crossdock put` and `crossdock export`."""

from __future__ import annotations

import argparse
import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import crossdock as cd
from crossdock_files._reading import ingest
from crossdock_files._writing import write

Run = Callable[["cd.Store", argparse.Namespace], Any]


def _names(text: str) -> list[str]:
    return text.split(",")


def _delimiter(text: str) -> str:
    return "\t" if text in ("\\t", "tab") else text


def _column_type(text: str) -> tuple[str, str]:
    column, equals, type = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write it as COLUMN=TYPE, not as {text!r}")
    return column, type


_SWITCH: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
_ON: dict[str, Any] = {"action": "store_const", "const": True}
_COUNT: dict[str, Any] = {"type": int, "metavar": "N"}
_OPTIONS: dict[str, dict[str, Any]] = {
    "format": {"help": "csv, parquet, hdf5 and so on, if the file's name does not tell"},
    "stream": {**_ON, "help": "store a stream, which can be read while it is written"},
    "progress": {**_SWITCH, "help": "show progress (default: on a terminal)"},
    "ignore_log": {**_ON, "help": "read the files of a Delta table or its kin as they are"},
    "block_size": {"type": int, "metavar": "BYTES", "help": "how much to read at a time"},
    "columns": {"type": _names, "metavar": "A,B", "help": "tables: only these columns"},
    "types": {
        "type": _column_type,
        "action": "append",
        "metavar": "COLUMN=TYPE",
        "help": "CSV and JSON: repeat for more",
    },
    "delimiter": {"type": _delimiter, "help": "CSV: one character, or 'tab'"},
    "quoting": {**_SWITCH, "help": "CSV: whether quotes enclose fields"},
    "backslashes": {**_ON, "help": "CSV: a backslash escapes a quote, as Spark writes it"},
    "encoding": {"help": "CSV and JSON: such as cp1251"},
    "header": {**_SWITCH, "help": "CSV: whether the first row names the columns"},
    "names": {"type": _names, "metavar": "A,B", "help": "CSV: the names of the columns"},
    "row_names": {**_SWITCH, "help": "CSV: whether the first column only names the rows"},
    "skip_rows": {**_COUNT, "help": "CSV: lines above the header"},
    "skip_footer": {**_COUNT, "help": "CSV: lines below the data"},
    "pad_rows": {**_ON, "help": "CSV: fill rows that have too few fields with nulls"},
    "keep_empty_rows": {**_SWITCH, "help": "CSV: whether an empty row is a row of nulls"},
    "null_values": {"action": "append", "metavar": "TEXT", "help": "CSV: stands for null; repeat for more"},
    "decimal": {"choices": [".", ","], "metavar": "MARK", "help": "CSV: the decimal mark"},
    "dayfirst": {**_SWITCH, "help": "CSV and JSON: whether 01/02/2024 is in February"},
    "dataset": {"help": "HDF5, npz and safetensors: the array's name in the file; JSON: the key of the rows"},
    "unpack": {**_SWITCH, "help": "whether NetCDF's packed numbers and Spark's vectors are unpacked"},
    "n_features": {**_COUNT, "help": "LIBSVM: the number of columns"},
    "zero_based": {**_SWITCH, "help": "LIBSVM: whether indices start at 0"},
    "multilabel": {**_ON, "help": "LIBSVM: a line has any number of labels"},
    "query_id": {**_ON, "help": "LIBSVM: keep each line's qid"},
    "dtype": {"choices": ["float32", "float64"], "help": "LIBSVM: the type of the features"},
    "compression": {"help": "Parquet, Arrow, ORC, npz and HDF5: the codec inside the file"},
    "escape_formulas": {**_SWITCH, "help": "CSV: put ' before text that a spreadsheet would run"},
}
_OF_PUT = [name for name in _OPTIONS if name not in ("compression", "escape_formulas")]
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
        parser.add_argument(_flag(name), **_OPTIONS[name])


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
        rf"{quoted}|\b(?P<option>{'|'.join(_OPTIONS)})=(?P<value>True|False|\d+|'.'|'[\w-]+'|\[('\w+')?\])?",
        flag,
        message,
    )


@contextlib.contextmanager
def _speaking_of_flags() -> Iterator[None]:
    try:
        yield
    except (cd.ConversionError, cd.ArgumentTypeError, cd.ArgumentValueError) as error:
        raise cd.ConversionError(_in_flags(str(error))) from error
