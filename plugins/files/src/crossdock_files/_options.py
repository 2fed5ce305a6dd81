"""Checks of the options. A format's options are the keyword-only parameters of its function."""

from __future__ import annotations

import codecs
import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import crossdock as cd


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool)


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


_FLAG = ("True or False", _is_flag)
_COUNT = ("a number of lines", _is_count)
_NAMES = ("a list of distinct column names", _is_names)
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "backslashes": _FLAG,
    "block_size": ("a number of bytes", lambda value: _is_count(value) and 0 < value <= 1 << 30),
    "columns": _NAMES,
    "dataset": ("a path inside the file", lambda value: isinstance(value, str) and value != ""),
    "dayfirst": _FLAG,
    "decimal": ("'.' or ','", lambda value: value in (".", ",")),
    "delimiter": ("one ASCII character", _is_delimiter),
    "encoding": ("the name of a text encoding, such as 'cp1251'", _is_encoding),
    "escape_formulas": _FLAG,
    "header": _FLAG,
    "keep_empty_rows": _FLAG,
    "multilabel": _FLAG,
    "n_features": ("a number of columns", lambda value: _is_count(value) and value > 0),
    "names": _NAMES,
    "null_values": ("a list of text", _is_texts),
    "pad_rows": _FLAG,
    "query_id": _FLAG,
    "quoting": _FLAG,
    "row_names": _FLAG,
    "skip_footer": _COUNT,
    "skip_rows": _COUNT,
    "types": ("a dict from column names to types", lambda value: isinstance(value, Mapping)),
    "unpack": _FLAG,
    "zero_based": _FLAG,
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
        if value is not None and name in _RULES and not _RULES[name][1](value):
            raise cd.ArgumentValueError(f"{name}= takes {_RULES[name][0]}, not {value!r:.80}.")
    return {name: value for name, value in options.items() if value is not None}
