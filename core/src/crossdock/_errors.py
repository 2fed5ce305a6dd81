"""Every error crossdock raises. Each is also the builtin that a caller would catch."""

from __future__ import annotations

import errno
import sys
from collections.abc import Iterable

from crossdock._kernel import tracebacks


class CrossdockError(Exception):
    """The base of all crossdock errors."""

    _subject = ""
    _path = ""
    _remark = ""

    def __init__(self, *args: object, **named: object) -> None:
        super().__init__(*args, **named)
        tracebacks.shorten_in_scripts(CrossdockError)

    def _render_traceback_(self) -> object:
        return tracebacks.for_ipython(self)

    def __str__(self) -> str:
        message = f"{self.args[-1] if self.args else ''}{self._remark}"
        if self._subject or self._path:
            message = f"{abridged(self._subject) or 'value'}{abridged(self._path, 160)}: {message}"
        return printable(message)  # it may quote a library, which quotes the user's names as they are


class ObjectNotFound(CrossdockError, KeyError):
    """No live object has this id or name."""


class StoreError(CrossdockError, OSError):
    """A directory cannot serve as a store, or cannot be written."""


class StoreFull(StoreError):
    """There is no room for the object. Nothing was stored."""


class CorruptObject(CrossdockError):
    """A stored file is damaged, or was written in a newer format."""


class ConversionError(CrossdockError, ValueError):
    """A value cannot be stored, or returned, exactly as asked."""


class StreamError(CrossdockError, OSError):
    """The other end of a stream has failed or gone, or its chunks have been dropped."""


class PluginError(CrossdockError, ImportError):
    """A plugin is unknown, not installed or broken."""


class Unsupported(ConversionError):
    """Only pickle could carry the value that its one argument describes."""

    _class: type | None = None  # that of the innermost value
    _hint = ""

    def __str__(self) -> str:
        return (
            f"{super().__str__()} cannot be stored exactly. Register a builder for it with "
            "crossdock.builder_context() (inside any for_NAME() block), or pass allow_pickle=True to both "
            f"put and get, or save and load.{self._hint}"
        )


class ArgumentTypeError(CrossdockError, TypeError):
    """An option that nobody takes, or an argument of the wrong type."""


class ArgumentValueError(CrossdockError, ValueError):
    """An argument of the right type with an unusable value."""


def require_posix() -> None:
    if sys.platform in ("win32", "cygwin"):
        raise StoreError(
            errno.ENOTSUP,
            "a crossdock store needs POSIX file locks and links, which Windows lacks, and save and load need "
            "its mappings. Run it under WSL 2. crossdock.convert() works without a store.",
        )


def locate(error: CrossdockError, step: str) -> None:
    """Record that `error` arose one `step` further inside the value, such as `[3]` or `.index`."""
    error._path = step + error._path


def name_subject(error: CrossdockError, subject: str) -> None:
    """Record which stored object `error` is about, unless an inner get already has."""
    error._subject = error._subject or subject


def add_remark(error: CrossdockError, remark: str) -> None:
    """End its message with a sentence, unless an inner get already has."""
    error._remark = error._remark or f" {remark}"


def type_name(cls: type) -> str:
    """For a message: the name of a class, after that of its module."""
    return cls.__qualname__ if cls.__module__ == "builtins" else f"{cls.__module__}.{cls.__qualname__}"


def did_you_mean(word: object, known: Iterable[object]) -> str:
    """For a message: a space and a sentence that names the `known` value nearest to `word`, or nothing.

    >>> cd.did_you_mean("lable", ["label", "like"])
    " Did you mean 'label'?"
    """
    import difflib

    # Comparing takes quadratic time, so of a long text only the two ends count.
    itself = repr(word)
    by_text = {abridged(str(value), 100).lower(): value for value in known if repr(value) != itself}
    close = difflib.get_close_matches(abridged(str(word), 100).lower(), by_text, n=1, cutoff=0.65)
    return f" Did you mean {abridged(repr(by_text[close[0]]))}?" if close else ""


def printable(text: object, most: int | None = None) -> str:
    """With control characters, and those that are invisible or reorder text, written as escapes."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text)[: most and most + 1])
    return shown if most is None or len(shown) <= most else f"{shown[: most - 3]}..."


def abridged(text: str, most: int = 400) -> str:
    """For a message: `text`, or its two ends."""
    return text if len(text) <= most else f"{text[: most // 2]}...{text[-most // 2 :]}"


def shortlist(values: Iterable[object], most: int = 20) -> str:
    """For a message: the reprs of at `most` so many `values` and the number of the rest, or "none".

    >>> cd.shortlist("abcde", most=2)
    "'a', 'b' and 3 more"
    """
    values = list(values)
    shown = [text if len(text) <= 200 else f"{text[:197]}..." for text in map(repr, values[: max(most, 1)])]
    more = f" and {len(values) - len(shown)} more" if len(values) > len(shown) else ""
    return ", ".join(shown) + more if values else "none"
