"""Each option's check, and its flag on the command line."""

from __future__ import annotations

import argparse
import codecs
import inspect
import numbers
import re
from collections.abc import Callable, Mapping
from operator import methodcaller
from typing import Any, NamedTuple

import crossdock as cd


def _is_block_size(value: Any) -> bool:
    return _is_count(value) and 0 < value <= 1 << 30


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 0


def _is_texts(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _is_names(value: Any) -> bool:
    return _is_texts(value) and 0 < len(value) == len(set(value))


def _is_delimiter(value: Any) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n\0'


def _is_encoding(value: Any) -> bool:
    try:
        return isinstance(codecs.getincrementaldecoder(value)().decode(b""), str)
    except (LookupError, TypeError, ValueError):
        return False


def _column_type(text: str) -> tuple[str, str]:
    column, equals, type = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write it as COLUMN=TYPE, not as {text!r}")
    return column, type


class _Kind(NamedTuple):
    argument: dict[str, Any]  # for argparse
    takes: str = ""
    fits: Callable[[Any], bool] = lambda value: True


_SWITCH = _Kind({"action": argparse.BooleanOptionalAction}, "True or False", lambda on: isinstance(on, bool))
_ON = _SWITCH._replace(argument={"action": "store_const", "const": True})
_LINES = _Kind({"type": int, "metavar": "N"}, "a number of lines", _is_count)
_WIDTH = _Kind(_LINES.argument, "a number of columns", lambda value: _is_count(value) and value > 0)
_BYTES = _Kind({"type": int, "metavar": "BYTES"}, "a number of bytes up to 1 GiB", _is_block_size)
_NAMES = _Kind(
    {"type": methodcaller("split", ","), "metavar": "A,B"}, "a list of distinct column names", _is_names
)
_TEXTS = _Kind({"action": "append", "metavar": "TEXT"}, "a list of text", _is_texts)
_TYPES = _Kind(
    {"type": _column_type, "action": "append", "metavar": "COLUMN=TYPE"},
    "a dict from column names to types",
    lambda value: isinstance(value, Mapping),
)
_DELIMITER = _Kind(
    {"type": lambda text: re.sub(r"^(\\t|tab)$", "\t", text)}, "one ASCII character", _is_delimiter
)
_ENCODING = _Kind({}, "the name of a text encoding, such as 'cp1251'", _is_encoding)
_MARK = _Kind({"choices": [".", ","], "metavar": "MARK"}, "'.' or ','", lambda value: value in (".", ","))
_INSIDE = _Kind({}, "a path inside the file", lambda value: isinstance(value, str) and value != "")
_SHEET = _Kind({}, "a name, or a position from 0", lambda value: isinstance(value, str) or _is_count(value))

OPTIONS = {
    "format": (_Kind({}), "csv, parquet, hdf5 and so on, if the file's name does not tell"),
    "stream": (_ON, "store a stream, which can be read while it is written"),
    "progress": (_SWITCH, "show progress (default: on a terminal)"),
    "ignore_log": (_ON, "read the files of a Delta table or its kin as they are"),
    "block_size": (_BYTES, "how much to read at a time"),
    "columns": (_NAMES, "tables: only these columns"),
    "types": (_TYPES, "tables: repeat for more"),
    "delimiter": (_DELIMITER, "CSV: one character, or 'tab'"),
    "quoting": (_SWITCH, "CSV: whether quotes enclose fields"),
    "backslashes": (_ON, "CSV: a backslash escapes a quote, as Spark writes it"),
    "encoding": (_ENCODING, "CSV, JSON and lines: such as cp1251"),
    "header": (_SWITCH, "CSV: whether the first row names the columns"),
    "names": (_NAMES, "CSV: the names of the columns"),
    "row_names": (_SWITCH, "CSV: whether the first column only names the rows"),
    "skip_rows": (_LINES, "CSV: lines above the header"),
    "skip_footer": (_LINES, "CSV: lines below the data"),
    "pad_rows": (_ON, "CSV: fill rows that have too few fields with nulls"),
    "keep_empty_rows": (_SWITCH, "CSV: whether an empty row is a row of nulls"),
    "null_values": (_TEXTS, "CSV: stands for null; repeat for more"),
    "decimal": (_MARK, "CSV: the decimal mark"),
    "dayfirst": (_SWITCH, "CSV and JSON: whether 01/02/2024 is in February"),
    "dataset": (
        _INSIDE,
        "HDF5, npz and safetensors: the array's name; JSON: the key of the rows",
    ),
    "sheet": (_SHEET, "xlsx: the name of the sheet"),
    "unpack": (_SWITCH, "whether NetCDF's packed numbers and Spark's vectors are unpacked"),
    "n_features": (_WIDTH, "LIBSVM: the number of columns"),
    "zero_based": (_SWITCH, "LIBSVM: whether indices start at 0"),
    "multilabel": (_ON, "LIBSVM: a line has any number of labels"),
    "query_id": (_ON, "LIBSVM: keep each line's qid"),
    "dtype": (_Kind({"choices": ["float32", "float64"]}), "LIBSVM: the type of the features"),
    "compression": (_Kind({}), "Parquet, Arrow, ORC, npz and HDF5: the codec inside the file"),
    "escape_formulas": (_SWITCH, "CSV: put ' before text that a spreadsheet would run"),
}


def checked(function: Callable[..., Any], options: Mapping[str, Any], what: str) -> dict[str, Any]:
    """The options to call `function` with. None stands for an option's default."""
    parameters = inspect.signature(function).parameters.values()
    known = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    for name, value in options.items():
        if name not in known:
            raise cd.ArgumentTypeError(
                f"{what} takes no option {name}=. "
                f"Its options: {', '.join(f'{option}=' for option in sorted(known)) or 'none'}."
                f"{cd.did_you_mean(name, known)}"
            )
        if value is not None and name in OPTIONS and not (kind := OPTIONS[name][0]).fits(value):
            raise cd.ArgumentValueError(f"{name}= takes {kind.takes}, not {value!r:.80}.")
    return {name: value for name, value in options.items() if value is not None}
