"""The errors of this plugin. Each is also the builtin that a caller would catch."""

from __future__ import annotations

import difflib
import logging
from collections.abc import Iterable

import crossdock as cd

# For what is read rightly, but may not be what the user meant.
log = logging.getLogger("crossdock.files")


class OptionTypeError(cd.CrossdockError, TypeError):
    """An option that the format does not take, or a value of the wrong type."""


class OptionValueError(cd.CrossdockError, ValueError):
    """An option of the right type with an unusable value."""


def place(name: str, line: int | None = None) -> str:
    return repr(name) if line is None else f"{name!r}, line {line}"


def shown(text: str | bytes) -> str:
    """Some of a file's text, short and safe for a terminal."""
    if isinstance(text, bytes):
        text = text[:400].decode(errors="replace")
    return repr(text if len(text) <= 80 else f"{text[:77]}...")


def reason(error: BaseException) -> str:
    """A library's message, which may quote the file, as one safe line."""
    text = " ".join(str(error).split())[:300] or type(error).__name__
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text).rstrip(".")


def listing(values: Iterable[object], most: int = 20) -> str:
    values = list(values)
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + more if values else "none"


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
